"""Reading agents' heads and logs."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import ExitStack

import msgspec
from msgspec import Struct, field

from ..model.errors import NotFound
from ..model.events.entries import Entry, Fields, order_of
from .commands.agents import ReadHead, ReadLog
from .commands.base import Reply, pairs
from .store import FOREVER, Store
from .transport.waiters import log_topic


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


Place = tuple[tuple[int, int], str]

_END: Place = ((2**63, 0), "")
# A spawn that is not answered by then, as when its parent died, stops holding the others back.
_SPAWN_MS = 5000


class _Branch(Struct):
    who: Identity
    position: str | None = None
    status: str = "more"
    held: list[Entry] = field(default_factory=list)
    # A child is named in its parent's log only once it exists, a moment after its own first entry.
    spawning: dict[str, Place] = field(default_factory=dict)


def _place(entry: Entry) -> Place:
    return order_of(entry.position), entry.fields["generation"]


class _Tree:
    def __init__(self, store: Store, root: Identity, follow: bool, cleanup: ExitStack) -> None:
        self._store, self._follow, self._cleanup = store, follow, cleanup
        self.grew = asyncio.Event()
        self.branches: list[_Branch] = []
        self._known: set[Identity] = set()
        self._add(root)

    def _add(self, who: Identity) -> None:
        if who not in self._known:
            self._known.add(who)
            self.branches.append(_Branch(who))
            self._cleanup.enter_context(self._store.waiters.hearing(log_topic(who.name), lambda _: self.grew.set()))

    async def read(self) -> Place:
        """Read every open log, and give the place before which nothing can be missing."""
        self.grew.clear()
        count = len(self.branches)
        bounds = await asyncio.gather(*(self._read(branch) for branch in self.branches if branch.status != "end"))
        if len(self.branches) > count:
            return (0, 0), ""
        return min(bounds, default=_END)

    async def _read(self, branch: _Branch) -> Place:
        try:
            entries, branch.status, now = await read_log(
                self._store, branch.who, branch.position, self._follow, FOREVER
            )
        except NotFound:
            if len(self._known) == 1:
                raise
            entries, branch.status, now = [], "end", 0
        for entry in entries:
            self._notice_children(branch, entry)
            branch.position = entry.position
        branch.held += entries
        if branch.status == "more":
            return min([_place(entries[-1]), *branch.spawning.values()])
        if branch.status == "wait" and self._follow:
            return min([((now, 0), ""), *(at for at in branch.spawning.values() if at[0][0] > now - _SPAWN_MS)])
        return _END

    def _notice_children(self, branch: _Branch, entry: Entry) -> None:
        fields = entry.fields
        if fields.get("operation") != "spawn":
            return
        if entry.type == "operation.started":
            branch.spawning[fields["op"]] = _place(entry)
            return
        branch.spawning.pop(fields["op"], None)
        if "value" in fields:
            _, generation, kind, parent, created = msgspec.json.decode(fields["value"])
            if created:  # One that it only attached to has entries from before this place.
                self._add(Identity(fields["child"], generation, kind, parent))

    def take_before(self, bound: Place) -> list[Entry]:
        taken: list[Entry] = []
        for branch in self.branches:
            count = sum(_place(entry) < bound for entry in branch.held)
            taken += branch.held[:count]
            del branch.held[:count]
        self.branches = [branch for branch in self.branches if branch.held or branch.status != "end"]
        return sorted(taken, key=_place)


async def weave(store: Store, root: Identity, after: str | None, follow: bool) -> AsyncGenerator[list[Entry]]:
    """Ends when every agent of the tree has exited, or without `follow` when all is read."""
    position, _, generation = (after or "0-0").partition("@")
    start: Place = order_of(position), generation or root.generation
    with ExitStack() as cleanup:
        tree = _Tree(store, root, follow, cleanup)
        while tree.branches:
            bound = await tree.read()
            if page := [entry for entry in tree.take_before(bound) if _place(entry) > start]:
                for entry in page:
                    entry.cursor = f"{entry.position}@{entry.fields['generation']}"
                yield page
            if bound == _END:
                return
            if not any(branch.status == "more" for branch in tree.branches):
                # What is held goes out once the clock has passed it; otherwise only a hint brings news.
                await (asyncio.sleep(0.005) if any(branch.held for branch in tree.branches) else tree.grew.wait())
