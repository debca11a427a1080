"""The one reader of the feed's newest entries that all the listeners of a `Relay` share."""

import asyncio
import contextvars
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ..model.events.entries import Fields, order_of
from ..model.events.predicates import Clause
from ..store.commands.base import StreamEntry
from ..store.commands.feed import FeedPage, ReadFeed
from ..store.rounds import Rounds
from ..store.store import FOREVER, Store
from ..store.transport.shard import Shard

# Redis tests each entry against each clause, so past this many it is given a coarser filter.
_MOST_CLAUSES = 32
_MOST_HELD = 8


class Share(NamedTuple):
    """One listener's part of a round. Between its last share and the positions `since` there was nothing for it."""

    since: list[str]
    pages: dict[int, FeedPage]


class Tap:
    """A listener's shares. Once it is too slow for them it has `overflowed`, and gets none until it resets that."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self.wake = wake
        self.shares: deque[Share] = deque()
        self.overflowed = False
        self.error: Exception | None = None

    def give(self, share: Share) -> None:
        self.overflowed |= len(self.shares) == _MOST_HELD
        if not self.overflowed:
            self.shares.append(share)
        self.wake()


class _Tail:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._positions: dict[int, str] = {}
        self.taps: dict[Clause, dict[Tap, None]] = {}
        self._types: Counter[str] = Counter()
        self._fields: set[str] = set()
        self._rounds = Rounds(store.shards, self._read)
        self._rounds.ask()  # Now, so that it starts no later than where the first listener's own read ends.
        self.task = asyncio.create_task(self._run(), name="the feed's reader", context=contextvars.Context())
        self.task.add_done_callback(lambda _: self._rounds.close())

    def add(self, clause: Clause, tap: Tap) -> None:
        self.taps.setdefault(clause, {})[tap] = None
        self._types[clause.type] += 1
        self._fields.add(clause.field)

    def remove(self, clause: Clause, tap: Tap) -> None:
        del self.taps[clause][tap]
        self._types[clause.type] -= 1
        if not self.taps[clause]:
            del self.taps[clause]
        if not self._types[clause.type]:
            del self._types[clause.type]

    def _read(self, shard: Shard) -> asyncio.Future[FeedPage]:
        if len(self.taps) <= _MOST_CLAUSES:
            clauses = tuple(self.taps)
        else:
            clauses = tuple(map(Clause, self._types if len(self._types) <= _MOST_CLAUSES else ["*"]))
        return shard.submit(ReadFeed(after=self._positions.get(shard.index), clauses=clauses), FOREVER)

    async def _run(self) -> None:
        try:
            with self._store.signals.hearing("feed", self._rounds.hear):
                self._rounds.hear(None)  # For what came before it listened.
                while True:
                    self._share(await self._rounds.take())
        except Exception as error:
            for tap in self._every_tap():
                tap.error = error
                tap.wake()

    def _share(self, pages: dict[int, FeedPage]) -> None:
        since = [self._positions.get(at, "0-0") for at in range(len(self._store.shards))]
        found: defaultdict[Tap, dict[int, list[StreamEntry]]] = defaultdict(dict)
        read = {at: page for at, page in pages.items() if at in self._positions}  # The others only gave their ends.
        for at, page in pages.items():
            if at in read and order_of(since[at]) < order_of(page.trimmed):
                for tap in self._every_tap():  # Each must learn of the gap.
                    found[tap].setdefault(at, [])
            for entry in page.entries:
                for tap in self._selecting(entry[1]):
                    found[tap].setdefault(at, []).append(entry)
            self._positions[at] = max(page.position, page.trimmed, key=order_of)
            if page.more:
                self._rounds.hear(at)
        for tap, own in found.items():
            tap.give(Share(since, {at: page._replace(entries=own.get(at, [])) for at, page in read.items()}))

    def _every_tap(self) -> set[Tap]:
        return {tap for taps in self.taps.values() for tap in taps}

    def _selecting(self, fields: Fields) -> dict[Tap, None]:
        type = fields["type"]
        patterns = [type, *(type[:length] + "*" for length in range(len(type) + 1))]
        return {
            tap: None
            for pattern in filter(self._types.__contains__, patterns)
            for name in self._fields
            for tap in self.taps.get(Clause(pattern, name, fields.get(name, "")), ())
        }


_tails: dict[Store, _Tail] = {}


@contextmanager
def tapping(store: Store, clauses: tuple[Clause, ...], tap: Tap) -> Iterator[None]:
    """A shard answers reads in order, so `tap` is given all that a read sent from here on is too early for."""
    if store not in _tails or _tails[store].task.done():
        _tails[store] = _Tail(store)
    tail, distinct = _tails[store], set(clauses)
    for clause in distinct:
        tail.add(clause, tap)
    try:
        yield
    finally:
        for clause in distinct:
            tail.remove(clause, tap)
        if not tail.taps:
            tail.task.cancel()
            if _tails.get(store) is tail:
                del _tails[store]
