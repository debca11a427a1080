"""This worker's side of the fleet-wide limits."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple

from ..model.limits import Limit, parse_rate
from ..store import keys
from ..store.commands.workers import Permits
from ..store.store import FOREVER, Store
from .lease import LeaseLost

# Nothing announces that a dead worker's permits are free again.
_LOOK_AGAIN = 1.0


class Gate:
    """One limit. Local takers queue here in order, so Redis hears from only the first."""

    def __init__(self, store: Store, worker: str, limit: Limit, spawn: Callable[..., object]) -> None:
        self._store, self._worker, self._spawn = store, worker, spawn
        self.set_limit(limit)
        self._held = 0
        self._unused: Counter[str] = Counter()
        self._returning = False
        self._turn = asyncio.Lock()
        self._talking = asyncio.Lock()
        self._freed = asyncio.Event()

    def set_limit(self, limit: Limit) -> None:
        self._limit, self._rate = limit, parse_rate(limit.rate) if limit.rate else None

    def hear(self, _: str | None) -> None:
        self._freed.set()

    async def take(self, wanted: int, starting: bool) -> "Grant":
        """At least one permit. Work that only resumes is not `starting`, and does not count against the rate."""
        if not starting and not self._limit.concurrency:
            return Grant(self, wanted, None)
        async with self._turn:
            while True:
                self._freed.clear()
                try:
                    granted, stamp, wait_ms = await self._tell(wanted, starting)
                except asyncio.CancelledError:
                    self.give(0)  # Redis may have granted what nobody now takes.
                    raise
                if granted:
                    return Grant(self, granted, stamp if starting and self._rate else None)
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(wait_ms / 1000 or _LOOK_AGAIN, _LOOK_AGAIN)):
                        await self._freed.wait()

    def give(self, count: int, unused: str | None = None) -> None:
        """Return permits, and with the stamp `unused` their place in the rate too."""
        if self._limit.concurrency:
            self._held -= count
        elif not unused:
            return
        if unused:
            self._unused[unused] += count
        self._send_soon()

    def refund(self, stamp: str) -> None:
        self._unused[stamp] += 1
        self._send_soon()

    def _send_soon(self) -> None:
        if not self._returning:
            self._returning = True
            self._spawn(self._tell(0, starting=False))

    async def _tell(self, wanted: int, starting: bool) -> tuple[int, str, int]:
        async with self._talking:
            command = Permits(
                limit=self._limit.name,
                worker=self._worker,
                tag=keys.new_id()[:8],
                held=self._held,
                wanted=wanted,
                concurrency=self._limit.concurrency,
                unused=dict(self._unused),
                freed=self._returning,
            )
            if starting and self._rate:
                command.rate, command.window = self._rate[0], max(1, round(self._rate[1] * 1000))
            self._unused.clear()
            self._returning = False
            reply = await self._store.submit(command, FOREVER)
            if reply[0] != "ok":
                raise LeaseLost
            if self._limit.concurrency:
                self._held += reply[1]
            return reply[1], reply[2], reply[3]


class Grant(NamedTuple):
    gate: Gate
    permits: int
    stamp: str | None


class Gates:
    def __init__(self, store: Store, worker: str, spawn: Callable[..., object], cleanup: ExitStack) -> None:
        self._store, self._worker, self._spawn, self._cleanup = store, worker, spawn, cleanup
        self._gates: dict[str, tuple[Limit | None, Gate]] = {}

    def of(self, limits: Sequence[Limit]) -> tuple[Gate, ...]:
        return tuple(map(self._gate, limits))

    def forget(self, name: str) -> None:
        """Let the limit of an unregistered action be defined afresh."""
        if name in self._gates:
            self._gates[name] = None, self._gates[name][1]

    def _gate(self, limit: Limit) -> Gate:
        if limit.name not in self._gates:
            gate = Gate(self._store, self._worker, limit, self._spawn)
            self._gates[limit.name] = limit, gate
            self._cleanup.enter_context(self._store.signals.hearing(f"limit:{limit.name}", gate.hear))
        first, gate = self._gates[limit.name]
        if first is None:
            self._gates[limit.name] = limit, gate
            gate.set_limit(limit)
        elif first != limit:
            raise ValueError(f"the limit {limit.name!r} is defined twice, differently: {first} and {limit}")
        return gate


async def take_all(gates: Sequence[Gate], wanted: int, starting: bool = True) -> tuple[int, list[Grant]]:
    """The same number of permits, at least one, from every gate."""
    grants: list[Grant] = []
    try:
        for gate in gates:
            grants.append(await gate.take(wanted, starting))
            wanted = grants[-1].permits
    except BaseException:
        keep_only(grants, 0)
        raise
    return wanted, keep_only(grants, wanted)


def keep_only(grants: list[Grant], count: int) -> list[Grant]:
    """Give back, as never used, all but `count` permits of each grant."""
    for gate, permits, stamp in grants:
        if permits > count:
            gate.give(permits - count, stamp)
    return [grant._replace(permits=count) for grant in grants]
