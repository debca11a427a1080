"""Reading an agent's head and log."""

import msgspec
from msgspec import Struct

from ..model.entries import Entry, Fields
from ..model.errors import NotFound
from ..store.commands.agents import ReadHead, ReadLog
from ..store.commands.base import Reply, pairs
from ..store.store import Store


class Identity(Struct, frozen=True):
    """One generation of an agent."""

    name: str
    generation: str
    kind: str
    parent: str | None

    @classmethod
    def in_head(cls, name: str, head: Fields) -> "Identity":
        return cls(name, head["generation"], head["kind"], head.get("parent"))

    def entry(self, position: str, fields: Fields, cursor: str | None = None) -> Entry:
        """A log leaves out of each entry what is the same for all."""
        fields = {"agent": self.name, "kind": self.kind, "generation": self.generation, **fields}
        if self.parent:
            fields["parent"] = self.parent
        return Entry(position, fields, f"{self.generation}.{position}", cursor or position)


def head_in(reply: Reply) -> Fields:
    """From the reply to `ReadHead`. It is empty if there is no such agent."""
    head: Fields = msgspec.json.decode(reply[1])
    return head


async def read_head(store: Store, name: str) -> Fields:
    head = head_in(await store.run(ReadHead(agent=name)))
    if not head:
        raise NotFound(f"there is no agent named {name!r}, or it has expired")
    return head


async def read_log(
    store: Store, who: Identity, after: str | None, follow: bool, patience: float | None = None
) -> tuple[list[Entry], str, int]:
    """A page; whether there is "more", this is the "end", or one must "wait"; and the shard's time."""
    command = ReadLog(agent=who.name, generation=who.generation, after=after, waiter=store.id if follow else None)
    _, entries, status, now = await store.run(command, patience)
    return [who.entry(position, pairs(flat)) for position, flat in entries], status, int(now)
