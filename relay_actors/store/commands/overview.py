"""Commands that count what a shard holds."""

from collections.abc import Sequence

from .base import Command


class ReadShard(Command, kw_only=True):
    script = "read_shard"

    states: tuple[str, ...]


class ReadQueue(Command, kw_only=True):
    script = "read_queue"

    queue: str

    def keys(self) -> Sequence[str]:
        return (self.queue,)
