"""Steps: the part of an agent that touches the world. They run on the worker's loop; their outcomes are recorded."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, nullcontext
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from msgspec import Struct

from ...client.scope import running_job
from ...model.annotations import function_behind
from ...model.app.definitions import Retries
from ...model.app.signatures import Style, return_type, style_of
from ...model.errors import InvalidOutput, InvalidPayload, LimitExceeded, StepFailed
from ...model.failures import Outcome, failure
from ...model.instruments import installed
from ...model.limits import Limit
from ...model.payloads import Schema
from ...model.results import Wait
from ...model.settings import Settings, admit_name, write_payload
from ...model.usage import Usage
from ...store.commands.base import LeaseLost
from ..capacity.limits import in_order, take_all, without_rates
from ..capacity.tokens import TokenReservation
from ..capacity.waits import Running
from ..execution import handlers
from ..execution.instruments import Instrumented
from ..execution.retries import with_retries
from ..ownership import Ownership
from .host import Host
from .meters import RequestMeter
from .raised import Raises, rebuild_raised, record_raised
from .replay.digests import step_arguments
from .replay.journal import Journal, shown_arguments
from .replay.operation import Operation, Step, running_step
from .spending import spending_of

_shapes: WeakKeyDictionary[Any, tuple[Style, Schema[Any]]] = WeakKeyDictionary()


class StepPolicy(Struct, frozen=True):
    retries: Retries
    limits: tuple[Limit, ...] = ()
    id: str | None = None
    raises: Raises = tuple
    reserve: Usage | RequestMeter | None = None
    background: bool = False


class _Task(Struct):
    """The task of an operation whose outcome comes from running `work` on this worker."""

    journal: Journal
    ownership: Ownership
    operation: Operation
    work: Callable[[handlers.Owner], Awaitable[Outcome]]
    context: contextvars.Context
    task: asyncio.Task[None] | None = None
    _interrupted: bool = False

    @property
    def interrupted(self) -> bool:
        return self._interrupted or self.ownership.job.interrupted

    def begin(self) -> None:
        operation, ownership = self.operation, self.ownership
        name = f"the {operation.kind} {operation.name!r} of {ownership.name!r}"
        self.task = ownership.worker.store.loop.create_task(self._run(), name=name, context=self.context)
        operation.undo = self._interrupt

    def _interrupt(self) -> None:
        self._interrupted = True
        if self.task and not self.task.done():
            self.task.cancel()
            self.ownership.unwinding.add(self.task)
            self.task.add_done_callback(self.ownership.unwinding.discard)
            self.task = None

    async def _run(self) -> None:
        try:
            outcome = await self.work(self)
        except LeaseLost:
            self.ownership.worker.lost.set()
            return
        except handlers.LOOP_ENDINGS:
            raise
        except BaseException as error:
            if self.interrupted:
                return
            outcome = failure("step_failed", error)
        phase = "completed" if "value" in outcome else "failed"
        self.journal.arrive(self.operation, self.operation.entry(phase, outcome))


def run_on_worker(
    journal: Journal, ownership: Ownership, operation: Operation, work: Callable[[handlers.Owner], Awaitable[Outcome]]
) -> None:
    """Have `work` give the operation's outcome, unless the log has one."""
    operation.begin = _Task(journal, ownership, operation, work, contextvars.copy_context()).begin


async def run_step(
    host: Host,
    policy: StepPolicy,
    progress: handlers.Progress,
    name: str,
    fn: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    journal, ownership = host.journal, host.ownership
    if callable(name) or not callable(fn):
        raise TypeError(
            f"a step needs a name, a function and its arguments, as in ctx.step(name, fn, arg), got {name!r} and {fn!r}"
        )
    admit_name(host.settings, name, "a step's name")
    if outer := journal.current_step():
        raise RuntimeError(f"the step {name!r} is inside the step {outer.name!r}; call the function itself there")
    style, schema = _shape_of(fn)
    if ownership and policy.limits:
        ownership.worker.limiters.declare_for_step(policy.limits)
    try:
        form, digests = step_arguments(args, kwargs)
    except InvalidPayload:  # With an id they need not be payloads, and then count as unchanged.
        form, digests = b"", ""
    operation = journal.operation("step", name, [args, kwargs] if kwargs else args, "step", id=policy.id, form=form)
    operation.wait, operation.role = Wait("step", name), "resident" if policy.background else "step"
    operation.digests = digests
    # They may be secrets, and whoever may see the agent can read its log.
    operation.arguments = operation.arguments or shown_arguments(form) if journal.records_arguments else ""
    if ownership:
        call = handlers.starter(partial(fn, *args, **kwargs), style, ownership.worker.threads, progress)
        attempts = _Attempts(journal, ownership, host.settings, operation, policy.retries, policy.limits, call, schema)
        attempts.raises, attempts.reserve = policy.raises, policy.reserve
        run_on_worker(journal, ownership, operation, attempts.run)
    outcome = await journal.issue(operation)

    if "value" not in outcome:
        cause = "".join(f"{part}: " for part in (outcome.get("error_type"),) if part) + outcome["error"]
        details = {key: outcome.get(key) for key in ("code", "error_type", "traceback")}
        failed = StepFailed(f"the step {name!r} failed: {cause}", **details)
        if (listed := rebuild_raised(outcome, policy.raises)) is None:
            raise failed
        raise listed from failed
    try:
        return schema.decode(outcome["value"])
    except InvalidPayload as error:
        journal.block(f"The log has a value for {operation} that no longer fits its return type: {error}.")
        await journal.stop()


def _shape_of(fn: Callable[..., Any]) -> tuple[Style, Schema[Any]]:
    function = function_behind(fn)
    try:
        return _shapes[function]
    except KeyError:
        shape = _shapes[function] = style_of(fn), Schema.of(return_type(fn))
        return shape
    except TypeError:  # A built-in cannot be weakly referenced.
        return style_of(fn), Schema.of(return_type(fn))


class _Attempts(Struct):
    journal: Journal
    ownership: Ownership
    settings: Settings
    operation: Operation
    retries: Retries
    limits: tuple[Limit, ...]
    call: Callable[[], Awaitable[Any]]
    schema: Schema[Any]
    raises: Raises = tuple
    reserve: Usage | RequestMeter | None = None

    async def run(self, owner: handlers.Owner) -> Outcome:
        worker = self.ownership.worker
        began = worker.store.loop.time()
        outcome = await with_retries(
            worker.clock, self.retries, partial(self._try_once, owner, contextvars.copy_context())
        )
        outcome["seconds"] = f"{worker.store.loop.time() - began:.3f}"
        return outcome

    async def _try_once(self, owner: handlers.Owner, untouched: contextvars.Context, attempt: int) -> Outcome:
        step = Step(self.journal.lineage, self.operation.key, self.operation.name, self.journal, attempt)
        step.background, step.limits, succeeded = self.operation.role == "resident", self.limits, False
        step.variant, finished = self.operation.digests if self.operation.redone else "", False
        try:
            work = self._run_with_permits(step, owner)
            # Where there are several, each gets a task of its own, so that it leaves nothing to the next.
            is_alone = attempt == 1 and not self.retries.count
            outcome = await (work if is_alone else untouched.run(handlers.TaskPerHandler().run, work))
            finished = succeeded = True
        except handlers.Failed as failed:
            outcome = failed.outcome | record_raised(failed.__cause__, self.raises, self.settings)
            if "raised" not in outcome:  # The agent expects those.
                failed.warn(f"The step {step.name!r} of {self.journal.name!r} failed", attempt)
            finished = self.retries.pause_after(outcome, attempt) is None
        finally:
            self._end(step, finished, succeeded)
        return outcome

    async def _run_with_permits(self, step: Step, owner: handlers.Owner) -> Outcome:
        is_limited = self.limits or (self.reserve is not None and self.ownership.limits)
        async with AsyncExitStack() if is_limited else nullcontext() as permits:
            if permits:
                await self.ownership.worker.limiters.loaded()
            if self.reserve is None:
                await self._get_ready(step, permits)
            else:
                await self._reserve(step, permits, self.reserve)
            running_step.set(step)
            if not installed:
                return self._outcome(await self._run_function(owner))
            with Instrumented(self.journal._work()) as watch:
                watch.ended(outcome := self._outcome(await self._run_function(owner)))
            return outcome

    async def _reserve(self, step: Step, permits: AsyncExitStack | None, reserve: Usage | RequestMeter) -> None:
        """The budget comes first, so that a tree which waits for its own keeps no permits from its neighbours."""
        spending = spending_of(self.journal, self.ownership, step)
        amount = reserve if isinstance(reserve, Usage) else reserve._begin(spending)
        while True:
            await spending.reserve_own(amount)
            with spending.starting():
                await self._get_ready(step, permits, amount.tokens)
            if await spending.regain_own(amount):
                return
            spending.tokens.close(succeeded=False)
            if permits:
                await permits.aclose()

    async def _get_ready(self, step: Step, permits: AsyncExitStack | None, tokens: int = 0) -> None:
        ownership = self.ownership
        worker, job = ownership.worker, ownership.job
        if permits and (self.limits or spending_of(self.journal, ownership, step).tokens.limiters):
            self.operation.wait = Wait("permit", step.name)
            ownership.wake()
            await self._take_permits(step, permits, tokens)
            await job.allocation.retake()
            self.operation.wait = Wait("step", step.name)
        if not job.allocation.held and not step.background:
            await job.allocation.retake()
        if worker.must_check(job.shard):
            await worker.check_before_start(job.shard)

    async def _take_permits(self, step: Step, permits: AsyncExitStack, tokens: int) -> None:
        """Under a limit that its kind has too, steps take turns at the agent's own permit, and cannot wait for it."""
        ownership, job = self.ownership, self.ownership.job
        limiters = ownership.worker.limiters.of_work(self.limits, self.journal.head.tenant or "")
        kinds = without_rates(job.allocation.limiters)
        others = tuple(limiter for limiter in limiters if limiter not in kinds)
        if others != limiters:
            await permits.enter_async_context(ownership.own_permit)
        spending = spending_of(self.journal, ownership, step)
        counting = spending.tokens.limiters
        if wanted := in_order(() if job.allocation.use_credit(others) else others, counting):
            # Another owner would count its attempts afresh, so after the first it waits here.
            self.operation.needs = wanted if step.attempt == 1 else ()
            self.operation.reserves_tokens = bool(counting)
            with ownership.worker.waits.for_permits(job, wanted):
                _, grants = await take_all(wanted, 1, tokens=tokens)
            self.operation.needs, spending.tokens = (), TokenReservation(counting, grants, tokens)
        for limiter in others:
            permits.callback(limiter.give, 1)
        running_job.set(Running(ownership.worker.waits, job, others))

    def _run_function(self, owner: handlers.Owner) -> Awaitable[Any]:
        clock = self.ownership.worker.clock
        return handlers.run(clock, owner, self.call, self.retries.timeout, "step_failed", "it")

    def _outcome(self, value: object) -> Outcome:
        try:
            return {"value": write_payload(self.settings, self.schema, value, "its value", InvalidOutput)}
        except (InvalidOutput, LimitExceeded) as error:
            return {"code": "step_failed", "error": str(error), "error_type": type(error).__name__, "final": "1"}

    def _end(self, step: Step, finished: bool, succeeded: bool) -> None:
        step.ended = True
        if step.spending:
            meter = self.reserve if isinstance(self.reserve, RequestMeter) else None
            step.spending.end(meter.usage if meter else Usage(), meter.model if meter else None, succeeded)
        inbox = self.journal.inbox
        if step.borrowed:  # Those that were still on their way to it go back in any case.
            inbox.give_back(step, [receive for receive in step.borrowed if receive.future.cancel()])
        for operation in list(step.operations):
            operation.future.cancel()
            self.journal.abandon(operation)
        if step.borrowed and finished and self.operation in self.journal.pending:
            # Until its outcome is recorded, the function can still cancel it.
            self.operation.on_record = partial(inbox.consume_borrowed, step)
            self.operation.undo = partial(inbox.give_back, step)
        elif step.borrowed:
            inbox.give_back(step)
