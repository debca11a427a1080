"""A stream that every shard has, filled from the streams of other shards."""

from ...model.events.entries import order_of
from .wire import Wire


class Dealer:
    """Entries must come oldest first. Each keeps its time, and its whole id unless another took that."""

    def __init__(self, shards: list[Wire], key: str) -> None:
        self._shards, self._key = shards, key
        self.last: dict[Wire, str] = {}

    async def add(self, route: int, id: str, flat: list[str]) -> tuple[Wire, str]:
        wire = self._shards[route % len(self._shards)]
        milliseconds, sequence = order_of(self.last.get(wire, "0-0"))
        self.last[wire] = "{}-{}".format(*max(order_of(id), (milliseconds, sequence + 1)))
        await wire.write("XADD", wire.prefix + self._key, self.last[wire], *flat)
        return wire, self.last[wire]
