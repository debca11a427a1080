"""The feed in another number of shards, with every listener owed exactly the events that it was owed before.

A new shard mixes old ones, in each of which a listener had read to a different place. Its new position is the
furthest of these, and what it had yet to handle before that becomes pending, as if a worker had given it back.
"""

import json
from collections import defaultdict
from dataclasses import dataclass, field

from ...model.events.entries import order_of
from ..commands.base import pairs
from .file import Piece
from .placement import route_of_entry
from .streams import Dealer
from .wire import Wire
from .writing import make_pending, raise_last_id


@dataclass(slots=True)
class _Listener:
    read: dict[int, tuple[int, int]] = field(default_factory=dict)
    furthest: tuple[int, int] = (0, 0)
    pending: dict[tuple[int, str], int] = field(default_factory=dict)
    new_positions: dict[Wire, str] = field(default_factory=dict)


class Feed:
    def __init__(self, shards: list[Wire]) -> None:
        self._shards, self._dealer = shards, Dealer(shards, "feed")
        self._listeners: dict[str, _Listener] = {}
        self._noted: defaultdict[str, dict[int, list[str]]] = defaultdict(dict)
        self._oldest: dict[int, str] = {}
        self._last_id = "0-0"

    def note_listeners(self, piece: Piece) -> None:
        for group, state in piece.items:
            self._noted[group][piece.shard] = state.split()

    async def add(self, piece: Piece) -> None:
        for group in piece.groups:
            if group.name not in self._listeners:
                for wire in self._shards:
                    await wire.write("XGROUP", "CREATE", wire.prefix + "feed", group.name, "0", "MKSTREAM")
            listener = self._listeners.setdefault(group.name, _Listener())
            listener.read[piece.shard] = order_of(group.position)
            listener.furthest = max(listener.read.values())
            listener.pending |= {(piece.shard, id): deliveries for id, _, deliveries in group.pending}
        for id, flat in piece.items:
            self._oldest.setdefault(piece.shard, id)
            await self._add_event(piece.shard, id, flat)
        self._last_id = max(self._last_id, piece.last_id or "0-0", key=order_of)

    async def finish(self) -> None:
        for wire in self._shards:
            key = wire.prefix + "feed"
            # A new event is known by its shard and position, which no old one may have had.
            await raise_last_id(wire, key, self._dealer.last.get(wire, "0-0"), self._last_id)
            for group, listener in self._listeners.items():
                position = listener.new_positions.get(wire, "0-0")
                await wire.write("XGROUP", "SETID", key, group, position)
                if noted := self._noted.get(group):
                    seen = max(int(state[1]) for state in noted.values())
                    await wire.write("HSET", wire.prefix + "listeners", group, f"{position} {seen}")
        await self._report_gaps()

    async def _add_event(self, shard: int, id: str, flat: list[str]) -> None:
        fields, order = pairs(flat), order_of(id)
        named = flat if "id" in fields else [*flat, "id", f"{shard}.{id}"]
        wire, new_id = await self._dealer.add(route_of_entry(flat, shard), id, named)
        for group, listener in self._listeners.items():
            if order <= listener.furthest:
                listener.new_positions[wire] = new_id
                owed = order > listener.read.get(shard, (0, 0)) or (shard, id) in listener.pending
                if owed and fields.get("only", group) == group:
                    deliveries = listener.pending.get((shard, id), 1)
                    await make_pending(wire, wire.prefix + "feed", group, "returned", new_id, deliveries)

    async def _report_gaps(self) -> None:
        """A listener learns of a gap by missing the last entry that it read, and the new feed cannot show that."""
        wire = self._shards[0]
        for group, states in self._noted.items():
            for shard, (position, *_) in states.items():
                if (0, 0) < order_of(position) < order_of(self._oldest.get(shard, "0-0")):
                    error = (
                        f"events may have been trimmed from shard {shard} of the feed before this listener read them"
                    )
                    letter = ("type", "gap", "name", group, "work", json.dumps({"position": position}), "code", "gap")
                    await wire.write("XADD", wire.prefix + "dead", "*", *letter, "error", error)
