"""Waiting for a call, an agent or a reply, and reporting how it ended."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import click

from relay_actors import (
    ActionDenied,
    ActionFailed,
    ActionNotFound,
    AgentExited,
    AgentHandle,
    Exited,
    Idle,
    InvalidPayload,
    Invocation,
    Ready,
    Relay,
    Result,
    TimedOut,
)

from ..diagnosis.agents import explain
from ..diagnosis.stalls import Diagnose, watch_for_stalls
from ..display.events import fault, own_frames
from ..display.lines import block, paint
from ..display.output import Output
from ..display.wording import command_line, payload, span
from .arguments import duration
from .exits import TIMED_OUT, WORK_FAILED

timeout_option = click.option("--timeout", type=duration, help="Give up waiting, with exit code 4. The work goes on.")


async def await_call(out: Output, call: Invocation[Any], timeout: float | None, diagnose: Diagnose) -> int:
    goes_on = f"The call goes on: {command_line('wait --call', call.id)}"
    record = {"invocation_id": call.id}
    try:
        with _waiting(out, goes_on, diagnose):
            output = await call.result(timeout)
    except TimeoutError:
        return _timed_out(out, record, f"No outcome after {span(timeout or 0)}. {goes_on}")
    except (ActionFailed, ActionDenied, ActionNotFound, InvalidPayload) as error:
        details = {name: getattr(error, name, None) for name in ("error_type", "traceback")}
        out.show(record | {"ok": False, "code": error.code, "error": str(error)} | details)
        return _failed(out, f"{error.code}: {error}", details["traceback"])
    out.show(record | {"ok": True, "output": output}, payload(output, None))
    return 0


async def await_agent(relay: Relay, out: Output, agent: AgentHandle[Any], what: str, timeout: float | None) -> int:
    waits: dict[str, Callable[[], Awaitable[Result[Any] | Exited | Idle | Ready | TimedOut]]] = {
        "result": lambda: agent.wait_for_result(timeout, final=True),
        "exit": lambda: agent.wait_for_exit(timeout),
        "idle": lambda: agent.wait_for_idle(timeout),
        "ready": lambda: agent.wait_for_ready(timeout),
    }
    goes_on = f"{agent.name} goes on: {command_line('why', agent.name)}"
    with _waiting(out, goes_on, lambda: explain(relay, agent.name)):
        outcome = await waits[what]()
    completed = isinstance(outcome, Exited) and outcome.cause == "completed"
    ok = completed or not isinstance(outcome, Exited | TimedOut)
    lines = [payload(outcome.data, None)] if isinstance(outcome, Result) else []
    out.show({"agent": agent.name, "ok": ok} | asdict(outcome), *lines)
    match outcome:
        case TimedOut():
            out.remark(f"Still waiting after {span(timeout or 0)}. {goes_on}")
            return TIMED_OUT
        case Exited() if not completed:
            why = fault(outcome.cause, fault(outcome.error_type, outcome.error))
            return _failed(out, f"{agent.name} exited: {why}", outcome.traceback)
        case Exited():
            out.remark(f"{agent.name} completed{' with no result' if what == 'result' else ''}.")
        case Idle() | Ready():
            out.remark(f"{agent.name} is {outcome.reason}.")
    return 0


async def await_reply(relay: Relay, out: Output, to: str, data: object, timeout: float | None) -> int:
    agent, goes_on = await relay.attach(to), f"{to} goes on: {command_line('why', to)}"
    try:
        with _waiting(out, goes_on, lambda: explain(relay, to)):
            reply = await agent.request(data, timeout)
    except TimeoutError:
        return _timed_out(out, {"to": to}, f"It was sent, but has no reply after {span(timeout or 0)}. {goes_on}")
    except AgentExited as error:
        out.show({"to": to, "ok": False, "code": error.code, "error": str(error)})
        return _failed(out, str(error), None)
    out.show({"to": to, "ok": True, "reply": reply}, payload(reply, None))
    return 0


def _timed_out(out: Output, record: dict[str, str], message: str) -> int:
    out.show(record | {"ok": False, "reason": "timeout"})
    out.remark(message)
    return TIMED_OUT


def _failed(out: Output, message: str, traceback: str | None) -> int:
    if not out.json:
        for each in block(own_frames(traceback or ""), 2, "faint"):
            out.remark(each)
        out.remark(paint(message, "bad"))
    return WORK_FAILED


@contextmanager
def _waiting(out: Output, goes_on: str, diagnose: Diagnose) -> Iterator[None]:
    """Says why a wait is long, where only a person can end it, and that Ctrl-C ends only the wait."""
    watching = asyncio.create_task(watch_for_stalls(diagnose, lambda text: out.remark(paint(text, "warn"))))
    try:
        yield
    except asyncio.CancelledError:
        out.remark(goes_on)
        raise
    finally:
        watching.cancel()
