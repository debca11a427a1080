"""What takes more than one command in pausing a tree of agents, and in deleting one."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import NamedTuple

from ..model.durations import backoff, seconds
from ..model.errors import Conflict, NotFound
from ..model.events.entries import order_of
from ..store.archive.filing import apply_all_filings
from ..store.archive.runs import find_run, runs_named
from ..store.commands.agents import ReadHead
from ..store.commands.control import Delete, ForgetAnswer, ReadChildren
from ..store.commands.dead_letters import SettleDeadLetter, names_in
from ..store.commands.index import Filters
from ..store.heads import Head
from ..store.logs import read_head, read_range
from ..store.outbox import Courier
from ..store.store import Store
from ..store.streams import read_dead_letters
from ..store.transport.shard import Shard
from .queries.listing import list_agents

_CLOCKS_APART_MS = 5000


async def until_quiet(store: Store, name: str, generation: str, timeout: float | None) -> bool:
    """Whether no worker has any agent of the paused tree. False if the time ran out, or if the pause was lifted."""
    store, root = store.whole, (name, generation)  # Its children may be another tenant's.
    ends = None if timeout is None else store.loop.time() + timeout
    busy, looks = {root}, 0
    while busy:
        members = [root, *busy - {root}]
        heads = await asyncio.gather(*(store.submit(ReadHead(agent=name)) for name, _ in members))
        living = {each: head for each, head in zip(members, heads, strict=True) if head and head.is_live(each[1])}
        if root in living and not living[root].paused:
            return False
        # Only one that no worker has can gain no more children.
        quiet = [each for each in busy & living.keys() if living[each].is_paused and not living[each].owner]
        busy = (busy & living.keys()).difference(quiet)
        children = await asyncio.gather(*(_children(store, name) for name, _ in quiet))
        if busy and not any(children):
            if ends is not None and store.loop.time() >= ends:
                return False
            await asyncio.sleep(backoff(0.01, looks := looks + 1, longest=0.25))
        if busy := busy.union(*children):
            await _deliver(store)
    return True


async def _children(store: Store, name: str) -> set[tuple[str, str]]:
    found: set[tuple[str, str]] = set()
    cursor: str | None = "0"
    while cursor:
        children, cursor = await store.submit(ReadChildren(agent=name, cursor=cursor))
        found.update(children)
    return found


async def _deliver(store: Store) -> None:
    """What agents have done to each other so far, such as a spawn, has then arrived, even if no worker runs."""
    await asyncio.gather(*(_courier(store, shard).drain("outbox") for shard in store.whole.shards))


def _courier(store: Store, shard: Shard) -> Courier:
    return Courier(store.whole.shards, shard, seconds(store.settings.unavailable_after, "unavailable_after"))


class _Doomed(NamedTuple):
    """One that is `archived` has no head in Redis, so its name may be another agent's."""

    name: str
    head: Head
    archived: bool

    def command(self, chains: list[str], checking: bool = False) -> Delete:
        head, own = self.head, [self.head.chain] if self.head.chain else []
        named = {"agent": self.name, "kind": head.kind, "generation": head.generation}
        return Delete(**named, checking=checking, archived=self.archived, chains=own + chains)


async def delete(store: Store, name: str) -> None:
    """The agent itself goes last, so that one that was cut short can be done again."""
    await store.namespace.require_upgrade("delete")
    warm = await store.submit(ReadHead(agent=name))
    root = _Doomed(name, head := warm or await read_head(store, name), archived=not warm)
    await store.submit(root.command([], checking=True))
    parent = await store.whole.submit(ReadHead(agent=head.parent)) if head.parent else None
    if parent and not parent.actor and parent.state != "exited" and parent.lineage == head.parent_lineage:
        raise Conflict(f"{name!r} belongs to {head.parent!r}, which has not exited and may still read it")

    doomed, level = {head.generation: root}, [root]
    while level:
        await _deliver(store)  # Their children may have yet to be released.
        found = [child for each in level for child in await _own_children(store, each, each is root)]
        level = [each for each in found if each.head.generation not in doomed]
        doomed |= {each.head.generation: each for each in level}
    names = {each.name for each in doomed.values() if not (each.archived and await _is_taken(store, each.name))}
    latest = max(order_of(each.head.last)[0] for each in doomed.values()) + _CLOCKS_APART_MS
    for shard in store.whole.shards:
        await _courier(store, shard).erase(names, str(latest))
        async for position, letter in read_dead_letters(store.archive, shard, store.tenant, {}):
            if not names.isdisjoint(names_in(letter)):
                await shard.submit(SettleDeadLetter(position=position))
    for each in reversed(doomed.values()):
        if not each.archived:
            await _forget_answers(store, each.name)
        earlier = await runs_named(store, name) if each is root else []
        await store.submit(each.command([run.head.chain for run in earlier if run.ends_log and run.head.chain]))
    if store.archive.id:
        await apply_all_filings(store)


async def _is_taken(store: Store, name: str) -> bool:
    return await store.whole.submit(ReadHead(agent=name)) is not None


async def _forget_answers(store: Store, name: str) -> None:
    with suppress(NotFound):
        async for _, fields in read_range(store, name):
            if fields["type"] == "question.answered":
                await store.whole.submit(ForgetAnswer(agent=name, question=fields["question_id"]))


async def _own_children(store: Store, parent: _Doomed, is_root: bool) -> list[_Doomed]:
    """The archive has all agents that ever had a name. Only the root is deleted with all of its namesakes."""
    children = [child async for child in _exited_children(store, parent.name)]
    if is_root or not children or not (parent.archived or any(child.archived for child in children)):
        return children
    heads = [parent.head, *(run.head for run in await runs_named(store, parent.name))]
    lineages = {head.lineage for head in heads if head.chain == parent.head.chain}
    return [each for each in children if each.head.parent_lineage in lineages or not (parent.archived or each.archived)]


async def _exited_children(store: Store, parent: str) -> AsyncIterator[_Doomed]:
    wanted, after = Filters(parent=parent, state="exited", tenant=store.tenant), None
    while True:
        page = await list_agents(store, wanted, None, 1000, after)
        heads = await asyncio.gather(*(store.submit(ReadHead(agent=child.name)) for child in page))
        for child, head in zip(page, heads, strict=True):
            if head and head.parent == parent:
                yield _Doomed(child.name, head, archived=False)
            if not (head and head.generation == child.generation) and (
                run := await find_run(store, child.name, child.generation)
            ):
                yield _Doomed(child.name, run.head, archived=True)
        if not (after := page.next):
            return
