"""Where a log is read: for a replay, for an actor's state, and for whoever follows an agent or a whole tree.

Nothing else in Python reads one, and scripts read old entries only through `log_entry` in lua/lib/heads.lua. Every page
is asked of Redis, which gives it or says where in the archive it is, so a log may move between any two pages.
"""

import asyncio
import json
from bisect import bisect_left
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import ExitStack

from msgspec import Struct, field

from ..model.errors import NotFound
from ..model.events.entries import Entry, Fields, order_of
from .archive.reading import first_of, read_cold
from .archive.runs import cold_from, find_run, marked_entry
from .commands.agents import Cold, LogPage, LogStatus, NewGeneration, ReadEntries, ReadHead, ReadLog
from .commands.base import StreamEntry, StreamPage
from .commands.ownership import Opened
from .heads import Head, Identity
from .store import FOREVER, Store
from .streams import read_inbox
from .transport.waiters import log_topic

Place = tuple[tuple[int, int], str]
"""Where an entry stands among those of a tree: its position, then its agent's generation."""

_START: Place = ((0, 0), "")
_END: Place = ((2**63, 0), "")
# A spawn that is not answered by then, as when its parent died, stops holding the others back.
_SPAWN_MS = 5000
# Only a read of every open log shows that none has an earlier entry, since a hint can be late or lost. Such sweeps are
# spaced by this much for each log, so that their cost follows the time that passes, and not entries times logs.
_SWEEP_PAUSE = 0.0005


async def read_head(store: Store, name: str) -> Head:
    if head := await store.submit(ReadHead(agent=name)):
        return head
    if run := await find_run(store, name, None):
        return run.head
    raise _no_agent(name)


async def read_archived_milestone(store: Store, who: Identity, what: str) -> Fields:
    """The entry that ends a wait on a run whose head has gone, as lua/lib/milestones.lua would have given it."""
    if not (run := await find_run(store, who.name, who.generation)):
        raise _no_agent(who.name)
    position, fields = await marked_entry(store, run, what)
    return fields | {"position": position}


def _no_agent(name: str) -> NotFound:
    return NotFound(f"there is no agent named {name!r}, or it has expired")


async def read_range(
    store: Store, name: str, start: str = "-", stop: str = "+", timeout: float | None = None
) -> AsyncIterator[StreamEntry]:
    """Entries of any generation of that name. A bound that begins with "(" is left out."""
    more = True
    while more:
        page = await store.submit(ReadEntries(agent=name, start=start, stop=stop), timeout)
        if page is None:
            # Only an actor's log is read from its very beginning, and an actor never loses its head.
            if start == "-" or not (run := await find_run(store, name, None, timeout)):
                return
            page = cold_from(run, start)
        entries, more = await _read_cold_range(store, name, page, stop, timeout) if isinstance(page, Cold) else page
        for entry in entries:
            yield entry
        start = "(" + entries[-1][0] if entries else start


async def _read_cold_range(store: Store, name: str, cold: Cold, stop: str, timeout: float | None) -> StreamPage:
    time, sequence = _END[0] if stop == "+" else order_of(stop.removeprefix("("))
    end = time, sequence + (not stop.startswith("("))
    read = await read_cold(store.archive, name, cold, timeout) if first_of(cold.start) < end else []
    entries = [entry for entry in read if order_of(entry[0]) < end]
    return StreamPage(entries, bool(read) and len(entries) == len(read))


async def _read_log(
    store: Store, who: Identity, after: str | None, waiter: str | None, timeout: float | None
) -> LogPage:
    """One page of a generation's log."""
    try:
        page = await store.submit(
            ReadLog(agent=who.name, generation=who.generation, after=after, waiter=waiter), timeout
        )
    except NotFound:
        if not (run := await find_run(store, who.name, who.generation, timeout)):
            raise
        start = "(" + after if after and order_of(after) >= order_of(run.head.start) else run.head.start
        page = LogPage([], "more", 0, cold_from(run, start))
    if not page.cold:
        return page
    entries = await read_cold(store.archive, who.name, page.cold, timeout)
    has_ended = not entries or entries[-1][1]["type"] == "agent.exited"
    return LogPage(entries, "end" if has_ended else "more", page.now)


async def read_for_replay(store: Store, name: str, opened: Opened) -> tuple[list[Fields], list[Fields]]:
    """The entries from where the replay begins, and those of the earlier generations that this one retries.

    Among the latter, in order of time, are the outcomes that came too late for those generations to take.
    """
    head, (own, more), earlier = opened.head, opened.log, []
    if (
        head.moved
        and order_of(head.moved) >= order_of(head.replay_from)
        and not (own and own[0][0] == head.replay_from)
    ):
        cold, moved = Cold(head.segment or "", head.moved, head.replay_from), list[StreamEntry]()
        while page := await read_cold(store.archive, name, cold, FOREVER):
            moved += page
            cold = cold._replace(start="(" + page[-1][0])
        own = moved + own
    if more:
        own += [entry async for entry in read_range(store, name, "(" + own[-1][0], "+", FOREVER)]
    if head.kept_from:
        earlier = [entry async for entry in read_range(store, name, head.kept_from, "(" + head.start, FOREVER)]
        for generation, text in json.loads(head.past).items():
            if "exit" not in (marks := json.loads(text)):
                continue  # A copy of an entry that has moved
            for position, fields in earlier:
                is_own = order_of(marks["start"]) < order_of(position) < order_of(marks["exit"])
                if is_own and fields["type"] == "operation.started":
                    fields["begun_in"] = generation
        inbox = read_inbox(store.shard_named(name), name, FOREVER)
        earlier += [entry async for entry in inbox if entry[1].get("generation", head.generation) != head.generation]
        earlier.sort(key=lambda entry: order_of(entry[0])[0])
        # A fork, or a retry at a chosen place, disowns all that came between that place and its own start.
        for start, fields in [each for each in (*earlier, own[0]) if "kept_before" in each[1]]:
            cut, end = order_of(fields["kept_before"]), order_of(start) if start != own[0][0] else _END[0]
            earlier = [
                (at, entry)
                for at, entry in earlier
                if order_of(at) >= end or (order_of(at) < cut and entry["type"] != "outcome")
            ]
    return [fields for _, fields in own], [fields for _, fields in earlier]


async def read_page(store: Store, who: Identity, after: str | None) -> tuple[list[Entry], LogStatus]:
    """One page of a generation's log, however long Redis takes to answer."""
    page = await _read_log(store, who, after, None, FOREVER)
    return [who.entry(*entry) for entry in page.entries], page.status


async def follow_log(
    store: Store, root: Identity, after: str | None, follow: bool, children: bool
) -> AsyncGenerator[list[Entry]]:
    """Pages of a generation's log, until its exit, or without `follow` until all is read.

    With `children`, the logs of all its descendants are merged in, and it ends when all have exited. Entries then go
    out in order of place, and only once no log can still gain an earlier one. So the order is the same live and later,
    and one small cursor, `POSITION@GENERATION`, is a place in all of the logs at once.
    """
    position, _, generation = (after or "0-0").partition("@")
    with ExitStack() as cleanup:
        tree = _Follower(store, follow, children, cleanup)
        # A tree is read from its beginning, since that is where the children are named.
        tree.add(root, None if children else after and position)
        start: Place = (order_of(position), generation or root.generation) if children else _START
        while tree.logs:
            bound = await tree.read()
            if page := [entry for entry in tree.take_before(bound if children else _END) if _place(entry) > start]:
                yield page
            if bound == _END:
                return
            if not any(log.status == "more" for log in tree.logs):
                # What is held goes out once the clock has passed it; otherwise only a hint brings news.
                await (asyncio.sleep(0.005) if any(log.held for log in tree.logs) else tree.grew.wait())
                if follow and (pause := tree.next_sweep - store.loop.time()) > 0:
                    await asyncio.sleep(pause)


class _Log(Struct):
    who: Identity
    position: str | None
    status: LogStatus = "more"
    bound: Place = _START  # It can gain no entry before this.
    held: list[Entry] = field(default_factory=list)
    # A child is named in its parent's log only once it exists, a moment after its own first entry.
    spawning: dict[str, Place] = field(default_factory=dict)


def _place(entry: Entry) -> Place:
    return order_of(entry.position), entry.fields["generation"]


class _Follower:
    def __init__(self, store: Store, follow: bool, children: bool, cleanup: ExitStack) -> None:
        self._store, self._follow, self._children, self._cleanup = store, follow, children, cleanup
        self.grew = asyncio.Event()
        self.logs: list[_Log] = []
        self.next_sweep = 0.0
        self._known: set[Identity] = set()
        self._timeout: float | None = None

    def add(self, who: Identity, after: str | None) -> None:
        if who not in self._known:
            self._known.add(who)
            self.logs.append(_Log(who, after))
            self._cleanup.enter_context(self._store.waiters.hearing(log_topic(who.name), lambda _: self.grew.set()))

    async def read(self) -> Place:
        """Read on, and give the place before which nothing can be missing."""
        unended = [log for log in self.logs if log.status != "end"]
        unread = [log for log in unended if log.status == "more"]
        sweep = len(unread) in (0, len(unended)) or self._store.loop.time() >= self.next_sweep
        if sweep:
            self.grew.clear()
            self.next_sweep = self._store.loop.time() + (len(unended) - 1) * _SWEEP_PAUSE
        reads = [*map(self._read, unended if sweep else unread)]
        await (reads[0] if len(reads) == 1 else asyncio.gather(*reads))  # Most follow one log, which needs no task.
        if self._follow:
            self._timeout = FOREVER  # A wait that has begun outlasts any outage.
        elif sweep and not any(log.status == "more" for log in self.logs):
            return _END
        elif not sweep:
            self.grew.set()  # It ends only with a sweep, and no hint will call for one.
        return min((log.bound for log in self.logs), default=_END)

    async def _read(self, log: _Log) -> None:
        who, waiter = log.who, self._store.id if self._follow else None
        try:
            entries, log.status, now, _ = await _read_log(self._store, who, log.position, waiter, self._timeout)
        except NotFound:
            if len(self._known) == 1:
                raise
            entries, log.status, now = [], "end", 0
        for log.position, fields in entries:
            log.held.append(entry := who.entry(log.position, fields))
            if self._children:
                entry.cursor += "@" + who.generation
                self._notice_child(log, entry)
        if log.status == "more":
            log.bound = min([_place(log.held[-1]), *log.spawning.values()])
        elif log.status == "wait":
            log.bound = min([((now, 0), ""), *(at for at in log.spawning.values() if at[0][0] > now - _SPAWN_MS)])
        else:
            log.bound = _END

    def _notice_child(self, log: _Log, entry: Entry) -> None:
        fields = entry.fields
        if fields.get("operation") != "spawn":
            return
        if entry.type == "operation.started":
            log.spawning[fields["op"]] = _place(entry)
            return
        log.spawning.pop(fields["op"], None)
        if "value" in fields:
            child = NewGeneration(agent=fields["child"], generation="").recorded_result(fields["value"])
            if child.created:  # One that it only attached to has entries from before this place.
                self.add(child.who, None)

    def take_before(self, bound: Place) -> list[Entry]:
        taken: list[Entry] = []
        for log in self.logs:
            count = bisect_left(log.held, bound, key=_place)
            taken += log.held[:count]
            del log.held[:count]
        self.logs = [log for log in self.logs if log.held or log.status != "end"]
        return sorted(taken, key=_place)
