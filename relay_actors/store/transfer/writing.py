"""From pieces to keys, exactly as they were."""

from collections.abc import Sequence
from typing import Any

from ...model.events.entries import order_of
from .file import Group, Piece, Type
from .wire import Wire


class Copier:
    def __init__(self) -> None:
        self._groups: dict[str, list[Group]] = {}
        self._last_written: dict[str, str] = {}

    async def copy(self, wire: Wire, piece: Piece) -> None:
        key = wire.prefix + piece.key
        if not piece.continued:
            await wire.write("UNLINK", key)  # A scan may have found it twice.
            for group in piece.groups:
                await wire.write("XGROUP", "CREATE", key, group.name, group.position, "MKSTREAM")
        await add_items(wire, key, piece.type, piece.items)
        if piece.type == "stream":
            await self._go_on_with_stream(wire, key, piece)
        if piece.expires_at:
            await wire.write("PEXPIREAT", key, piece.expires_at)

    async def _go_on_with_stream(self, wire: Wire, key: str, piece: Piece) -> None:
        self._groups.setdefault(key, piece.groups)
        if piece.items:
            self._last_written[key] = piece.items[-1][0]
        if piece.last_id:
            await raise_last_id(wire, key, self._last_written.pop(key, "0-0"), piece.last_id)
            for group in self._groups.pop(key):
                for id, consumer, deliveries in group.pending:
                    await make_pending(wire, key, group.name, consumer, id, deliveries)


async def add_items(wire: Wire, key: str, type: Type, items: Sequence[Any]) -> None:
    if not items:
        return
    match type:
        case "string":
            await wire.write("SET", key, *items)
        case "hash":
            await wire.write("HSET", key, *(part for item in items for part in item))
        case "list":
            await wire.write("RPUSH", key, *items)
        case "set":
            await wire.write("SADD", key, *items)
        case "zset":
            await wire.write("ZADD", key, *(part for member, score in items for part in (score, member)))
        case "stream":
            for id, flat in items:
                await wire.write("XADD", key, id, *flat)


async def raise_last_id(wire: Wire, key: str, written: str, wanted: str) -> None:
    """Ids that were used and deleted must not come again, even if the new server's clock is behind."""
    if order_of(wanted) > order_of(written):
        await wire.write("XADD", key, wanted, "", "")
        await wire.write("XDEL", key, wanted)


async def make_pending(wire: Wire, key: str, group: str, consumer: str, id: str, deliveries: int) -> None:
    await wire.write("XCLAIM", key, group, consumer, 0, id, "RETRYCOUNT", deliveries, "FORCE", "JUSTID")
