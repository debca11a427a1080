"""One attempt at a call: `available_to`, input, policy, handler, output."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from ..model.app.definitions import ActionDefinition
from ..model.durations import backoff
from ..model.errors import ActionDenied, InvalidInput, InvalidOutput, LimitExceeded, TryAgain
from ..model.events.entries import Fields
from ..model.failures import Outcome, failure, refusal, storable, summary
from ..model.instruments import doing, installed
from ..model.settings import read_payload, write_payload
from ..store.commands.base import OK
from ..store.commands.calls import Report
from ..store.store import FOREVER
from .execution import handlers
from .execution.contexts import ActionContext
from .execution.instruments import Watch
from .worker.lease import LeaseLost, owned
from .worker.state import Job, Site

log = logging.getLogger("relay_actors")

RETRIED = ("action_failed", "timeout")


async def run_call(site: Site, definition: ActionDefinition, deps: Any, job: Job) -> None:
    call = job.fields
    report = report_on(site, definition.name, call, job.entry)
    report.retention = definition.retention_ms

    async def progress(text: str) -> None:
        if (await job.shard.submit(replace(report, progress=text, outcome=None), FOREVER))[0] == "lease_lost":
            job.interrupt()

    if site.was_cancelled(report.call):
        raise LeaseLost  # The call has ended, so its entry is no longer this worker's.
    if "call" in call and "input" in call:
        ctx: ActionContext[Any] = ActionContext(site, definition.name, call, deps, progress)
        site.calls[ctx.id] = job
        try:
            outcome = await attempt_call(site, definition, ctx, call["input"], job)
        finally:
            if site.calls.get(ctx.id) is job:
                del site.calls[ctx.id]
        if "code" in outcome:
            _plan_after_failure(report, definition, ctx, outcome, call)
    else:
        outcome, report.dead = {"code": "invalid_input", "error": f"the mailbox entry {job.entry} is not a call"}, True
    report.outcome = outcome
    while True:
        try:
            if (reply := await job.shard.submit(report, FOREVER)) is not OK:
                owned(reply)
            return
        except asyncio.CancelledError:
            # The handler may have left something behind that cancels its task. Its outcome stands.
            if job.interrupted:
                raise


def report_on(site: Site, action: str, call: Fields, entry: str) -> Report:
    return Report(
        call=call.get("call", ""),
        action=action,
        entry=entry,
        worker=site.worker,
        input=call.get("input", "null"),
        caller=call.get("caller", ""),
        caller_type=call.get("caller_type"),
        caller_kind=call.get("caller_kind"),
        headers=call.get("headers"),
    )


def _plan_after_failure(
    report: Report, definition: ActionDefinition, ctx: ActionContext[Any], outcome: Outcome, call: Fields
) -> None:
    if (pause := pause_before_retry(definition, outcome, ctx.attempt)) is not None:
        report.retry_in = round(1000 * pause)
        report.attempt, report.chain = str(ctx.attempt + 1), call.get("chain")
    else:
        report.dead = is_dead_letter(definition, outcome, call)


def pause_before_retry(definition: ActionDefinition, outcome: Outcome, attempt: int) -> float | None:
    """None if this attempt is the last."""
    if "again_after" in outcome:
        return float(outcome["again_after"])
    if outcome.get("code") in RETRIED and attempt <= definition.retries.count:
        return backoff(definition.retries.backoff, attempt)
    return None


def is_dead_letter(definition: ActionDefinition, outcome: Outcome, call: Fields) -> bool:
    """A call that used up its retries, or whose input no client could have written."""
    if outcome.get("code") == "invalid_input":
        return _is_not_json(call["input"])
    return outcome.get("code") in RETRIED and definition.retries.count > 0


def _is_not_json(text: str) -> bool:
    try:
        msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return True
    return False


def attempt_call(
    site: Site, definition: ActionDefinition, ctx: ActionContext[Any], text: str, owner: handlers.Owner
) -> Coroutine[Any, Any, Outcome]:
    """It needs a task that runs no other handler."""
    return (_attempt_watched if installed else _attempt)(site, definition, ctx, text, owner)


async def _attempt_watched(
    site: Site, definition: ActionDefinition, ctx: ActionContext[Any], text: str, owner: handlers.Owner
) -> Outcome:
    doing.set(ctx)
    with Watch(ctx._work()) as watch:
        watch.ended(outcome := await _attempt(site, definition, ctx, text, owner))
    return outcome


async def _attempt(
    site: Site, definition: ActionDefinition, ctx: ActionContext[Any], text: str, owner: handlers.Owner
) -> Outcome:
    name, handler, timeout = definition.name, definition.handler, definition.retries.timeout
    doing.set(ctx)
    if definition.audience and not definition.audience.admits(ctx.caller):
        return _denial(name, f"it is not available to {ctx.caller.name!r}")
    try:
        input = read_payload(definition.input, text, name, InvalidInput)
        if definition.policy:
            ask = partial(_ask, definition.policy, ctx, input)
            verdict = await handlers.attempt(site.clock, owner, ask, timeout, "action_failed", "the policy")
            if verdict is not True:
                return _denial(name, verdict if isinstance(verdict, str) and verdict else "its policy refused")
        fn = partial(handler.fn, ctx, input) if handler.takes_input else partial(handler.fn, ctx)
        start = handlers.starter(fn, handler.style, site.threads, ctx.progress)
        output = await handlers.attempt(site.clock, owner, start, timeout, "action_failed", "the handler")
        return {"value": write_payload(site.settings, definition.output, output, name, InvalidOutput)}
    except handlers.Failed as failed:
        if isinstance(failed.__cause__, TryAgain):
            return failed.outcome | {"again_after": str(failed.__cause__.after)}
        log.warning(
            "The action %r failed in call %s, attempt %d: %s", name, ctx.id, ctx.attempt, summary(failed.outcome)
        )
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
