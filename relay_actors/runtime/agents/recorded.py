"""Effects on other agents and calls, and the handles that an agent holds: every method goes through its log."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from ...client.control import until_quiet
from ...client.handles.agent import REQUEST_MARK
from ...client.handles.invocation import DirectCall
from ...client.handles.ports import DirectAgent
from ...client.requests import add_headers
from ...model.errors import InvalidPayload, LimitExceeded, NotFound, Unavailable
from ...model.events.entries import Entry, Fields
from ...model.failures import Outcome, error_from, refusal
from ...model.instruments import installed
from ...model.results import Wait
from ...model.settings import JSON
from ...store.commands.agents import Release, StopTurn, Unwatch, Watch
from ...store.commands.base import Effect
from ...store.commands.calls import AcknowledgeFailure, Cancel, Invoke
from ...store.commands.control import CancelAgent, Control, Pause
from ...store.commands.messaging import Send
from ...store.heads import Head, Identity
from ...store.ids import derived_id
from ...store.logs import follow_log, read_archived_milestone, read_head, read_page
from .host import Host
from .replay.journal import Journal
from .replay.operation import TIMED_OUT, Operation
from .steps import run_on_worker

R = TypeVar("R")


def issue_effect(
    journal: Journal, operation: Operation, effect: Effect[Any], at_exit: Effect[Any] | None = None
) -> asyncio.Future[Fields]:
    """The effect is committed together with the record that it began, so it happens once."""
    # Instruments hear of it only if it begins, which a replayed one does not, but in the context that made it.
    context = copy_context() if installed else None

    def begin() -> None:
        if context is not None:
            context.run(add_headers, effect)
        effect.nested = "1" if operation.step else None
        journal.log_start(operation)
        journal.draft.emit(effect)
        if operation.dependant:
            journal.draft.attach(operation.dependant)
        if at_exit:
            journal.draft.undo_at_exit(operation.key, at_exit)

    if operation.derive:
        operation.derive()
    operation.begin = begin
    return journal.issue(operation)


def value_of(outcome: Outcome) -> str:
    """Its JSON. Raises the error of one that has none."""
    if "value" not in outcome:
        raise error_from(outcome)
    return outcome["value"]


async def fitted(journal: Journal, outcome: Fields, decode: Callable[[], R]) -> R:
    """A value that a fork was given, and that does not fit, blocks it."""
    try:
        return decode()
    except InvalidPayload as error:
        if "given" not in outcome:
            raise
        journal.block(f"The outcome that this fork was given does not fit: {error}.")
        await journal.stop()


async def run_effect(journal: Journal, effect: Effect[R], name: str, arguments: object) -> R:
    """Commit an effect, and wait for the result that a client would have had."""
    operation = journal.operation(effect.tag, name, arguments, "receipt")
    if isinstance(effect, Send | Control | Release | StopTurn):
        effect.spares = journal.head.forked_from

    def derive() -> None:
        effect.reply_to = journal.address(operation)
        if isinstance(effect, Send) and effect.digest is None:
            mark = REQUEST_MARK if effect.message_id.endswith(REQUEST_MARK) else ""
            effect.message_id, effect.remember = derived_id(journal.lineage, operation.key) + mark, None

    operation.derive = derive
    if isinstance(effect, Send):
        operation.subject = lambda: {"message_id": effect.message_id}
    outcome = await issue_effect(journal, operation, effect)
    if isinstance(effect, Send):  # One that a fork has kept has the id that it had.
        effect.message_id = outcome.get("message_id", effect.message_id)
    return effect.recorded_result(value_of(outcome))


def _milliseconds(timeout: float | None) -> int | None:
    return None if timeout is None else round(timeout * 1000)


class RecordedCall:
    """`filed` gets the call's outcome whether or not the agent waits for it. A step waits directly."""

    def __init__(self, host: Host, command: Invoke, filed: Operation) -> None:
        self._host, self._journal, self._command, self._filed = host, host.journal, command, filed
        self._waiting = 0

    async def outcome(self, timeout: float | None) -> Outcome:
        journal, filed = self._journal, self._filed
        if journal.current_step():
            return await DirectCall(self._host.store, self._command.call, started_here=True).outcome(timeout)
        if not filed.future.done():
            timer = None
            if timeout is not None:
                operation = journal.operation("timeout", filed.name, filed.key, "rest")
                operation.timeout_ms, operation.begin = _milliseconds(timeout), lambda: journal.log_start(operation)
                timer = journal.issue(operation)
            self._waiting += 1
            journal.pending.set_role(filed, "work")
            try:
                await asyncio.wait([filed.future, *([timer] if timer else [])], return_when=asyncio.FIRST_COMPLETED)
            finally:
                self._waiting -= 1
                if not self._waiting:
                    journal.pending.set_role(filed, "filed")
                if timer:
                    timer.cancel()
        if not filed.future.done():
            raise TimeoutError(f"the call {self._command.call} did not end within {timeout:g} s; it goes on")
        if "value" not in (outcome := filed.future.result()) and not journal.replaying:
            journal.draft.emit(AcknowledgeFailure(call=self._command.call))
        return outcome

    async def cancel(self) -> bool:
        call = self._command
        cancel = Cancel(call=call.call, action=call.action, actor=call.actor, kind=call.kind)
        try:
            return await run_effect(self._journal, cancel, call.action, self._filed.key)
        except NotFound:
            return False  # It ended so long ago that its record has expired.


class RecordedAgent:
    """`ending` gets a child's results and exit when it exits, so they outlive its log. A step waits directly."""

    def __init__(self, host: Host, who: Identity, ending: Operation | None) -> None:
        self._host, self._journal, self._who, self._ending = host, host.journal, who, ending

    @property
    def _direct(self) -> DirectAgent:
        return DirectAgent(
            self._host.store, self._who, created=self._who.parent == self._journal.name and not self._ending
        )

    async def milestone(self, what: str, timeout: float | None, after: str | None = None) -> Fields | None:
        journal, who = self._journal, self._who
        if journal.current_step():
            return await self._direct.milestone(what, timeout)
        if known := self._from_ending(what):
            return known
        operation = journal.operation("wait", who.name, what, "work")
        operation.wait, operation.timeout_ms = Wait("agent", who.name), _milliseconds(timeout)
        watch = Watch(agent=who.name, generation=who.generation, what=what, after=after)
        unwatch = Unwatch(agent=who.name, what=what, waiter="")
        may_outlive = who.parent != journal.name

        def undo() -> None:
            journal.draft.emit(unwatch)
            if may_outlive:
                journal.draft.undo_at_exit(operation.key, None)

        def derive() -> None:
            watch.waiter = unwatch.waiter = journal.address(operation)

        operation.undo, operation.derive = undo, derive
        outcome = await issue_effect(journal, operation, watch, at_exit=unwatch if may_outlive else None)
        if outcome.get("code") == TIMED_OUT:
            return None
        if outcome.get("code") == "archived" and not self._from_ending(what):
            read = partial(self._read_archived_milestone, what)
            outcome = {"value": await recorded_read(self._host, "read", who.name, what, read)}
        return self._from_ending(what) or msgspec.json.decode(value_of(outcome), type=Fields)

    async def pages(self, after: str | None, follow: bool, children: bool) -> AsyncIterator[list[Entry]]:
        if self._journal.current_step():
            async for page in self._direct.pages(after, follow, children):
                yield page
            return
        read = self._read_tree if children else self._read_log
        after = after if children else after and after.partition("@")[0]
        while True:
            text = await recorded_read(
                self._host, "read", self._who.name, [after, children], partial(read, after, follow)
            )
            entries, status = msgspec.json.decode(text)
            if entries:
                after = entries[-1][3]
                yield [Entry(*entry) for entry in entries]
            if status == "end" or (status == "wait" and not follow):
                return
            if status == "wait":
                await self.milestone("log", None, after)

    async def head(self) -> Head:
        return await recorded_head(self._host, "status", self._who.name)

    async def send(self, command: Send) -> None:
        self._host.scope.in_order(command)
        await run_effect(self._journal, command, self._who.name, [self._who.name, JSON.decode(command.data)])

    async def release(self, command: Release) -> bool:
        return (await run_effect(self._journal, command, self._who.name, self._who.name)).was_alive

    async def pause(self, command: Pause, timeout: float | None) -> bool:
        host, who = self._host, self._who
        await run_effect(self._journal, command, who.name, who.name)

        def wait() -> Awaitable[bool]:
            return until_quiet(host.store, who.name, who.generation, timeout)

        if self._journal.current_step():
            return await wait()
        return await recorded_read(host, "quiet", who.name, [], wait) == "true"

    async def cancel(self, command: CancelAgent) -> bool:
        return await run_effect(self._journal, command, self._who.name, self._who.name)

    async def stop_turn(self, command: StopTurn) -> bool:
        return await run_effect(self._journal, command, self._who.name, self._who.name)

    def _from_ending(self, what: str) -> Fields | None:
        if not self._ending or not self._ending.future.done() or what.startswith(("reply:", "log")):
            return None
        ending: dict[str, Fields] = msgspec.json.decode(value_of(self._ending.future.result()))
        return ending.get(what) or (ending.get("final") if what == "result" else None) or ending["exit"]

    async def _read_archived_milestone(self, what: str) -> Fields:
        return await read_archived_milestone(self._host.store, self._who, what)

    async def _read_log(self, after: str | None, follow: bool) -> Any:
        entries, status = await read_page(self._host.store, self._who, after)
        return _stored(entries), status

    async def _read_tree(self, after: str | None, follow: bool) -> Any:
        async with aclosing(follow_log(self._host.store, self._who, after, follow, children=True)) as pages:
            page = await anext(pages, None)
        return (_stored(page), "more") if page else ([], "end")


async def recorded_head(host: Host, kind: str, name: str) -> Head:
    async def read() -> Head:
        return replace(await read_head(host.store, name), headers=None)  # They can be large, and no handle shows them.

    if host.journal.current_step():
        return await read()
    return msgspec.json.decode(await recorded_read(host, kind, name, [], read), type=Head)


async def recorded_read(host: Host, kind: str, name: str, arguments: object, read: Callable[[], Awaitable[Any]]) -> str:
    """Read from Redis once, and record the answer as JSON, or that there was none."""

    async def work(_owner: object) -> Outcome:
        while True:
            try:
                return {"value": msgspec.json.encode(await read()).decode()}
            except (NotFound, LimitExceeded) as error:
                return refusal(error)
            except Unavailable:
                await asyncio.sleep(1)

    operation = host.journal.operation(kind, name, arguments, "step")
    if host.ownership:
        run_on_worker(host.journal, host.ownership, operation, work)
    return value_of(await host.journal.issue(operation))


def _stored(entries: list[Entry]) -> list[Any]:
    """Logs hold them in this order."""
    return [(entry.position, entry.fields, entry.id, entry.cursor) for entry in entries]
