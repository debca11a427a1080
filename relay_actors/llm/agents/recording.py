"""A conversation's requests and calls, as steps of an agent.

An end event is written only after its step is recorded, so what the log shows as completed never runs again.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from itertools import takewhile
from typing import Any

from relay_actors import (
    AgentContext,
    InvalidPayload,
    Limit,
    LimitExceeded,
    StepFailed,
    TryAgain,
    UnknownCost,
    current_work,
)
from relay_actors.llm.adapters.protocol import Request
from relay_actors.llm.agents.costs import Costs
from relay_actors.llm.agents.delegates import Origin, origin
from relay_actors.llm.agents.forwarding import streaming
from relay_actors.llm.agents.front_ends import UnusableAttachment, has_attachments
from relay_actors.llm.agents.toolbox import Toolbox
from relay_actors.llm.errors import ModelError
from relay_actors.llm.messages import Message, ToolCall, ToolResult, to_json
from relay_actors.llm.prompts import Prompts
from relay_actors.llm.slot import ToolRun
from relay_actors.llm.steps import Reply, Steps, request_meter
from relay_actors.protocols.activity import ActivityWriter
from relay_actors.protocols.chat_loop import running_turn
from relay_actors.protocols.front_end import EditedCall

_SHOWN_ARGUMENTS = 300
_INVALID_REQUEST = (400, 413, 415, 422)

steering: ContextVar[Callable[[], Awaitable[list[Message]]] | None] = ContextVar("steering", default=None)
"""In a chat's turn: gives the messages that join it."""


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The options of a model agent that a plain `Conversation` does not have."""

    attempts: int = 3
    request_limit: Limit | None = None
    approval_timeout: float | timedelta | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.attempts, int) or self.attempts < 1:
            raise ValueError(f"attempts must be a whole number, at least 1, got {self.attempts!r}")


@dataclass(frozen=True)
class RecordedSteps(Steps):
    """Steps are matched by id alone, so that a deploy may change the prompts of a conversation in progress."""

    ctx: AgentContext
    prefix: str
    toolbox: Toolbox
    rules: Rules
    prompts: Prompts
    model: str
    costs: Costs

    isolated = True

    async def interjections(self) -> list[Message]:
        return await take() if (take := steering.get()) else []

    async def reply(self, id: str, request: Request, send: Callable[[], Awaitable[Reply]]) -> Reply:
        id, activity = self.prefix + id, ActivityWriter(self.ctx)
        meter = self.costs.meter(request)

        async def work() -> Reply:
            request_meter.set(meter)
            try:
                async with streaming(self.ctx, id):
                    return await send()
            except ModelError as error:
                # The step's traceback is stored for viewers, and an HTTP client's own errors can quote the API key.
                error.__cause__ = None
                # A broken stream is asked for again. An HTTP error has had the SDK's retries, if it deserves any.
                broken = error.status is None and not error.final
                if broken and (step := current_work()) and step.attempt < self.rules.attempts:
                    raise TryAgain(after=None) from error
                unanswered = takewhile(lambda message: message.role == "user", reversed(request.messages))
                is_invalid = error.final if error.status is None else error.status in _INVALID_REQUEST
                if is_invalid and any(map(has_attachments, unanswered)):
                    raise UnusableAttachment(str(error), error.status) from None
                raise

        try:
            policy = self.ctx.options(id=f"model:{id}", limit=self.rules.request_limit, reserve=meter)
            reply = await policy.step("model", work)
        except StepFailed as error:
            if error.error_type == UnknownCost.__name__:  # It is no `ModelError`, since a chat would go on after one.
                raise UnknownCost(str(error).partition("UnknownCost: ")[2]) from None
            if error.error_type == UnusableAttachment.__name__:
                raise UnusableAttachment(str(error)) from error
            if error.error_type != ModelError.__name__:  # That one was logged in the step, with its usage.
                activity.model_failed(id, self.model, str(error))
                await activity.flush()
            raise ModelError(str(error)) from error
        except asyncio.CancelledError:
            if (turn := running_turn.get()) and turn.stopped:
                await asyncio.shield(turn.keep_text(id))
            activity.model_failed(id, self.model, "the turn was aborted")
            await asyncio.shield(activity.flush())
            raise
        activity.model_completed(id, self.model, reply.usage, reply.finish)
        await activity.flush()
        await self.costs.after(meter, reply)
        return reply

    async def call(self, id: str, call: ToolCall, run: Callable[[], Awaitable[ToolResult]]) -> ToolResult:
        assert isinstance(run, ToolRun)
        id, activity = self.prefix + id, ActivityWriter(self.ctx)
        activity.tool_called(id, call.name, call.arguments)
        await activity.flush()
        try:
            result = await self._settle(id, call, run)
        except asyncio.CancelledError:
            activity.tool_completed(id, error=self.prompts.interrupted)
            await asyncio.shield(activity.flush())
            raise
        activity.tool_completed(id, result.value, result.error)
        await activity.flush()
        return result

    async def _approved(self, id: str, call: ToolCall, run: ToolRun) -> ToolRun | str:
        """What to run for a call, or else why it is not run.

        Whatever a deploy has made of the rule, a person's answer holds, and nobody is asked about a call that has run.
        """
        # The question of a front end's tool is the call itself.
        must_ask = self.ctx.was_asked(id=id, name=call.name) and not self.ctx.was_asked(id=id, front_end=True)
        has_rule = call.name in self.toolbox.rules
        is_recorded = must_ask or self.ctx.has_record("arguments", id=f"arguments:{id}")
        if not is_recorded and (not has_rule or self._has_run(id, call, run)):
            return run
        arguments, is_hidden = call.arguments, False
        if run.offer.strict:
            try:
                fresh = run.offer.in_full(run.arguments)
            except (InvalidPayload, LimitExceeded):  # A type that can only be read hides its defaults from the rule.
                is_hidden = True
            else:
                arguments = await self._recorded(f"arguments:{id}", fresh)
                try:
                    run = run if arguments == fresh else replace(run, arguments=run.offer.from_full(arguments))
                except InvalidPayload as error:
                    return f"The call was not run, since the tool has changed: {error}"
        if has_rule and not must_ask and not self._has_run(id, call, run):
            must_ask = is_hidden or self.toolbox.needs_approval(call.name, arguments)
        return await self._put_to_a_person(id, call, run, arguments) if must_ask else run

    def _has_run(self, id: str, call: ToolCall, run: ToolRun) -> bool:
        if delegate := self.toolbox.delegated.get(call.name):
            return delegate._has_record(self.ctx, id, run.arguments)
        return self.ctx.has_record(f"tool:{call.name}", id=f"tool:{id}")

    async def _recorded(self, id: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """A factory or a deploy can change a default between the question and the run. What was asked about holds."""

        async def record() -> dict[str, Any]:
            return arguments

        return await self.ctx.options(id=id).step("arguments", record)

    async def _put_to_a_person(self, id: str, call: ToolCall, run: ToolRun, arguments: dict[str, Any]) -> ToolRun | str:
        """An edit that the tool would not take runs nothing, and the question is asked again with the reason."""
        shown = to_json(arguments)
        shown = shown if len(shown) <= _SHOWN_ARGUMENTS else f"{shown[:_SHOWN_ARGUMENTS]}... (see the details)"
        details, misfit = {"id": id, "name": call.name, "arguments": arguments}, ""
        while True:
            question = f"{misfit}Run {call.name} with {shown}?"
            try:
                answer = await self.ctx.ask(
                    question, edit=EditedCall, details=details, timeout=self.rules.approval_timeout
                )
            except TimeoutError:
                return self.prompts.unanswered
            if isinstance(answer, bool):
                return run if answer else self.prompts.denied
            try:
                edited = run.offer.from_full(answer.arguments)
                if not (issues := "; ".join(map(str, await run.offer.objections(edited)))):
                    return replace(run, arguments=edited, start=partial(_telling_of, answer, run.start))
            except InvalidPayload as error:
                issues = str(error)
            except KeyError:
                issues = "$.value is missing"
            misfit = f"The edit was not valid: {issues[:_SHOWN_ARGUMENTS]}. "

    async def _settle(self, id: str, call: ToolCall, run: ToolRun) -> ToolResult:
        if isinstance(verdict := await self._approved(id, call, run), str):
            return ToolResult(call.id, call.name, error=verdict)
        run = verdict
        if call.name in self.toolbox.delegated:
            origin.set(Origin(self.ctx, id))  # Each call has a task of its own.
            return await run()

        async def work() -> ToolResult:
            return await run()

        try:
            return await self.ctx.options(id=f"tool:{id}").step(f"tool:{call.name}", work)
        except StepFailed as error:
            return ToolResult(call.id, call.name, error=str(error))


async def _telling_of(edit: EditedCall, start: Callable[[Any], Awaitable[ToolResult]], arguments: Any) -> ToolResult:
    """The history keeps the call as the model wrote it, so its result says what ran."""
    result = await start(arguments)
    told = f"A person changed the arguments to {to_json(edit.arguments)}. The call with those gave: {result.text}"
    return ToolResult(result.call_id, result.name, *((told, None) if result.success else (None, told)))
