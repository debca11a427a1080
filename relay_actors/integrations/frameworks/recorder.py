"""`Recorder`: one run of a framework's loop, as the steps, questions and events of an agent."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from pydantic_core import to_jsonable_python

from relay_actors import AgentContext, Duration, Emitted, Schema, current_context, current_work
from relay_actors.protocols.activity import ActivityWriter
from relay_actors.protocols.chat_loop import running_turn
from relay_actors.protocols.front_end import FrontEnd, FrontEndResult, FrontEndTool

from .requests import Price, Reply, RunningStep, running_step

DENIED = "The call was not run: a person denied it."
UNANSWERED = "The call was not run: nobody approved it in time."
INTERRUPTED = "The call was interrupted, and may or may not have taken effect."

_SHOWN_ARGUMENTS = 300

Work = Callable[[RunningStep], Awaitable[Any]]
"""What a step does. It gives JSON data."""


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The options that every framework has.

    `front_end` is what came with the message. Its attachments are in the prompt already. `steering` gives the messages
    that join a chat's turn now, and the `front_end` from there on.
    """

    stream: bool = True
    price: Price | None = None
    approval_timeout: Duration | None = None
    steering: Callable[[], Awaitable[tuple[list[Any], FrontEnd]]] | None = None
    front_end: FrontEnd = FrontEnd()  # noqa: RUF009 (it is frozen)


class _Outcome(Struct, omit_defaults=True):
    value: Any
    replies: list[Reply] = []


class _OpenCall(NamedTuple):
    id: str
    activity: ActivityWriter
    arguments: Any


class Recorder:
    """A step is matched by its name, its `key` and its place in its branch: never by a prompt, which may change."""

    def __init__(self, ctx: AgentContext[Any], rules: Rules, prefix: str) -> None:
        self.ctx, self.rules, self._prefix = ctx, rules, prefix
        self.has_replies = False
        self._count = self._rounds = 0
        self._begun: set[str] = set()  # The calls of the latest reply that have had a step.
        self._asked: list[dict[str, Any]] = []
        self._failed: list[int] = []
        self._cut_off: list[str] = []
        self._calls: dict[str, _OpenCall] = {}

    async def step(self, name: str, work: Work, *, key: object = None, speaks: bool = True, round: int = 0) -> Any:
        """The value of `work`, or its own error again, live as on replay.

        `round` tells steps of one name apart, where a deploy could give one the branch that another had.
        """
        id = self._new_id()

        async def attempt(_key: object) -> _Outcome:
            running_step.set(step := RunningStep(self.ctx, id, speaks, self.rules.price))
            try:
                return _Outcome(await work(step), step.replies)
            except Exception:
                await self._announce(step.replies)
                raise

        try:
            # A retry of the agent runs a failed step again, even one that the framework got over. If it now succeeds,
            # what came after it answered another question. So the failures before a step are part of its identity.
            policy = self.ctx.options(raises=_loaded_errors)
            place = [round, list(self._failed)] if round else list(self._failed)
            outcome = await policy.step(name, attempt, place if key is None else key)
        except asyncio.CancelledError:
            self._cut_off.append(id)
            raise
        except Exception:
            self._failed.append(int(id.rpartition(".")[2]))
            raise
        self.has_replies |= bool(outcome.replies)
        if speaks and outcome.replies:
            self._rounds, self._begun = self._rounds + 1, set()
        await self._announce(outcome.replies)
        return outcome.value

    async def tool_step(self, call_id: str, name: str, work: Work) -> Any:
        """Some providers give every call the same id, so a retry tells them apart by their arguments too."""
        call = self._calls.get(call_id)
        key = [call_id, call and call.arguments]
        if call and self._is_question_ahead(call_id, name, call.arguments) and not self._has_run(name, key):
            await self.ctx.block(
                f"A person was asked about a call of {name}, but the code would now run it without their answer."
            )
        self._begun.add(call_id)
        return await self.step(f"tool:{name}", work, key=key, speaks=False)

    async def tool_called(self, call_id: str, name: str, arguments: object) -> None:
        """A call that has waited for an approval is announced only once."""
        if call_id not in self._calls:
            call = self._calls[call_id] = _OpenCall(self._new_id(), ActivityWriter(self.ctx), as_json(arguments))
            call.activity.tool_called(call.id, name, call.arguments)
            await call.activity.flush()

    async def tool_completed(self, call_id: str, value: object = None, error: str | None = None) -> None:
        if call := self._calls.pop(call_id, None):
            call.activity.tool_completed(call.id, as_json(value), error)
            await call.activity.flush()

    async def call_front_end(self, call_id: str, tool: FrontEndTool, arguments: object) -> FrontEndResult:
        await self.tool_called(call_id, tool.name, arguments)
        call = self._calls[call_id]
        result = await tool.call(self.ctx, call.id, call.arguments)
        await self.tool_completed(call_id, result.content, result.error)
        return result

    async def ask(self, question: str, *, type: Any = bool, details: object = None) -> Any:
        """Raises `TimeoutError`."""
        return await self.ctx.ask(question, type=type, details=as_json(details), timeout=self.rules.approval_timeout)

    async def ask_about(self, call_id: str | None, name: str, arguments: object, question: str, type: Any) -> Any:
        """`question` has a place for the call. Front ends show it with that call, if it has an id."""
        shown = msgspec.json.encode(as_json(arguments)).decode()
        shown = shown if len(shown) <= _SHOWN_ARGUMENTS else f"{shown[:_SHOWN_ARGUMENTS]}... (see the details)"
        details = {"name": name, "arguments": arguments}
        if call_id and not in_step():
            await self.tool_called(call_id, name, arguments)
            details["id"] = self._calls[call_id].id
        has_begun = call_id in self._begun if call_id else bool(self._begun)
        if not (has_begun or in_step()):  # For `tool_step`. What a tool itself asks comes from its step's record.
            details["before"] = self._place(call_id)
            self._asked.append({"name": name, "arguments": as_json(arguments), "before": details["before"]})
        return await self.ask(question.format(f"{name} with {shown}"), type=type, details=details)

    async def objection(self, call_id: str | None, name: str, arguments: object) -> str | None:
        """Ask a person whether a call may run. None if so, or else what to tell the model."""
        if call_id and self.ran_unasked(call_id, name, arguments):
            return None
        try:
            objection = None if await self.ask_about(call_id, name, arguments, "Run {}?", bool) else DENIED
        except TimeoutError:
            objection = UNANSWERED
        if objection and call_id and not in_step():
            await self.tool_completed(call_id, error=objection)
        return objection

    def ran_unasked(self, call_id: str, name: str, arguments: object) -> bool:
        """Whether a call ran before a deploy added its approval. It is too late to ask about that one."""
        if call_id in self._begun or in_step():
            return False
        data = as_json(arguments)
        return self._has_run(name, [call_id, data]) and not self._is_question_ahead(call_id, name, data)

    async def steering(self) -> list[Any]:
        """The prompts to add before the next request. They may have changed `rules.front_end`."""
        if not self.rules.steering or in_step():
            return []
        prompts, front_end = await self.rules.steering()
        self.rules = replace(self.rules, front_end=front_end)
        return prompts

    async def close(self, why: str) -> None:
        """End the requests and calls that are still open. A stopped turn keeps the text that it had streamed."""
        turn, activity = running_turn.get(), ActivityWriter(self.ctx)
        for id, model in (await self._requests_cut_off()).items():
            if turn and turn.stopped:
                await turn.keep_text(id)
            activity.model_failed(id, model, why)
        await activity.flush()
        for call_id in list(self._calls):
            await self.tool_completed(call_id, error=INTERRUPTED)

    async def _requests_cut_off(self) -> dict[str, str]:
        """Their models, by id. Only the log knows them: a cancelled step has no record."""

        async def read() -> dict[str, str]:
            found = {}
            async for event in (await self.ctx.relay.attach(self.ctx.name)).events(follow=False):
                match (event.type, event.data) if isinstance(event, Emitted) else None:
                    case "model.requested", {"id": str(id), "model": model} if id.rpartition(".")[0] in self._cut_off:
                        found[id] = model
                    case "model.failed", {"id": str(id)}:
                        found.pop(id, None)
            return found

        return await self.ctx.options(id=f"cut off:{self._prefix}").step("cut off", read) if self._cut_off else {}

    async def _announce(self, replies: list[Reply]) -> None:
        activity = ActivityWriter(self.ctx)
        for reply in replies:
            reply.announce(activity)
        await activity.flush()

    def _has_run(self, name: str, key: object) -> bool:
        return self.ctx.has_record(f"tool:{name}", key)

    def _is_question_ahead(self, call_id: str, name: str, arguments: Any) -> bool:
        """Whether the log has one about that call, which this run has not asked."""
        each = ({"name": name, "arguments": arguments, "before": self._place(id)} for id in (call_id, None))
        return any(self.ctx.was_asked(**details) and details not in self._asked for details in each)

    def _place(self, call_id: str | None) -> str:
        """Of a call, or of any in the latest reply. Unlike the ids of events, it does not depend on approvals."""
        return f"{self._prefix}:{self._rounds}:{call_id or ''}"

    def _new_id(self) -> str:
        self._count += 1
        return f"{self._prefix}.{self._count}"


_current: ContextVar[Recorder | None] = ContextVar("recorder", default=None)


@asynccontextmanager
async def recording(ctx: AgentContext[Any], rules: Rules | None = None) -> AsyncIterator[Recorder]:
    """Around a framework's run. A run inside another shares its recorder."""
    if in_step():
        raise RuntimeError("steps do not nest: inside a step or a tool, run the framework's agent in its usual way")
    if outer := current_recorder():
        yield outer
        return
    recorder = Recorder(ctx, rules or Rules(), (await ctx.uuid()).hex[:16])
    token = _current.set(recorder)
    try:
        yield recorder
    except (Exception, asyncio.CancelledError):
        await recorder.close("the run was cut short")
        raise
    else:
        await recorder.close("the framework gave it up")
    finally:
        with suppress(ValueError):  # The garbage collector closes an evicted run from another context.
            _current.reset(token)


def current_recorder() -> Recorder | None:
    recorder = _current.get()
    return recorder if recorder and recorder.ctx is current_context() else None


def in_step() -> bool:
    work = current_work()
    return work is not None and work.type == "step"


def as_json(value: object) -> Any:
    """For people and models to read, so whatever has no JSON form is shown as its text."""
    try:
        data = to_jsonable_python(value, fallback=str, bytes_mode="base64", inf_nan_mode="strings")
        return Schema.of(Any).decode(msgspec.json.encode(data))
    except (ValueError, RecursionError):  # A cycle, or a lone surrogate.
        return ascii(value)


def _loaded_errors() -> set[type[Exception]]:
    """Every class of error in this process, since a handler in the framework or in its users' code may name any."""
    found, bases = set[type[Exception]](), [Exception]
    while bases:
        new = set(type.__subclasses__(bases.pop())) - found
        found |= new
        bases += new
    return found
