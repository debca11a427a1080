"""One attempt at a call: `available_to`, input, policy, handler, output."""

import asyncio
import inspect
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

import msgspec

from ..model.app.definitions import ActionDefinition
from ..model.errors import ActionDenied, InvalidInput, InvalidOutput, LimitExceeded
from ..model.failures import Outcome, failure, is_retried, refusal, storable
from ..model.instruments import doing, installed
from ..model.settings import read_payload, write_payload
from ..store.archive.reading import resolve
from ..store.archive.references import REFERENCE
from ..store.commands.base import LeaseLost
from ..store.commands.calls import Report
from ..store.store import FOREVER
from .dispatch.cold_start import ColdStart
from .dispatch.job import Job
from .execution import handlers
from .execution.contexts import ActionContext
from .execution.instruments import Instrumented
from .worker.state import WorkerState


async def run_call(worker: WorkerState, definition: ActionDefinition, deps: Any, job: Job) -> None:
    entry = job.entry
    report = Report.on(definition.name, entry.id, entry.fields, worker.id)
    if worker.store.archive.id and report.input.startswith(REFERENCE):
        with ColdStart(worker, job) as start:
            report.input = await resolve(worker.store.archive, report.input, FOREVER)
        await start.take_slot_again()
    call, report.retention = report.call, definition.retention_ms
    if worker.cancelled.pop(call, None):
        raise LeaseLost  # The call has ended, so its entry is no longer this worker's.
    if call and "input" in entry.fields:
        ctx: ActionContext[Any] = ActionContext(worker, report, deps, partial(_report_progress, job, report))
        worker.calls[call] = job
        try:
            outcome = await attempt_call(worker, definition, ctx, report.input, job)
        finally:
            if worker.calls.get(call) is job:
                del worker.calls[call]
        if "code" in outcome:
            if (pause := definition.retries.pause_after(outcome, ctx.attempt)) is None:
                report.dead = is_dead_letter(definition, outcome, report)
                outcome.pop("final", None)
            else:
                report.retry_in, report.attempt = round(1000 * pause), str(ctx.attempt + 1)
    else:
        outcome = {"code": "invalid_input", "error": f"the mailbox entry {entry.id} is not a call"}
        report.dead = True
    report.outcome, report.offer = outcome, job.make_way()
    while True:
        try:
            return await job.shard.submit(report, FOREVER)
        except asyncio.CancelledError:
            # The handler may have left something behind that cancels its task. Its outcome stands.
            if job.interrupted:
                raise


async def _report_progress(job: Job, report: Report, text: str) -> None:
    try:
        await job.shard.submit(report.of_progress(text), FOREVER)
    except LeaseLost:
        job.interrupt()


def is_dead_letter(definition: ActionDefinition, outcome: Outcome, call: Report) -> bool:
    """A call that used up its retries, or whose input no client could have written."""
    if outcome.get("code") == "invalid_input":
        return _is_not_json(call.input)
    return is_retried(outcome) and definition.retries.count > 0


def _is_not_json(text: str) -> bool:
    try:
        msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return True
    return False


def attempt_call(
    worker: WorkerState, definition: ActionDefinition, ctx: ActionContext[Any], text: str, owner: handlers.Owner
) -> Coroutine[Any, Any, Outcome]:
    """It needs a task that runs no other handler."""
    return (_attempt_instrumented if installed else _attempt)(worker, definition, ctx, text, owner)


async def _attempt_instrumented(
    worker: WorkerState, definition: ActionDefinition, ctx: ActionContext[Any], text: str, owner: handlers.Owner
) -> Outcome:
    doing.set(ctx)
    with Instrumented(ctx._work()) as watch:
        watch.ended(outcome := await _attempt(worker, definition, ctx, text, owner))
    return outcome


async def _attempt(
    worker: WorkerState, definition: ActionDefinition, ctx: ActionContext[Any], text: str, owner: handlers.Owner
) -> Outcome:
    name, handler, timeout = definition.name, definition.handler, definition.retries.timeout
    doing.set(ctx)
    if definition.audience and not definition.audience.admits(ctx.caller, ctx._call.named_by):
        return _denial(name, f"it is not available to {ctx.caller.name!r}")
    try:
        if ctx._call.raw:
            input = handler.read_raw(definition.input, text, name)
        else:
            input = read_payload(definition.input, text, name, InvalidInput)
        if definition.input._codec.has_factories and (whole := definition.input._with_defaults(text, input)):
            ctx._call.input = whole  # Later attempts read this, so they get the same defaults.
        if definition.policy:
            ask = partial(_ask, definition.policy, ctx, input)
            verdict = await handlers.run(worker.clock, owner, ask, timeout, "action_failed", "the policy")
            if verdict is not True:
                return _denial(name, verdict if isinstance(verdict, str) and verdict else "its policy refused")
        fn = partial(handler.fn, ctx, input) if handler.takes_input else partial(handler.fn, ctx)
        start = handlers.starter(fn, handler.style, worker.threads, ctx.progress)
        output = await handlers.run(worker.clock, owner, start, timeout, "action_failed", "the handler")
        return {"value": write_payload(worker.settings, definition.output, output, name, InvalidOutput)}
    except handlers.Failed as failed:
        failed.warn(f"The action {name!r} failed in call {ctx._call.call}", ctx.attempt)
        return failed.outcome
    except (InvalidInput, InvalidOutput, LimitExceeded) as error:
        return refusal(error)
    except Exception as error:  # A validator or a serializer of the user's own broke.
        return failure("action_failed", error)


async def _ask(policy: Callable[..., Any], ctx: ActionContext[Any], input: Any) -> object:
    try:
        verdict = policy(ctx, input)
        return await verdict if inspect.isawaitable(verdict) else verdict
    except ActionDenied as denied:
        return str(denied)


def _denial(action: str, reason: str) -> Outcome:
    return {"code": "action_denied", "error": storable(f"{action}: denied: {reason}"), "reason": storable(reason)}
