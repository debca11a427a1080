"""What one attempt at a step reserves, and what it then has counted."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from ...client.scope import Awaited, waiting_on
from ...model.results import Wait
from ...model.usage import Usage
from ..capacity.reservations import OutOfBudget, Reservation
from ..ownership import Ownership
from .replay.journal import Journal, Verdict
from .replay.operation import Step

# A step that has not started by then is waiting for a permit or a slot, whose holder may be waiting for the budget.
_KEPT_UNUSED = 1.0
# Usage goes with the step's outcome, so that the request which passes a budget is recorded. It waits this long for it.
_KEPT_UNCOUNTED = 0.25


class Spending:
    """`own` is the reservation of the step as a whole."""

    def __init__(self, journal: Journal, ownership: Ownership, step: Step) -> None:
        self._journal, self._ownership, self._step = journal, ownership, step
        self._loop = ownership.worker.store.loop
        self.own: Reservation | None = None
        self._used, self._frees = Usage(), list[str]()
        self._waits = 0

    async def reserve_own(self, amount: Usage, *, midway: bool) -> None:
        """Have `own`, unless it still does."""
        self.own = self.own or await self.reserve(amount, midway=midway)

    @contextmanager
    def starting(self) -> Iterator[None]:
        """If this takes long, it gives `own` back."""
        timer = self._loop.call_later(_KEPT_UNUSED, self._give_back)
        try:
            yield
        finally:
            timer.cancel()

    async def reserve(self, amount: Usage, *, midway: bool) -> Reservation:
        """A step that waits `midway` lends its slot. One that has not started leaves it."""
        self._charge()
        journal, worker = self._journal, self._ownership.worker
        within = enclosing(journal, self._step)
        reservation = Reservation(worker.reservations, journal.head.budgets(journal.name), amount, within)
        with ExitStack() as waits:
            await _take(journal, reservation, lambda name: waits.enter_context(self._waiting(name, midway)))
        return reservation

    def count(self, usage: Usage, reservation: Reservation | None) -> None:
        """A request inside the step has ended."""
        self._add(usage, reservation)
        if self._step.ended or self._waits:
            self._charge()
        else:
            self._loop.call_later(_KEPT_UNCOUNTED, self._charge)

    def end(self, usage: Usage) -> None:
        """The attempt has ended, and the step as a whole has used that much."""
        self._add(usage, self.own)
        self._charge()

    def _add(self, usage: Usage, reservation: Reservation | None) -> None:
        self._used += usage
        self._frees += reservation.hand_over() if reservation else ()

    def _charge(self) -> None:
        if self._frees or self._used != Usage():
            self._ownership.charge(self._journal.head, self._used, self._frees)
            self._used, self._frees = Usage(), []

    def _give_back(self) -> None:
        if self.own:
            self.own.give_back()
            self.own = None

    @contextmanager
    def _waiting(self, budget: str, midway: bool) -> Iterator[None]:
        self._waits += 1
        self._show(Wait("budget", budget), midway)
        try:
            with ExitStack() as lending:
                if midway:
                    lending.enter_context(waiting_on(Awaited(foreign=True), self._ownership.worker.store))
                yield
        finally:
            self._waits -= 1
            if not self._waits:
                self._show(Wait("step", self._step.name), midway=False)

    def _show(self, wait: Wait, midway: bool) -> None:
        if operation := self._journal.pending.get(self._step.key):
            operation.wait, operation.midway = wait, midway
            self._ownership.wake()


def spending_of(journal: Journal, ownership: Ownership, step: Step) -> Spending:
    spending: Spending = step.spending or Spending(journal, ownership, step)
    step.spending = spending
    return spending


def enclosing(journal: Journal, step: Step | None) -> list[str]:
    """The reservations that work here draws on: the step's, then those of the steps that its agent was spawned in."""
    own = [step.spending.own.id] if step and step.spending and step.spending.own else []
    return own + (journal.head.within.split("\n") if journal.head.within else [])


async def check_budgets(journal: Journal, ownership: Ownership) -> None:
    """End an agent that is under a budget which has been passed, before it does anything."""
    nothing = Reservation(ownership.worker.reservations, journal.head.budgets(journal.name), Usage())
    try:
        await nothing.take(lambda _: None)
    except OutOfBudget as refusal:
        _end(journal, refusal)


async def _take(journal: Journal, reservation: Reservation, on_wait: Callable[[str], None]) -> None:
    try:
        await reservation.take(on_wait)
    except OutOfBudget as refusal:
        _end(journal, refusal)
        await asyncio.Future()  # The end of the run cancels the step.


def _end(journal: Journal, refusal: OutOfBudget) -> None:
    journal.verdict = journal.verdict or Verdict("exited", {"cause": "budget", "error": str(refusal)})
    journal.wake()
