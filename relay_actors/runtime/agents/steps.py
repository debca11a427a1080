"""Steps: the part of an agent that touches the world. They run on the worker's loop; their outcomes are recorded."""

import asyncio
import contextvars
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from msgspec import Struct

from ...model.app.definitions import Retries
from ...model.app.signatures import Style, function_behind, return_type, style_of
from ...model.durations import backoff
from ...model.errors import InvalidOutput, InvalidPayload, LimitExceeded, StepFailed
from ...model.events.entries import Fields
from ...model.failures import Outcome, failure, summary
from ...model.instruments import installed
from ...model.limits import Limit
from ...model.payloads import Schema
from ...model.results import Wait
from ...model.settings import admit_name, write_payload
from ..capacity.limits import Gate, take_all
from ..execution import handlers
from ..execution.instruments import Watch
from ..worker.lease import LeaseLost
from .replay.journal import Journal
from .replay.operation import Operation, Step, running_step

log = logging.getLogger("relay_actors")

_shapes: WeakKeyDictionary[Any, tuple[Style, Schema[Any]]] = WeakKeyDictionary()


class StepPolicy(Struct, frozen=True):
    retries: Retries
    limits: tuple[Limit, ...] = ()
    id: str | None = None


class _Performance(Struct):
    """The task of an operation whose outcome comes from running `work` on this worker."""

    journal: Journal
    operation: Operation
    work: Callable[[handlers.Owner], Awaitable[Outcome]]
    context: contextvars.Context
    task: asyncio.Task[None] | None = None
    _interrupted: bool = False

    @property
    def interrupted(self) -> bool:
        return self._interrupted or self.journal.tenure.job.interrupted

    def begin(self) -> None:
        operation, tenure = self.operation, self.journal.tenure
        name = f"the {operation.kind} {operation.name!r} of {tenure.name!r}"
        self.task = tenure.site.store.loop.create_task(self._run(), name=name, context=self.context)
        operation.undo = self._interrupt

    def _interrupt(self) -> None:
        self._interrupted = True
        if self.task:
            self.task.cancel()
            self.task = None

    async def _run(self) -> None:
        try:
            outcome = await self.work(self)
        except LeaseLost:
            self.journal.tenure.site.lost.set()
            return
        except handlers.LOOP_ENDINGS:
            raise
        except BaseException as error:
            if self.interrupted:
                return
            outcome = failure("step_failed", error)
        phase = "completed" if "value" in outcome else "failed"
        self.journal.arrive(self.operation, self.operation.entry(phase, outcome))


def perform(
    journal: Journal, operation: Operation, work: Callable[[handlers.Owner], Awaitable[Outcome]]
) -> asyncio.Future[Fields]:
    operation.begin = _Performance(journal, operation, work, contextvars.copy_context()).begin
    return journal.issue(operation)


async def run_step(
    journal: Journal,
    policy: StepPolicy,
    progress: handlers.Progress,
    name: str,
    fn: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    site = journal.tenure.site
    if callable(name) or not callable(fn):
        raise TypeError(
            f"a step needs a name, a function and its arguments, as in ctx.step(name, fn, arg), got {name!r} and {fn!r}"
        )
    admit_name(site.settings, name, "a step's name")
    if outer := journal.current_step():
        raise RuntimeError(f"the step {name!r} is inside the step {outer.name!r}; call the function itself there")
    style, schema = _shape_of(fn)
    gates = site.gates.of(policy.limits) if policy.limits else ()
    operation = journal.operation("step", name, [args, kwargs] if kwargs else args, "step", id=policy.id)
    operation.wait = Wait("step", name)
    call = handlers.starter(partial(fn, *args, **kwargs), style, site.threads, progress)
    outcome = await perform(journal, operation, _Attempts(journal, operation, policy.retries, gates, call, schema).run)

    if "value" not in outcome:
        cause = "".join(f"{part}: " for part in (outcome.get("error_type"),) if part) + outcome["error"]
        details = {key: outcome.get(key) for key in ("code", "error_type", "traceback")}
        raise StepFailed(f"the step {name!r} failed: {cause}", **details)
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
    operation: Operation
    retries: Retries
    gates: tuple[Gate, ...]
    call: Callable[[], Awaitable[Any]]
    schema: Schema[Any]

    async def run(self, owner: handlers.Owner) -> Outcome:
        site = self.journal.tenure.site
        began, attempt = site.store.loop.time(), 1
        while True:
            step = Step(self.journal.lineage, self.operation.key, self.operation.name, self.journal, attempt)
            outcome: Outcome | None = None
            try:
                work = self._attempt(step, owner)
                # One that another may follow gets a task of its own, so that it leaves nothing to the next.
                outcome = await (handlers.Apart().run(work) if attempt <= self.retries.count else work)
            except handlers.Failed as failed:
                log.warning(
                    "The step %r of %r failed: %s", step.name, self.journal.tenure.name, summary(failed.outcome)
                )
                outcome = failed.outcome if attempt > self.retries.count else None
            finally:
                self._end(step, finished=outcome is not None)
            if outcome:
                outcome["seconds"] = f"{site.store.loop.time() - began:.3f}"
                return outcome
            await site.clock.sleep(backoff(self.retries.backoff, attempt))
            attempt += 1

    async def _attempt(self, step: Step, owner: handlers.Owner) -> Outcome:
        tenure = self.journal.tenure
        if self.gates:
            self.operation.wait = Wait("permit", step.name)
            tenure.stir()
            await take_all(self.gates, 1)
            self.operation.wait = Wait("step", step.name)
        try:
            if not tenure.job.seat.held:
                await tenure.job.seat.retake()
            running_step.set(step)
            if not installed:
                return self._outcome(await self._run_function(owner))
            with Watch(self.journal._work()) as watch:
                watch.ended(outcome := self._outcome(await self._run_function(owner)))
            return outcome
        finally:
            for gate in self.gates:
                gate.give(1)

    def _run_function(self, owner: handlers.Owner) -> Awaitable[Any]:
        clock = self.journal.tenure.site.clock
        return handlers.attempt(clock, owner, self.call, self.retries.timeout, "step_failed", "it")

    def _outcome(self, value: object) -> Outcome:
        settings = self.journal.tenure.site.settings
        try:
            return {"value": write_payload(settings, self.schema, value, "its value", InvalidOutput)}
        except (InvalidOutput, LimitExceeded) as error:
            return {"code": "step_failed", "error": str(error), "error_type": type(error).__name__}

    def _end(self, step: Step, finished: bool) -> None:
        step.ended = True
        inbox = self.journal.inbox
        if step.borrowed:  # Those that were still on their way to it go back in any case.
            inbox.give_back(step, lambda receive, _: receive.future.cancel())
        for operation in list(step.operations):
            operation.future.cancel()
            self.journal.abandon(operation)
        if step.borrowed and finished and self.operation in self.journal.pending:
            # Until its outcome is recorded, the function can still cancel it.
            self.operation.on_record = partial(inbox.consume_borrowed, step)
            self.operation.undo = partial(inbox.give_back, step)
        elif step.borrowed:
            inbox.give_back(step)
