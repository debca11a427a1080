"""This worker's side of reservations against budgets. lua/lib/budgets.lua has the other.

A reservation is taken from the root's budget down. Whoever holds part of an inner budget so holds part of every outer
one, and waits for none of them, which is why no two can wait for each other.
"""

import asyncio
import contextvars
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import product
from weakref import WeakValueDictionary

from msgspec.structs import replace

from ...model.usage import Usage
from ...store.commands.budgets import Answer, Reserve, Reserved
from ...store.heads import stored_usage
from ...store.ids import new_id
from ...store.store import FOREVER, Store

# Nothing announces that a worker has died.
_LOOK_AGAIN = 1.0
# What a dead worker had committed may still be on its way up the tree, and frees its reservations as it is counted.
_RECLAIM_AFTER = 2.0
# A failover can lose the commit that freed a reservation, so each is given back once more, long after.
_FREE_AGAIN_AFTER = 60.0


class OutOfBudget(Exception):
    """A budget has nothing left. The message is the error for the agent that asked to end with."""


class Reservations:
    """Those who wait for one budget queue here in order, so Redis hears from only the first."""

    def __init__(self, store: Store, worker: str) -> None:
        self.store, self.worker = store, worker
        self.lines: WeakValueDictionary[tuple[Answer, str], asyncio.Lock] = WeakValueDictionary()


class Reservation:
    """One amount, held against each of `budgets`, which are as `Head.budgets` gives them."""

    def __init__(self, shared: Reservations, budgets: Sequence[str], amount: Usage, within: Sequence[str] = ()) -> None:
        self._shared, self._store, self._budgets = shared, shared.store, budgets
        self._amount, self._within = amount, within
        self.id = f"{shared.worker}\t{new_id()[:16]}"
        self._asked: list[str] = []

    async def take(self, on_wait: Callable[[str], None]) -> str | None:
        """`on_wait` gets the name of each agent whose budget it has to wait for. Raises `OutOfBudget`.

        Gives any budget that has paused its tree. That may last for days, so it then holds nothing of the others.
        """
        try:
            for budget in self._budgets:
                self._asked.append(budget)
                if (reserved := await self._take_from(budget, on_wait)).answer == "passed":
                    raise OutOfBudget(reserved.error)
                if reserved.answer == "paused":
                    self.give_back()
                    return budget
        except BaseException:
            self.give_back()
            raise
        return None

    async def wait_for_resume(self, budget: str) -> None:
        self._free_enclosing(self._budgets)
        await Reservation(self._shared, (), Usage())._wait_while("paused", budget)

    def give_back(self) -> None:
        """Nothing was used. This follows any request of `take` that is still on its way, on the same connection."""
        while self._asked:
            self._store.tell(self._command(self._asked.pop(), unused=True), FOREVER)

    def hand_over(self) -> list[str]:
        """What a charge is to free."""
        if not self._asked:
            return []
        self._store.loop.call_later(_FREE_AGAIN_AFTER, self.give_back, context=contextvars.Context())
        return [self.id]

    async def _take_from(self, budget: str, on_wait: Callable[[str], None]) -> Reserved:
        # One that draws on a step's reservation must not queue behind those who wait for that step.
        is_next = self._within or ("full", budget) not in self._shared.lines
        if is_next and (reserved := await self._store.submit(self._command(budget), FOREVER)).answer != "full":
            return reserved
        # The steps that wait for this one have lost their part of this budget, and must not keep that of inner ones.
        self._free_enclosing(self._budgets[len(self._asked) :])
        on_wait(budget.partition("\t")[0])
        return await self._wait_while("full", budget)

    def _free_enclosing(self, budgets: Sequence[str]) -> None:
        for budget, enclosing in product(budgets, self._within):
            self._store.tell(replace(self._command(budget, unused=True), id=enclosing), FOREVER)

    async def _wait_while(self, answer: Answer, budget: str) -> Reserved:
        async with self._shared.lines.setdefault((answer, budget), asyncio.Lock()):
            return await self._ask_while(answer, budget)

    async def _ask_while(self, answer: Answer, budget: str) -> Reserved:
        store, freed, lost_since = self._store, asyncio.Event(), dict[str, float]()
        with store.signals.hearing(Reserve.topic(budget.partition("\t")[0]), lambda _: freed.set()):
            while True:
                freed.clear()
                command = self._command(budget)
                command.reclaim = [each for each, at in lost_since.items() if store.loop.time() - at >= _RECLAIM_AFTER]
                if (reserved := await store.submit(command, FOREVER)).answer != answer:
                    return reserved
                lost_since = {worker: lost_since.get(worker, store.loop.time()) for worker in reserved.lost}
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LOOK_AGAIN):
                        await freed.wait()

    def _command(self, budget: str, unused: bool = False) -> Reserve:
        agent, _, account = budget.partition("\t")
        return Reserve(
            agent=agent,
            account=account,
            id=self.id,
            worker=self._shared.worker,
            tokens=self._amount.tokens,
            nano_usd=stored_usage(self._amount)["nano_usd"],
            within=self._within,
            unused=unused,
        )
