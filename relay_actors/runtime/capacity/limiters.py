"""Which limiters apply to a piece of work now: the numbers of the code, under those that `set_limit` has stored."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, cast
from weakref import WeakValueDictionary

from ...model.limits import Limit, Overrides, numbers_of
from ...store.commands.limits import DeclareLimit, share_name
from ...store.limits import forget_unused, read_overrides
from ...store.store import FOREVER, Store
from .limits import ConcurrencyLimiter, Limiter, RateLimiter, in_order
from .tokens import TokenLimiter

_SORTS: tuple[type[Limiter], ...] = (ConcurrencyLimiter, RateLimiter)
# Seconds between reports of the limits that are in use here, and between looks for those that nobody uses.
_RENEW, _SWEEP = 60.0, 86_400.0


class _Shares:
    """The limiters of one sort for one limit, by share, and the subscription that tells them of room."""

    def __init__(self, store: Store, topic: str, limit: Limit) -> None:
        self.limit, self.was_used = limit, True
        self.limiters: WeakValueDictionary[str, Limiter] = WeakValueDictionary()
        self.subscription = ExitStack()
        self.subscription.enter_context(store.signals.hearing(topic, self._hear))

    def _hear(self, share: str | None) -> None:
        for limiter in list(self.limiters.values()) if share is None else filter(None, [self.limiters.get(share)]):
            limiter.hear()


class Limiters:
    """A limiter lasts as long as work holds or awaits it, so an idle tenant costs nothing.

    The names of steps' limits may come from data, so all else that is kept for a name goes soon after its last use.
    """

    def __init__(self, store: Store, worker: str, spawn: Callable[..., asyncio.Task[Any]], cleanup: ExitStack) -> None:
        self._store, self._worker, self._spawn, self._cleanup = store, worker, spawn, cleanup
        self._defined: dict[str, Limit] = {}
        self._declared: dict[str, Limit] = {}
        self._overrides: Overrides = {}
        self._by_topic: dict[str, _Shares] = {}
        self._loaded, self._stale = asyncio.Event(), asyncio.Event()
        self._subscriptions, self._started = -1, False

    async def define(self, limits: Sequence[Limit], timeout: float | None) -> None:
        """Those of a definition. The worker has checked that its definitions agree."""
        self._defined |= {limit.name: limit for limit in limits}
        await asyncio.gather(*(self._declare(limit, timeout) for limit in limits))
        if limits:
            await self.loaded()

    def declare_for_step(self, limits: Sequence[Limit]) -> None:
        """A step's numbers may come from data, so the latest count, unless a definition has that name too."""
        for limit in limits:
            if (defined := self._defined.get(limit.name, limit)) != limit:
                raise ValueError(f"the limit {limit.name!r} is defined twice, differently: {defined} and {limit}")
            if self._declared.get(limit.name) != limit:
                self._declare(limit, FOREVER)

    def forget(self, name: str) -> None:
        """Let the limit of an unregistered action be defined afresh."""
        self._defined.pop(name, None)

    async def loaded(self) -> None:
        await self._loaded.wait()

    def of(
        self, limits: Sequence[Limit], tenant: str | None = None, sorts: Sequence[type[Limiter]] = _SORTS
    ) -> tuple[Limiter, ...]:
        """Those that all work shares, or those that are one tenant's own."""
        found = []
        for limit in dict.fromkeys(limits):
            numbers = numbers_of(limit, self._overrides, tenant)
            for sort in (sort for sort in sorts if sort.is_needed(numbers)):
                found.append(limiter := self._limiter(sort, limit, tenant))
                limiter.configure(numbers)
        return in_order(found) if found else ()

    def of_work(self, limits: Sequence[Limit], tenant: str) -> tuple[Limiter, ...]:
        """The tenant's own come first, so that one at its limit waits with nothing of the others' in hand."""
        return in_order(self.of(limits, tenant), self.of(limits))

    def of_tokens(self, limits: Sequence[Limit], tenant: str) -> tuple[TokenLimiter, ...]:
        found = (each for share in (tenant, None) for each in self.of(limits, share, [TokenLimiter]))
        return cast(tuple[TokenLimiter, ...], tuple(found)) if limits else ()

    def count_tenants(self, limits: Sequence[Limit]) -> bool:
        return any(limit.per_tenant or any(self._overrides.get(limit.name, ())) for limit in limits)

    def have_a_rate(self, limits: Sequence[Limit]) -> bool:
        return any(
            limit.rate or any(each.rate for each in self._overrides.get(limit.name, {}).values()) for limit in limits
        )

    def _declare(self, limit: Limit, timeout: float | None) -> asyncio.Future[None]:
        if not self._started:
            self._started = True
            self._cleanup.enter_context(self._store.signals.hearing("limits", self._hear_of_overrides))
            self._cleanup.callback(self._unsubscribe)
            for service in (self._follow_overrides, self._renew_forever, self._sweep_forever):
                self._spawn(service())
        self._declared[limit.name] = limit
        return self._store.submit(DeclareLimit.of(limit), timeout)

    async def _renew_forever(self) -> None:
        while True:
            await asyncio.sleep(_RENEW)
            await asyncio.gather(*(self._store.submit(each, FOREVER) for each in self._let_go_of_unused()))

    def _let_go_of_unused(self) -> list[DeclareLimit]:
        """Gives the renewals of the others. A limiter that merely exists may be waiting for the garbage collector."""
        used: dict[str, Limit] = {}
        for topic, shares in list(self._by_topic.items()):
            if shares.was_used or any(limiter.is_in_use for limiter in shares.limiters.values()):
                used[shares.limit.name], shares.was_used = shares.limit, False
            elif not shares.limiters and shares.limit.name not in self._defined:
                self._by_topic.pop(topic).subscription.close()
        self._declared = {name: limit for name, limit in self._declared.items() if name in used}
        return [DeclareLimit.of(limit, renewing=True) for limit in used.values()]

    async def _sweep_forever(self) -> None:
        while True:
            await forget_unused(self._store)
            await asyncio.sleep(_SWEEP)

    def _unsubscribe(self) -> None:
        for shares in self._by_topic.values():
            shares.subscription.close()

    def _hear_of_overrides(self, message: str | None) -> None:
        """A change may have been announced while there was no subscription."""
        known, self._subscriptions = self._subscriptions, self._store.signals.subscriptions_made
        if message is not None or known != self._subscriptions:
            self._stale.set()

    async def _follow_overrides(self) -> None:
        while True:
            self._stale.clear()
            earlier, self._overrides = self._overrides, await read_overrides(self._store, FOREVER)
            self._loaded.set()
            if earlier != self._overrides:
                self._reconfigure()
            await self._stale.wait()

    def _reconfigure(self) -> None:
        for shares in self._by_topic.values():
            for limiter in list(shares.limiters.values()):
                limiter.configure(numbers_of(limiter.limit, self._overrides, limiter.tenant))
                limiter.hear()

    def _limiter(self, sort: type[Limiter], limit: Limit, tenant: str | None) -> Limiter:
        topic = sort.command.topic(limit.name)
        if (shares := self._by_topic.get(topic)) is None:
            shares = self._by_topic[topic] = _Shares(self._store, topic, limit)
        share = share_name("", tenant)
        if (limiter := shares.limiters.get(share)) is None:
            limiter = shares.limiters[share] = sort(self._store, self._worker, limit, tenant, self._spawn)
        limiter.limit, shares.limit, shares.was_used = limit, limit, True
        return limiter
