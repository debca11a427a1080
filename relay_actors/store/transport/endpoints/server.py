"""A server by host and port, or the Cluster that it turns out to belong to."""

from typing import Any, NamedTuple

from redis import exceptions
from redis.asyncio.connection import AbstractConnection

from .base import Endpoint
from .connections import Options, ask_once, connect, first_answer

_SHARDS_FOR_EACH_PRIMARY = 4


class _Range(NamedTuple):
    first: int
    last: int
    primary: Options
    replicas: list[Options]


class Server(Endpoint):
    def __init__(self, label: str, options: Options) -> None:
        super().__init__(label, options)
        self._seed: Options = {"host": options["host"], "port": options.get("port", 6379)}
        self._ranges: list[_Range] = []
        self._alone = False
        self._dials = 0

    @property
    def default_shards(self) -> int:
        return _SHARDS_FOR_EACH_PRIMARY * len(self.a_slot_of_each_primary()) if self._ranges else 1

    @property
    def is_cluster(self) -> bool:
        return bool(self._ranges)

    def address_of(self, slot: int) -> str:
        holders = (each.primary for each in self._ranges if each.first <= slot <= each.last)
        return next((f"{holder['host']}:{holder['port']}" for holder in holders), self.label)

    def a_slot_of_each_primary(self) -> list[int]:
        return list({tuple(each.primary.values()): each.first for each in self._ranges}.values()) or [0]

    async def dial(self, slot: int) -> AbstractConnection:
        ranges = None if self._alone else await first_answer(self._ranges_known_to, self._nodes())
        if ranges is None:
            self._alone = True
            return await super().dial(slot)
        self._ranges = ranges
        for each in ranges:
            if each.first <= slot <= each.last:
                return await connect(self._options | each.primary)
        raise exceptions.ConnectionError(f"no node of the Cluster serves slot {slot}")

    def _nodes(self) -> list[Options]:
        """Another comes first each time, since one that is cut off from the rest goes on giving its old map.

        The URL's own host stays on the list: its name may lead to the Cluster when every address has changed.
        """
        listed = (node for each in self._ranges for node in (each.primary, *each.replicas))
        nodes = list({tuple(node.values()): node for node in listed}.values())
        self._dials += 1
        turn = self._dials % max(len(nodes), 1)
        return nodes[turn:] + nodes[:turn] + ([] if self._seed in nodes else [self._seed])

    async def _ranges_known_to(self, node: Options) -> list[_Range] | None:
        """None if it is no Cluster."""
        try:
            ranges = await ask_once(self._options | node, "CLUSTER", "SLOTS")
        except exceptions.ResponseError:
            # The refusal may be an ACL's, or a busy server's. HELLO is always allowed.
            if self._ranges or await self._is_in_cluster_mode(node):
                raise
            return None
        if not ranges:
            raise exceptions.ConnectionError("the Cluster has no slots assigned")

        def address(entry: list[Any]) -> Options:
            return {"host": entry[0] or node["host"], "port": entry[1]}

        return [_Range(first, last, address(primary), [*map(address, rest)]) for first, last, primary, *rest in ranges]

    async def _is_in_cluster_mode(self, node: Options) -> bool:
        try:
            hello = await ask_once(self._options | node, "HELLO", "2")
        except exceptions.ResponseError as error:
            if "unknown command" not in str(error):
                raise
            return False
        return bool(dict(zip(hello[::2], hello[1::2], strict=False)).get("mode") == "cluster")
