"""A framework's agent as a kind of agent: one that answers its input, or a chat."""

import asyncio
import base64
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NoReturn, TypedDict

import msgspec

from relay_actors import (
    Agent,
    AgentContext,
    AgentOptions,
    App,
    Duration,
    LimitExceeded,
    RelayError,
    Schema,
    UnknownCost,
)
from relay_actors.protocols.chat_loop import Busy, ChatLoop, RawMessage, RunningTurn, check_busy, failure
from relay_actors.protocols.front_end import Attachment, FrontEnd

from .recorder import Recorder, Rules, as_json, recording
from .requests import Price


class RecordingOptions(TypedDict, total=False):
    """What `durable_run` takes beside the framework's own keywords. docs/models/frameworks.md describes them."""

    stream: bool
    price: Price | None
    approval_timeout: Duration | None


class DurableAgentOptions(RecordingOptions, AgentOptions, total=False):
    """What every `durable_agent` takes. docs/models/frameworks.md describes them."""

    chat: bool
    busy: Busy
    input: Any
    result: Any
    prompt: Callable[[Any], Any] | None
    deps: Callable[[AgentContext[Any]], Any] | None
    run_options: Mapping[str, Any]


class Conversation(ABC):
    """What an adapter gives: a framework's agent, and its `history`, which is replaced and never changed in place."""

    history: Any

    @abstractmethod
    async def answer(self, recorder: Recorder, prompt: Any, deps: Any, options: Mapping[str, Any]) -> Any:
        """Run the agent, and give its output. However that ends, leave in `history` what has happened."""

    @abstractmethod
    def cut_short(self, said: str) -> None:
        """Give every open tool call a result, and add the text that a stopped request had streamed."""

    @abstractmethod
    def dump(self) -> bytes:
        """The history, for `load`."""

    @abstractmethod
    def load(self, dumped: bytes) -> None: ...

    @abstractmethod
    def attach(self, prompt: Any, attachments: Sequence[Attachment]) -> Any:
        """The prompt with those after its text. Raises `InvalidInput` for one that the framework has no form for."""

    @abstractmethod
    def check(self, front_end: FrontEnd) -> None:
        """Raises `InvalidInput` for tools that the agent could not be offered."""

    def as_prompt(self, input: Any) -> Any:
        return input if isinstance(input, str) else msgspec.json.encode(as_json(input)).decode()

    def as_reply(self, output: Any) -> Any:
        """What a chat's message gets back."""
        return output


def take_rules(options: dict[str, Any]) -> Rules:
    """Removes them from `options`."""
    return Rules(**{name: options.pop(name) for name in RecordingOptions.__optional_keys__ if name in options})


def define_kind(
    app: App, kind: str, begin: Callable[[], Conversation], output: Any, options: DurableAgentOptions
) -> Agent[Any, Any]:
    """`output` is the type of the result, unless the options give one."""
    if unknown := options.keys() - DurableAgentOptions.__optional_keys__:
        raise TypeError(f"durable_agent takes no {min(unknown)!r}: give the framework's own keywords in run_options=")
    rest: dict[str, Any] = dict(options)
    chat, busy = rest.pop("chat", False), rest.pop("busy", "queue")
    check_busy(busy, chat=chat)
    input, result = Schema.of(rest.pop("input", Any)), Schema.of(rest.pop("result", output))
    prompt, deps, run_options = rest.pop("prompt", None), rest.pop("deps", None), rest.pop("run_options", {})
    if not (deps is None or callable(deps)):
        raise TypeError(f"deps must be a function of (ctx), such as lambda ctx: ctx.deps.shop, got {deps!r}")
    blueprint = _Blueprint(begin, input, result, prompt, deps, run_options, take_rules(rest))

    async def answer_once(ctx: AgentContext[Any], input: Any) -> None:
        conversation, front_end = begin(), FrontEnd.read(ctx.memo)
        async with recording(ctx, replace(blueprint.rules, front_end=front_end)) as recorder:
            output = await blueprint.answer(
                recorder, conversation, blueprint.prompt_for(conversation, input, front_end)
            )
        await ctx.submit_result(blueprint.typed(output))  # A None that is returned would not count as a result.

    async def answer_messages(ctx: AgentContext[Any]) -> None:
        await _Chat(ctx, blueprint).serve(busy)

    rest.update(input=None if chat else input, result=result)
    define: Callable[[Any], Agent[Any, Any]] = app.agent(kind, **rest)
    return define(answer_messages if chat else answer_once)


@dataclass(frozen=True)
class _Blueprint:
    begin: Callable[[], Conversation]
    input: Schema[Any]
    result: Schema[Any]
    prompt: Callable[[Any], Any] | None
    deps: Callable[[AgentContext[Any]], Any] | None
    run_options: Mapping[str, Any]
    rules: Rules

    def prompt_for(self, conversation: Conversation, input: Any, front_end: FrontEnd) -> Any:
        prompt = self.prompt(input) if self.prompt else conversation.as_prompt(input)
        return conversation.attach(prompt, front_end.attachments) if front_end.attachments else prompt

    async def answer(self, recorder: Recorder, conversation: Conversation, prompt: Any) -> Any:
        deps = self.deps(recorder.ctx) if self.deps else recorder.ctx.deps
        return await conversation.answer(recorder, prompt, deps, self.run_options)

    def typed(self, output: Any) -> Any:
        return self.result.decode(msgspec.json.encode(as_json(output)))


class _Chat:
    def __init__(self, ctx: AgentContext[Any], blueprint: _Blueprint) -> None:
        self._ctx, self._blueprint, self._conversation = ctx, blueprint, blueprint.begin()
        self._turns = 0

    async def serve(self, busy: Busy) -> NoReturn:
        """Starting over keeps replays short, but writes the whole history. So each run is as long as all before it."""
        if "history" in (memo := self._ctx.memo or {}):
            self._turns = memo["turns"]
            self._conversation.load(zlib.decompress(base64.b64decode(memo["history"])))
        loop = ChatLoop(self._ctx, busy, tools_in_steps=True)
        while True:
            await loop.serve(self._answer, turns=self._turns)
            history = base64.b64encode(zlib.compress(self._conversation.dump())).decode()
            with suppress(LimitExceeded):  # The chat can go on without, on longer replays.
                await self._ctx.continue_as_new(memo={"turns": self._turns, "history": history, **loop.memo})

    async def _answer(self, turn: RunningTurn) -> Any:
        self._turns += 1
        blueprint, conversation = self._blueprint, self._conversation
        before, recorder, joined = conversation.history, None, list[Any]()

        def prompt_of(message: RawMessage) -> Any:
            input = blueprint.input.strict.decode(bytes(message.data))
            return blueprint.prompt_for(conversation, input, FrontEnd.read(message.metadata))

        async def read(message: RawMessage) -> None:
            conversation.check(FrontEnd.read(message.metadata))
            joined.append(prompt_of(message))

        async def steering() -> tuple[list[Any], FrontEnd]:
            joined.clear()
            await turn.steering(read)
            return list(joined), turn.front_end

        try:
            # News is text, whatever the kind's input is.
            prompt = prompt_of(turn.message) if turn.message else conversation.as_prompt(msgspec.json.decode(turn.data))
            can_steer = turn.chat.busy == "steer"
            rules = replace(blueprint.rules, steering=steering if can_steer else None, front_end=turn.front_end)
            async with recording(self._ctx, rules) as recorder:
                output = await blueprint.answer(recorder, conversation, prompt)
            return Schema.of(Any).decode(blueprint.result.encode(blueprint.typed(conversation.as_reply(output))))
        except asyncio.CancelledError:
            conversation.cut_short(turn.said)
            raise
        except UnknownCost:
            raise
        except Exception as error:
            if recorder and (recorder.has_replies or turn.is_news):  # Nobody could send the news again.
                conversation.cut_short("")
            else:  # The message may be what the provider refuses, and would then fail every later turn too.
                conversation.history = before
            if isinstance(error, RelayError):
                return failure(error)
            return {"error": f"{type(error).__name__}: {error}", "code": "turn_failed"}
