"""What takes more than one command in pausing a tree of agents, and in deleting one."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from ..model.durations import backoff, seconds
from ..model.errors import Conflict, NotFound
from ..store.commands.agents import ReadHead
from ..store.commands.control import Delete, ForgetAnswer, ReadChildren
from ..store.commands.dead_letters import SettleDeadLetter, names_in
from ..store.commands.index import Filters
from ..store.heads import Head
from ..store.logs import read_head, read_range
from ..store.outbox import Courier
from ..store.store import Store
from ..store.streams import read_dead_letters
from .queries.listing import list_agents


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
    timeout, shards = seconds(store.settings.unavailable_after, "unavailable_after"), store.whole.shards
    await asyncio.gather(*(Courier(shards, shard, timeout).drain("outbox") for shard in shards))


async def delete(store: Store, name: str) -> None:
    """The agent itself goes last, so that one that was cut short can be done again."""
    await store.namespace.require_upgrade("delete")
    head = await read_head(store, name)
    await store.submit(Delete(agent=name, kind=head.kind, generation=head.generation, checking=True))
    parent = await store.whole.submit(ReadHead(agent=head.parent)) if head.parent else None
    if parent and not parent.actor and parent.state != "exited" and parent.lineage == head.parent_lineage:
        raise Conflict(f"{name!r} belongs to {head.parent!r}, which has not exited and may still read it")

    doomed, level = {name: head}, [name]
    while level:
        await _deliver(store)  # Their children may have yet to be released.
        found = [child for parent in level async for child in _exited_children(store, parent)]
        level = [name for name, _ in found if name not in doomed]
        doomed |= dict(found)
    for shard in store.whole.shards:
        async for position, letter in read_dead_letters(shard, "-"):
            if store.tenant in (None, letter.get("tenant")) and not doomed.keys().isdisjoint(names_in(letter)):
                await shard.submit(SettleDeadLetter(position=position))
    for each, head in reversed(doomed.items()):
        with suppress(NotFound):
            async for _, fields in read_range(store, each):
                if fields["type"] == "question.answered":
                    await store.whole.submit(ForgetAnswer(agent=each, question=fields["question_id"]))
        await store.submit(Delete(agent=each, kind=head.kind, generation=head.generation))


async def _exited_children(store: Store, parent: str) -> AsyncIterator[tuple[str, Head]]:
    wanted, after = Filters(parent=parent, state="exited", tenant=store.tenant), None
    while True:
        page = await list_agents(store, wanted, None, 1000, after)
        heads = await asyncio.gather(*(store.submit(ReadHead(agent=child.name)) for child in page))
        for child, head in zip(page, heads, strict=True):
            if head:
                yield child.name, head
        if not (after := page.next):
            return
