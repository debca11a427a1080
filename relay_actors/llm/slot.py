"""A call's place in the history: its attempts, its one execution and its one result."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec

from relay_actors import InvalidPayload, Issue, LimitExceeded, Schema
from relay_actors.llm.concurrency import Tasks
from relay_actors.llm.errors import InvalidCall, ToolError, TurnEnded
from relay_actors.llm.messages import ToolCall, ToolResult
from relay_actors.llm.parsing.annotate import annotate
from relay_actors.llm.prompts import fill
from relay_actors.llm.replies.entries import CallAttempt
from relay_actors.llm.replies.model import Model
from relay_actors.llm.tools.tool import Offer, Tool
from relay_actors.protocols.tool_names import legal_name
from relay_actors.user_code import message_of, must_propagate, ungrouped


@dataclass(frozen=True, slots=True)
class ToolRun:
    """The `run` that `Steps.call` is given. An agent's steps look inside, to have its `arguments` approved."""

    offer: Offer
    arguments: Any
    start: Callable[[Any], Awaitable[ToolResult]]

    def __call__(self) -> Awaitable[ToolResult]:
        return self.start(self.arguments)


class Slot:
    """One tool call, through its corrections to its result.

    `ask_again(slot, feedback)` gets the next attempt from the model.
    """

    def __init__(
        self,
        call: CallAttempt,
        call_id: str,
        *,
        model: Model,
        tasks: Tasks,
        output: Tool | None,
        ask_again: Callable[["Slot", str], Awaitable[CallAttempt]],
    ) -> None:
        self.id, self.call_id, self.call, self.attempt = call.id, call_id, call, 1
        self.execution: asyncio.Task[ToolResult] | None = None
        self.closed = False
        self._model, self._tasks, self._output, self._ask_again = model, tasks, output, ask_again
        self._result: ToolResult | None = None
        self._started = self._correcting = False

    @property
    def handled(self) -> bool:
        return self.execution is not None or self._result is not None

    @property
    def is_output(self) -> bool:
        return self.call.offer is not None and self.call.offer.tool is self._output

    @property
    def succeeded(self) -> bool:
        return self._result is not None and self._result.success

    def block(self) -> ToolCall:
        return ToolCall(self.call_id, legal_name(self.call.name), self.call.json, self.call.attached)

    def result(self) -> ToolResult:
        """What the model is to be told, as things stand."""
        prompts = self._model.settings.prompts
        if self._result:
            return self._result
        if self._started:
            return self._failure(prompts.interrupted)
        return self._failure(self._marked(self.call.issues) if self.call.issues else prompts.skipped)

    async def correct(self, call: CallAttempt, reason: str | None, objections: Sequence[Issue]) -> CallAttempt:
        await call.pieces.wait()
        self._check_open(call, "corrected")
        if call.dead_end:
            raise call.dead_end
        settings, issues = self._model.settings, [*call.issues, *objections]
        if not (issues or reason):
            raise ValueError(f"the call to {call.name} is valid: give feedback() a reason or issues")
        if self.attempt > settings.retries:
            problem = _summary(issues) or reason
            raise InvalidCall(f"{call.name}: still not valid after {settings.retries} retries: {problem}", issues)
        notes = [fill(settings.prompts.rejected, reason=reason)] if reason else []
        notes += [self._marked(issues)] if issues else []
        self._correcting = True
        try:
            self.call = await self._ask_again(self, "\n".join(notes))
        finally:
            self._correcting = False
        self.attempt += 1
        return self.call

    async def execute(self, call: CallAttempt) -> ToolResult:
        if self.execution is None or call is not self.call:
            self._check_open(call, "executed")
            self.execution = self._tasks.start(self._execute(call))
        return await self._tasks.result(self.execution)

    def reject(self, reason: str) -> None:
        self._check_open(self.call, "rejected")
        self._result = self._failure(reason)

    def _check_open(self, call: CallAttempt, action: str) -> None:
        if self._tasks.cancelled:
            raise TurnEnded(f"the call to {call.name} cannot be {action}: its turn has ended", "aborted")
        if self.closed or self.handled or self._correcting or call is not self.call:
            raise InvalidCall(f"the call to {call.name} cannot be {action}: it was already settled or replaced")

    async def _execute(self, call: CallAttempt) -> ToolResult:
        await call.pieces.wait()
        if call.issues or call.offer is None:
            self.execution = None  # It can still be corrected.
            raise InvalidCall(f"{call.name}: {_summary(call.issues)}", call.issues)
        if self.is_output:
            self._result = ToolResult(self.call_id, call.name, call.json)
        else:
            self._started = True
            run = ToolRun(call.offer, call.arguments, partial(self._run, call.offer.tool, call))
            self._result = await self._model.settings.steps.call(self.id, self.block(), run)
        return self._result

    async def _run(self, tool: Tool, call: CallAttempt, arguments: Any) -> ToolResult:
        async def progress(value: Any) -> None:
            await self._model.emit("tool.progress", self.id, name=tool.name, value=_as_json(value))

        await self._model.emit("tool.called", self.id, name=tool.name, arguments=call.json)
        try:
            result = ToolResult(self.call_id, tool.name, _as_json(await tool.run(arguments, progress)))
        except BaseException as error:
            if must_propagate(error) or _is_interruption(error):
                raise
            result = self._failure(_for_the_model(ungrouped(error)))
        await self._model.emit("tool.completed", self.id, name=tool.name, value=result.value, error=result.error)
        return result

    def _marked(self, issues: Sequence[Issue]) -> str:
        value = self.call.parsed.value if self.call.parsed else self.call.parser.snapshot()
        return fill(self._model.settings.prompts.feedback, annotated=annotate(value, issues))

    def _failure(self, error: str) -> ToolResult:
        return ToolResult(self.call_id, legal_name(self.call.name), error=error)


def _is_interruption(error: BaseException) -> bool:
    """A tool may also raise `CancelledError` of its own, by awaiting a task that it has cancelled."""
    task = asyncio.current_task()
    return isinstance(error, asyncio.CancelledError) and (task is None or task.cancelling() > 0)


def _for_the_model(error: BaseException) -> str:
    if isinstance(error, ToolError):
        return message_of(error) or "The tool failed."  # Anthropic refuses an empty error.
    return f"{type(error).__name__}: {message_of(error)}".removesuffix(": ")


def _as_json(value: Any) -> Any:
    try:
        return msgspec.json.decode(Schema.of(Any).encode(value))
    except (InvalidPayload, LimitExceeded) as error:
        raise ToolError(f"the tool ran, but what it gave cannot be sent as JSON: {error}") from error


def _summary(issues: Sequence[Issue]) -> str:
    return "; ".join(map(str, issues[:5]))
