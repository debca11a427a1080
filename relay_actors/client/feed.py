"""Listeners that live in the calling process. Each keeps its own position, so none leaves anything in Redis.

One reads a shard by itself until it has caught up there. From then on it is served by feed_tail.py.
"""

import asyncio
import inspect
import logging
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing, closing, nullcontext
from datetime import datetime
from functools import partial
from typing import Any, Self

from msgspec import Struct, field

from ..model.errors import InvalidPayload, NotFound, RelayError
from ..model.events.entries import Entry, Fields, order_of
from ..model.events.events import Event
from ..model.events.predicates import Clause, Predicate
from ..store.commands.feed import FeedPage, ReadFeed
from ..store.rounds import Rounds
from ..store.store import FOREVER, Store
from .feed_tail import Tap, tapping
from .scope import Awaited, running_job, waiting_on
from .waiting import FIRST_READ

log = logging.getLogger("relay_actors")

_POSITION = "[0-9]{1,19}-[0-9]{1,19}"
_LAST_IN_A_MILLISECOND = 10**18


class Reading(Struct):
    """Where a reader is in each shard. In those `from_oldest` it takes what there is, until it first catches up."""

    positions: list[str]
    from_oldest: set[int] = field(default_factory=set)
    on_caught_up: Callable[[], None] | None = None


Start = Awaitable[Reading] | Reading


def cursor_of(positions: list[str]) -> str:
    return "feed:" + ",".join(positions)


def feed_entry(shard: int, position: str, fields: Fields, positions: list[str]) -> Entry:
    """An agent's event has the id that it has in the log; any other is known by its place in the feed."""
    return Entry(position, fields, fields.get("id") or f"{shard}.{position}", cursor_of(positions))


def starting_point(store: Store, after: str | Event | datetime | None) -> Start:
    shards = range(len(store.shards))
    if after is None:
        return present(store)
    if after == "oldest":
        return Reading(["0-0"] * len(shards), set(shards))
    if isinstance(after, datetime):
        return Reading(
            [f"{max(0, round(after.timestamp() * 1000))}-{_LAST_IN_A_MILLISECOND}"] * len(shards), set(shards)
        )
    cursor = after.cursor if isinstance(after, Event) else after
    if isinstance(cursor, str) and re.fullmatch(cursor_of([_POSITION] * len(store.shards)), cursor):
        return Reading(cursor.removeprefix("feed:").split(","))
    raise ValueError(f'after must be "oldest", a time, or a cursor of this feed, got {cursor!r}')


async def _positions(asked: Awaitable[list[FeedPage]]) -> Reading:
    return Reading([page.position for page in await asked])


def present(store: Store) -> asyncio.Task[Reading]:
    """The end of each shard's feed. It is asked for at once, before the caller goes on to cause anything."""
    return asyncio.create_task(_positions(store.whole.everywhere(ReadFeed())))


def _refuse_gap() -> None:
    raise NotFound(
        'events after this cursor are past the feed\'s retention, and gone. Read from "oldest" to get what is left.'
    )


async def follow(
    store: Store,
    clauses: tuple[Clause, ...],
    start: Start,
    endless: bool = True,
    on_gap: Callable[[], None] = _refuse_gap,
) -> AsyncGenerator[Entry]:
    """The positions of `start` move as it reads. `on_gap` is called if events after them have been trimmed."""
    reading = start if isinstance(start, Reading) else await start
    positions, tenant, store = reading.positions, store.tenant, store.whole
    if tenant:
        clauses = tuple(clause if clause.field else Clause(clause.type, "tenant", tenant) for clause in clauses)
    own = Rounds(
        store.shards, lambda shard: shard.submit(ReadFeed(after=positions[shard.index], clauses=clauses), FOREVER)
    )
    tap = Tap(own.wake)
    with closing(own), tapping(store, clauses, tap) if endless else nullcontext():
        while endless or own.behind:
            pages = await own.take()
            for shard, page in pages.items():
                if page.more:
                    own.hear(shard)
            for entry in _advance(reading, pages, tenant, on_gap):
                yield entry
            for entry in _advance(reading, _next_share(tap, own, positions), tenant, on_gap):
                yield entry
            if tap.shares or tap.overflowed or tap.error:
                own.wake()
            if reading.on_caught_up and not own.behind:
                reading.on_caught_up()
                reading.on_caught_up = None


def _next_share(tap: Tap, own: Rounds[FeedPage], positions: list[str]) -> dict[int, FeedPage]:
    """What the shared reader has found, in those shards where this listener has caught up with it."""
    if not tap.shares:
        if tap.error:
            raise tap.error
        if tap.overflowed:
            tap.overflowed = False
            own.hear(None)
        return {}
    (since, pages), behind = tap.shares.popleft(), own.behind
    for shard, position in enumerate(since):
        if shard not in behind:
            positions[shard] = max(positions[shard], position, key=order_of)
        elif shard in pages:
            own.hear(shard)
    return {shard: page for shard, page in pages.items() if shard not in behind}


def _advance(
    reading: Reading, pages: dict[int, FeedPage], tenant: str | None, on_gap: Callable[[], None]
) -> Iterator[Entry]:
    """The entries of `pages` that are new to `reading`, by time: all, or one tenant's."""
    positions = reading.positions
    found = [
        (order, shard, position, fields)
        for shard, page in pages.items()
        for position, fields in page.entries
        if (order := order_of(position)) > order_of(positions[shard]) and tenant in (None, fields.get("tenant"))
    ]
    for shard, page in pages.items():
        if order_of(positions[shard]) < order_of(page.trimmed):
            if shard not in reading.from_oldest:
                on_gap()
            positions[shard] = page.trimmed
    for _, shard, position, fields in sorted(found):
        positions[shard] = position
        yield feed_entry(shard, position, fields, positions)
    for shard, page in pages.items():
        positions[shard] = max(positions[shard], page.position, key=order_of)
        if not page.more:
            reading.from_oldest.discard(shard)


def _match(predicate: Predicate[Any], entry: Entry) -> Any:
    try:
        return predicate._matcher.match(entry)
    except InvalidPayload as error:
        log.warning("%r skipped the event %s, which does not fit its type: %s", predicate, entry.id, error)
        return None


async def _lending(entries: AsyncGenerator[Entry], store: Store) -> AsyncGenerator[Entry]:
    """A handler's slot is lent while it waits for an entry, and not while it works on one."""
    async with aclosing(entries):
        while True:
            with waiting_on(Awaited(foreign=True), store):
                entry = await anext(entries, None)
            if entry is None:
                return
            yield entry


async def events(store: Store, predicate: Predicate[Any], start: Start, endless: bool) -> AsyncGenerator[Any]:
    clauses = predicate._matcher.clauses
    entries = follow(store, clauses, start, endless)
    async with aclosing(_lending(entries, store) if running_job.get() else entries) as entries:
        async for entry in entries:
            if (event := _match(predicate, entry)) is not None:
                yield event


async def first(store: Store, predicate: Predicate[Any], start: Start, timeout: float | None) -> Any:
    """However short the timeout, what the feed already holds is searched, for up to `FIRST_READ`."""
    ends = None if timeout is None else store.loop.time() + timeout
    try:
        async with asyncio.timeout(None if timeout is None else max(timeout, FIRST_READ)) as limit:
            reading = start if isinstance(start, Reading) else await start
            reading.on_caught_up = partial(limit.reschedule, ends)
            async with aclosing(events(store, predicate, reading, endless=True)) as coming:
                return await anext(coming)
    except TimeoutError:
        if not limit.expired():
            raise
        raise TimeoutError(f"no event matched {predicate!r} within {timeout:g} s") from None


class Subscription:
    """What `Relay.add_listener` gives. It is also an async context manager."""

    def __init__(self, store: Store, predicate: Predicate[Any], handler: Callable[[Any], object], start: Start) -> None:
        self._closed = False
        self._task = asyncio.create_task(self._listen(store, predicate, handler, start), name=f"listener {predicate!r}")

    async def close(self) -> None:
        """Stop listening. The handler is not called after this returns."""
        self._closed = True
        if self._task is not asyncio.current_task():
            self._task.cancel()
            await asyncio.wait([self._task])

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _listen(
        self, store: Store, predicate: Predicate[Any], handler: Callable[[Any], object], start: Start
    ) -> None:
        on_gap = partial(
            log.warning, "The listener on %r fell behind the feed's retention, and missed events", predicate
        )
        try:
            async with aclosing(follow(store, predicate._matcher.clauses, start, on_gap=on_gap)) as entries:
                async for entry in entries:
                    await self._handle(predicate, handler, entry)
                    if self._closed:
                        return
        except RelayError as error:
            log.warning("The listener on %r has stopped: %s", predicate, error)

    async def _handle(self, predicate: Predicate[Any], handler: Callable[[Any], object], entry: Entry) -> None:
        cancellations = self._task.cancelling()
        try:
            event = _match(predicate, entry)
            if event is not None and inspect.isawaitable(handled := handler(event)):
                await handled
        except (Exception, asyncio.CancelledError) as error:
            # A handler also gets a CancelledError from a cancelled future that it awaits.
            if isinstance(error, asyncio.CancelledError) and self._task.cancelling() > cancellations:
                raise
            log.exception("The listener on %r failed on the event %s", predicate, entry.id)
