"""Commands that only read: a range of a stream, the index of agents, and what a shard holds."""

from collections.abc import Sequence

from .base import Command


class ListAgents(Command, kw_only=True):
    """A section is kind, state or parent, then perhaps its value, each followed by a tab."""

    script = "agents/list_agents"

    sections: list[str]
    count: int
    after: str


class ReadShard(Command, kw_only=True):
    script = "admin/read_shard"

    states: tuple[str, ...]


class ReadQueue(Command, kw_only=True):
    script = "queues/read_queue"

    queue: str

    def keys(self) -> Sequence[str]:
        return (self.queue,)


PAGE = 256
"""The most entries that a script reads at once."""


class ReadRange(Command, kw_only=True):
    script = "admin/read_range"

    stream: str
    start: str
    stop: str
    count: int
    backwards: bool = False

    def keys(self) -> Sequence[str]:
        return (self.stream,)
