"""Dealing the pieces of an export to another number of shards."""

import logging
import time
from collections import defaultdict
from typing import Any

from ...model.errors import Conflict
from ...model.events.entries import order_of
from .. import keys
from ..commands.base import pairs
from ..ids import route_of_name
from . import placement
from .feed import Feed
from .file import Piece
from .streams import Dealer
from .wire import Wire
from .writing import Copier, add_items

log = logging.getLogger("relay_actors")

_BAND_WIDTH = 10**13
_REPOINT = """
local record = cjson.decode(redis.call('GET', KEYS[1]) or '{}')
if record.entry == ARGV[1] then
  record.entry = ARGV[2]
  redis.call('SET', KEYS[1], cjson.encode(record))
end
"""


def _lane_of(stream: str) -> str:
    return next((lane for lane in keys.LANES if stream.startswith(lane)), "")


async def _line_up(wire: Wire, queue: str, position: str, fields: dict[str, str]) -> None:
    """As `line_up` in lua/lib/lines.lua, with no tenant held back."""
    priority = {"high": 1, "low": 3}.get(fields.get("priority", ""), 2)
    line = f"\t\t{fields.get('tenant', '')}\t{priority}"
    place = "{}\t{}{:08}\t{}".format(fields["rank"], *order_of(position), keys.MARKED + position)
    await wire.write("ZADD", wire.prefix + "lines", 0, f"{queue}{line}\t{place}")
    turns = (priority - 1) * _BAND_WIDTH, "any" + line, (priority + 2) * _BAND_WIDTH, "front" + line
    await wire.write("ZADD", f"{wire.prefix}turns:{queue}", *turns)


class Resharder:
    def __init__(self, old_count: int, shards: list[Wire]) -> None:
        self._old_count, self._shards = old_count, shards
        self._copier, self._feed, self._dead = Copier(), Feed(shards), Dealer(shards, "dead")
        self._queues: dict[str, Dealer] = {}
        self._unknown: dict[tuple[str, int], int] = {}
        self._began = time.time_ns() // 1_000_000

    async def add(self, piece: Piece) -> None:
        family, _, subject = piece.key.partition(":")
        if family in placement.BY_SUBJECT:
            await self._copier.copy(self._shard_of(placement.BY_SUBJECT[family](subject)), piece)
        elif family in placement.UNADDRESSED:
            for wire in self._heirs(piece):
                await self._copier.copy(wire, piece)
        elif family in placement.QUEUES:
            await self._add_to_queue(piece)
        elif piece.key in placement.EVERYWHERE:
            for wire in self._shards:
                await add_items(wire, wire.prefix + piece.key, piece.type, piece.items)
        elif piece.key in placement.BY_ITEM:
            await self._deal_items(piece)
        elif piece.key == "feed":
            await self._feed.add(piece)
        elif piece.key == "listeners":
            self._feed.note_listeners(piece)
        elif piece.key == "dead":
            # A redrive's id comes from its letter's, so no letter may get the id of one that was sent again before.
            for id, flat in piece.items:
                letter = pairs(flat)
                # An agent's retry takes the letters of its unread messages back, so they go where it goes.
                route = route_of_name(letter["name"]) if letter.get("code") == "unread" else piece.shard
                await self._dead.add(route, f"{order_of(id)[0]}-{self._began}", flat)
        elif piece.key == "filings" and piece.items:
            raise Conflict(
                "the file has changes that were waiting for the archive, which cannot move to other shards. "
                f"Import with --shards {self._old_count}, or export again once the archive answers."
            )
        elif family not in placement.LEFT_BEHIND:
            await self._keep_unknown(piece)

    async def finish(self) -> None:
        await self._feed.finish()
        for stream, dealer in self._queues.items():
            for wire in dealer.last:
                await wire.write("XGROUP", "CREATE", wire.prefix + stream, "workers", "0")
                await wire.write("SADD", wire.prefix + "backlog", stream)
        if self._unknown:
            log.warning(
                "This release does not know the keys %s. Each was copied to every shard that it may belong to.",
                ", ".join(sorted({placement.family_of(key) for key, _ in self._unknown})),
            )

    async def _add_to_queue(self, piece: Piece) -> None:
        dealer, lane = self._queues.setdefault(piece.key, Dealer(self._shards, piece.key)), _lane_of(piece.key)
        for id, flat in piece.items:
            wire, new_id = await dealer.add(placement.route_of_entry(flat, piece.shard), id, flat)
            fields = pairs(flat)
            if lane == keys.MARKED:
                await _line_up(wire, piece.key.removeprefix(lane), new_id, fields)
            if new_id == id:
                continue
            if "call" in fields or "agent" in fields:
                record = keys.call(fields["call"]) if "call" in fields else keys.head(fields["agent"])
                await wire.write("EVAL", _REPOINT, 1, wire.prefix + record, lane + id, lane + new_id)

    async def _deal_items(self, piece: Piece) -> None:
        dealt: defaultdict[Wire, list[Any]] = defaultdict(list)
        for item in piece.items:
            dealt[self._shard_of(placement.BY_ITEM[piece.key](item))].append(item)
        for wire, items in dealt.items():
            await add_items(wire, wire.prefix + piece.key, piece.type, items)

    async def _keep_unknown(self, piece: Piece) -> None:
        for wire in self._heirs(piece):
            if self._unknown.setdefault((piece.key, wire.index), piece.shard) != piece.shard:
                raise Conflict(
                    f"several shards have the key {piece.key!r}, which this release does not know and cannot merge. "
                    f"Import with the newest release that wrote to the namespace, or into {self._old_count} shards."
                )
            await self._copier.copy(wire, piece)

    def _shard_of(self, route: int) -> Wire:
        return self._shards[route % len(self._shards)]

    def _heirs(self, piece: Piece) -> list[Wire]:
        return [self._shards[index] for index in placement.heirs(piece.shard, self._old_count, len(self._shards))]
