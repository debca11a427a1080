"""What one attempt at a step reserves, and what it then has counted."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from ...client.scope import Awaited, waiting_on
from ...model.limits import Limit
from ...model.results import Wait
from ...model.usage import Usage
from ..capacity.limits import take_all
from ..capacity.reservations import OutOfBudget, Reservation
from ..capacity.tokens import TokenLimiter, TokenReservation
from ..ownership import Ownership
from .replay.journal import Journal, Verdict
from .replay.operation import Step

# A step that has not started by then is waiting for a permit or a slot, whose holder may be waiting for the budget.
_KEPT_UNUSED = 1.0
# Usage goes with the step's outcome, so that the request which passes a budget is recorded. It waits this long for it.
_KEPT_UNCOUNTED = 0.25


class Spending:
    """`own` is the reservation of the step as a whole in budgets, and `tokens` that in limits."""

    def __init__(self, journal: Journal, ownership: Ownership, step: Step) -> None:
        self._journal, self._ownership, self._step = journal, ownership, step
        self._loop = ownership.worker.store.loop
        self.own: Reservation | None = None
        self.tokens = TokenReservation(token_limiters(journal, ownership, step.limits))
        self._uncounted: list[tuple[Usage, Sequence[str], str | None]] = []
        self._waits = 0

    async def reserve_own(self, amount: Usage) -> None:
        self.own = await self.reserve(amount, midway=False)

    async def regain_own(self, amount: Usage) -> bool:
        """Have `own`, unless it still does. False if a budget has paused its tree."""
        if self.own is None:
            reservation = self._reservation(amount)
            if await self._take(reservation, midway=True):
                return False
            self.own = reservation
        return True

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
        reservation = self._reservation(amount)
        while paused := await self._take(reservation, midway):
            with self._waiting(Wait("larger_budget" if midway else "budget", paused.partition("\t")[0]), midway):
                await reservation.wait_for_resume(paused)
            if midway:  # Before it reserves, since those that have the permits may be waiting for this budget.
                await self._ownership.job.allocation.retake()
        return reservation

    async def reserve_tokens(self, tokens: int) -> TokenReservation:
        """For a request inside the step. The step gives up its own, or the request could be waiting for that."""
        self.tokens.close(succeeded=False)
        if not (limiters := self.tokens.limiters):
            return self.tokens
        with self._waiting(Wait("permit", self._step.name), midway=True, needs=limiters):
            _, grants = await take_all(limiters, 1, tokens=tokens)
        return TokenReservation(limiters, grants, tokens)

    def count(self, usage: Usage, reservation: Reservation | None, model: str) -> None:
        """A request inside the step has ended."""
        self._add(usage, reservation, model)
        if self._step.ended or self._waits:
            self._charge()
        else:
            self._loop.call_later(_KEPT_UNCOUNTED, self._charge)

    def end(self, usage: Usage, model: str | None, succeeded: bool) -> None:
        """The attempt has ended, and the step as a whole has used that much."""
        self.tokens.use(usage.tokens)
        self.tokens.close(succeeded)
        self._add(usage, self.own, model)
        self._charge()

    def _reservation(self, amount: Usage) -> Reservation:
        journal, shared = self._journal, self._ownership.worker.reservations
        return Reservation(shared, journal.head.budgets(journal.name), amount, enclosing(journal, self._step))

    async def _take(self, reservation: Reservation, midway: bool) -> str | None:
        self._charge()
        try:
            with ExitStack() as waits:
                return await reservation.take(
                    lambda name: waits.enter_context(self._waiting(Wait("budget", name), midway))
                )
        except OutOfBudget as refusal:
            _end(self._journal, refusal)
            return await asyncio.Future[str]()  # The end of the run cancels the step.

    def _add(self, usage: Usage, reservation: Reservation | None, model: str | None) -> None:
        if (frees := list(reservation.hand_over()) if reservation else []) or usage != Usage():
            self._uncounted.append((usage, frees, model))

    def _charge(self) -> None:
        while self._uncounted:
            self._ownership.charge(self._journal.head, *self._uncounted.pop(0))

    def _give_back(self) -> None:
        if self.own:
            self.own.give_back()
            self.own = None

    @contextmanager
    def _waiting(self, wait: Wait, midway: bool, needs: tuple[TokenLimiter, ...] = ()) -> Iterator[None]:
        self._waits += 1
        self._show(wait, midway, needs)
        try:
            with ExitStack() as lending:
                if midway:
                    lending.enter_context(waiting_on(Awaited(foreign=True), self._ownership.worker.store))
                yield
        finally:
            self._waits -= 1
            if not self._waits:
                self._show(Wait("step", self._step.name), midway=False)

    def _show(self, wait: Wait, midway: bool, needs: tuple[TokenLimiter, ...] = ()) -> None:
        if operation := self._journal.pending.get(self._step.key):
            operation.wait, operation.midway = wait, midway
            operation.needs, operation.reserves_tokens = needs, bool(needs)
            self._ownership.wake()


def spending_of(journal: Journal, ownership: Ownership, step: Step) -> Spending:
    spending: Spending = step.spending or Spending(journal, ownership, step)
    step.spending = spending
    return spending


def token_limiters(journal: Journal, ownership: Ownership, limits: Sequence[Limit] = ()) -> tuple[TokenLimiter, ...]:
    """Those of a step's `limits` and of its agent's kind."""
    return ownership.worker.limiters.of_tokens((*limits, *ownership.limits), journal.head.tenant or "")


def enclosing(journal: Journal, step: Step | None) -> list[str]:
    """The reservations that work here draws on: the step's, then those of the steps that its agent was spawned in."""
    own = [step.spending.own.id] if step and step.spending and step.spending.own else []
    return own + (journal.head.within.split("\n") if journal.head.within else [])


async def check_budgets(journal: Journal, ownership: Ownership) -> bool:
    """End an agent that is under a budget which has been passed, before it does anything. False if it is to pause."""
    nothing = Reservation(ownership.worker.reservations, journal.head.budgets(journal.name), Usage())
    try:
        return not await nothing.take(lambda _: None) or bool(journal.head.cancel)
    except OutOfBudget as refusal:
        _end(journal, refusal)
        return True


def _end(journal: Journal, refusal: OutOfBudget) -> None:
    journal.verdict = journal.verdict or Verdict("exited", {"cause": "budget", "error": str(refusal)})
    journal.wake()
