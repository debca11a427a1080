"""Taking and giving back the permits of fleet-wide limits."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple
from weakref import WeakValueDictionary

from ...model.durations import backoff
from ...model.limits import Limit, Numbers, parse_rate
from ...store.commands.limits import Granted, OnLimit, Permits, Starts, share_name
from ...store.ids import new_id
from ...store.store import FOREVER, Store

# For a cap that was taken away while work waited for it.
NO_CAP = 10**14
# Nothing announces that a dead worker's permits are free again.
_LOOK_AGAIN = 1.0
_FIRST_TIMEOUT = 0.05


class Grant(NamedTuple):
    limiter: "Limiter"
    permits: int
    tag: str = ""


class Limiter(ABC):
    """One cap of a limit, or of a tenant's share. Local takers queue in order, so Redis hears from only the first."""

    command: ClassVar[type[OnLimit]]

    def __init__(
        self, store: Store, worker: str, limit: Limit, tenant: str | None, spawn: Callable[..., object]
    ) -> None:
        self._store, self._worker, self._spawn = store, worker, spawn
        self.limit, self.tenant, self.name = limit, tenant, share_name(limit.name, tenant)
        self.capacity = 0
        self.takers: WeakValueDictionary[tuple[int, ...], asyncio.Lock] = WeakValueDictionary()
        self._turn = asyncio.Lock()
        self._freed = asyncio.Event()
        self._returning = self._leaving = False

    def hear(self) -> None:
        self._freed.set()

    @property
    def is_in_use(self) -> bool:
        """Whether work here holds or awaits a permit."""
        return self._turn.locked()

    @staticmethod
    @abstractmethod
    def is_needed(numbers: Numbers) -> bool: ...

    @abstractmethod
    def configure(self, numbers: Numbers) -> None: ...

    async def take(self, wanted: int, timeout: float | None = None, tokens: int = 0) -> Grant:
        """Up to `wanted` permits; none only if `timeout` ran out. `tokens` are for the limiters that count them."""
        if timeout == 0:
            return (await self._ask(wanted, in_line=False))[0]
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout), self._turn:
                return await self._wait_in_line(wanted)
        return Grant(self, 0)

    @abstractmethod
    def give(self, count: int) -> None:
        """The work that had these permits has ended."""

    @abstractmethod
    def give_unused(self, grant: Grant, kept: int) -> None:
        """No work was started on the permits of `grant` after the first `kept`."""

    @abstractmethod
    async def _ask(self, wanted: int, in_line: bool) -> tuple[Grant, float | None]:
        """What Redis grants now, and the seconds until time frees more. It also carries what is given back."""

    async def _wait_in_line(self, wanted: int) -> Grant:
        try:
            while True:
                self._freed.clear()
                grant, retry_in = await self._ask(wanted, in_line=True)
                if grant.permits:
                    return grant
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LOOK_AGAIN), self._store.endpoint.clock.timeout(retry_in):
                        await self._freed.wait()
        except asyncio.CancelledError:
            self._leaving = True
            self._send_soon()
            raise

    def _send_soon(self) -> None:
        if not self._returning:
            self._returning = True
            self._spawn(self._ask(0, in_line=False))

    async def _send(self, wanted: int, in_line: bool, **own: Any) -> Granted:
        """`own` are the fields that only this kind of limiter's command has."""
        command = self.command(
            limit=self.name, worker=self._worker, capacity=self.capacity, wanted=wanted, in_line=in_line, **own
        )
        command.leaving, self._leaving, self._returning = self._leaving, False, False
        return await self._store.submit(command, FOREVER)


class ConcurrencyLimiter(Limiter):
    command = Permits

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._held = 0
        self._talking = asyncio.Lock()

    @property
    def is_in_use(self) -> bool:
        return self._held > 0 or super().is_in_use

    @staticmethod
    def is_needed(numbers: Numbers) -> bool:
        return numbers.concurrency is not None

    def configure(self, numbers: Numbers) -> None:
        self.capacity = NO_CAP if numbers.concurrency is None else numbers.concurrency

    def give(self, count: int) -> None:
        self._held -= count
        self._send_soon()

    def give_unused(self, grant: Grant, kept: int) -> None:
        self.give(grant.permits - kept)

    async def _ask(self, wanted: int, in_line: bool) -> tuple[Grant, float | None]:
        # Each command states the whole count, so it must know what the one before it was granted.
        async with self._talking:
            try:
                granted, retry_in = await self._send(wanted, in_line, held=self._held, freed=self._returning)
            except asyncio.CancelledError:
                if wanted:
                    self.give(0)  # Redis may have granted what nobody now takes.
                raise
            self._held += granted
            return Grant(self, granted), retry_in


class RateLimiter(Limiter):
    command: ClassVar[type[OnLimit]] = Starts

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.window_ms = 0
        self._unused: list[str] = []

    @staticmethod
    def is_needed(numbers: Numbers) -> bool:
        return numbers.rate is not None

    def configure(self, numbers: Numbers) -> None:
        self.capacity, window = self._rate_in(numbers) or (NO_CAP, 1)
        self.window_ms = max(1, round(window * 1000))

    @staticmethod
    def _rate_in(numbers: Numbers) -> tuple[int, float] | None:
        return parse_rate(numbers.rate, least=0) if numbers.rate else None

    def give(self, count: int) -> None:
        """A start counts until it leaves the window."""

    def give_unused(self, grant: Grant, kept: int) -> None:
        self._unused += [f"{grant.tag}:{number + 1}" for number in range(kept, grant.permits)]
        self._send_soon()

    async def _ask(self, wanted: int, in_line: bool) -> tuple[Grant, float | None]:
        tag, unused, self._unused = new_id()[:12], self._unused, []
        try:
            granted, retry_in = await self._send(wanted, in_line, window=self.window_ms, tag=tag, unused=unused)
        except asyncio.CancelledError:
            if wanted:
                # The command may not have been sent; or Redis may have granted what nobody now takes.
                self._unused += unused
                self.give_unused(Grant(self, wanted, tag), 0)
            raise
        return Grant(self, granted, tag), retry_in


def in_order(*groups: Sequence[Limiter]) -> tuple[Limiter, ...]:
    """In the order to take them. Rates come last, so that a start is counted when it is made."""
    return tuple(sorted((each for group in groups for each in group), key=lambda each: isinstance(each, RateLimiter)))


def without_rates(limiters: Sequence[Limiter]) -> tuple[Limiter, ...]:
    """The limiters of work that only resumes."""
    return tuple(limiter for limiter in limiters if not isinstance(limiter, RateLimiter))


async def take_all(
    limiters: Sequence[Limiter], wanted: int, starting: bool = True, tokens: int = 0
) -> tuple[int, list[Grant]]:
    """The same number of permits, at least one, from every limiter.

    It waits at one limiter with nothing in hand, so that it holds up no user of the others. If they are all busy in
    turn, it keeps what it has for longer each time, or work that needs just one of them would starve it.
    """
    limiters = tuple(limiters) if starting else without_rates(limiters)
    if not limiters:
        return wanted, []
    # Two takers of the same limiters would each keep a turn that the other needs.
    turn = limiters[0].takers.setdefault(tuple(map(id, limiters)), asyncio.Lock())
    async with turn:
        busy, setbacks = limiters[0], 0
        while True:
            timeout = backoff(_FIRST_TIMEOUT, setbacks, longest=FOREVER) if setbacks else 0
            grants = await _take_rest(limiters, [await busy.take(wanted, None, tokens)], wanted, timeout, tokens)
            if grants[-1].permits:
                return grants[-1].permits, grants
            busy, setbacks = grants[-1].limiter, setbacks + 1


async def try_all(limiters: Sequence[Limiter], wanted: int) -> tuple[int, list[Grant]]:
    """As `take_all`, but none if it would have to wait."""
    grants = await _take_rest(limiters, [], wanted, 0)
    return grants[-1].permits if grants else wanted, grants


async def _take_rest(
    limiters: Sequence[Limiter], grants: list[Grant], wanted: int, timeout: float, tokens: int = 0
) -> list[Grant]:
    """Equal grants from all the limiters; or empty ones, of which the last is that of the limiter that refused."""
    try:
        for place, limiter in enumerate(limiters):
            held = [grant.limiter for grant in grants]
            if limiter not in held:
                # Waiting out of order could deadlock, and waiting with a start in hand would count it too early.
                may_wait = all(each in limiters[:place] and not isinstance(each, RateLimiter) for each in held)
                count = grants[-1].permits if grants else wanted
                grants.append(await limiter.take(count, timeout if may_wait else 0, tokens))
                if not grants[-1].permits:
                    break
    except BaseException:
        keep_only(grants, 0)
        raise
    return keep_only(grants, grants[-1].permits) if grants else grants


def keep_only(grants: list[Grant], count: int) -> list[Grant]:
    """Give back, as never used, all but `count` permits of each grant."""
    for grant in grants:
        if grant.permits > count:
            grant.limiter.give_unused(grant, count)
    return [grant._replace(permits=count) for grant in grants]
