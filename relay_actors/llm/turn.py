"""`Turn`: from a user's message to the model's last word on it."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any, Literal, Self

from relay_actors import Usage
from relay_actors.llm.adapters.protocol import Request
from relay_actors.llm.concurrency import Tasks
from relay_actors.llm.errors import TurnEnded
from relay_actors.llm.history import ChatHistory
from relay_actors.llm.messages import Message
from relay_actors.llm.parts import TextPart, ToolPart
from relay_actors.llm.replies.model import Model
from relay_actors.llm.round import Round
from relay_actors.llm.selection import select
from relay_actors.llm.settings import ConversationSettings
from relay_actors.llm.tools.tool import Offer, Tool

Stop = Literal["completed", "refused", "ceiling", "step_limit", "aborted", "error"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    """How a turn ended, and what it added.

    `stop` is one of:

    - `completed`: The model had the last word, or gave the output.
    - `refused`: The model refused, or a content filter stopped it. That reply's calls cannot run.
    - `ceiling`: The reply was still cut off after `max_continuations`, or two continuations in a row added nothing.
    - `step_limit`: The model was still calling tools after `max_steps`.
    - `aborted`: The turn was aborted.
    - `error`: Iterating and `join()` raise, usually `ModelError`; the outcome is in `turn.outcome`.
    """

    histories: tuple[Message, ...]
    """The messages that this turn added."""
    usage: Usage
    stop: Stop
    value: Any = None
    """The typed value, if the turn was asked for an `output` and completed."""

    @property
    def text(self) -> str:
        """What the model said last."""
        return next((message.text for message in reversed(self.histories) if message.role == "assistant"), "")


def completed(outcome: Outcome) -> Outcome:
    """The outcome, or `TurnEnded` if the model did not get to its answer."""
    if outcome.stop != "completed":
        said = f": {outcome.text}" if outcome.stop == "refused" and outcome.text else ""
        raise TurnEnded(f"the turn ended as {outcome.stop!r} with no value{said}", outcome.stop)
    return outcome


class Turn:
    """An async iterator of parts. Nothing is sent until it is read, and it goes no further than its reader.

    As an async context manager it aborts whatever is left when the block ends.
    """

    def __init__(
        self,
        id: str,
        message: Message | None,
        *,
        settings: ConversationSettings,
        history: ChatHistory,
        offers: Mapping[Tool, Offer],
        output: Tool | None,
        spend: Callable[[Usage], None],
    ) -> None:
        self.id = id
        self._settings, self._history, self._offers, self._output = settings, history, offers, output
        self._model = Model(settings, self._count)
        self._spend, self._usage = spend, Usage()
        self._added: list[Message] = []
        self._tasks = Tasks()
        self._round: Round | None = None
        self._stop: Stop | None = None
        self._error: Exception | None = None
        self._value: Any = None
        self._parts = self._run()
        self._reading = asyncio.Lock()
        self._record([message] if message else [])

    @property
    def outcome(self) -> Outcome | None:
        """None until the turn ends. It is there after an error too, when `join` raises."""
        if self._stop is None:
            return None
        return Outcome(histories=tuple(self._added), usage=self._usage, stop=self._stop, value=self._value)

    async def join(self) -> Outcome:
        """Run the rest of the turn, leaving its calls to `on_unhandled`."""
        async for _ in self:
            pass
        if self._error:
            raise self._error
        assert self.outcome is not None
        return self.outcome

    def abort(self) -> None:
        """Hang up on the model and cancel running tools. The history stays valid, so another turn can follow.

        Cancelling `join()` and starting the next turn do the same.
        """
        self._end("aborted")

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> TextPart | ToolPart:
        async with self._reading:
            try:
                part = await anext(self._parts, None) if self._stop is None else None
                if part is not None and self._stop is None:
                    return part
            except asyncio.CancelledError:
                self.abort()
                raise
            except Exception as error:
                if isinstance(error, TurnEnded) and error.stop == "aborted":
                    self.abort()
                elif self._stop is None:
                    self._error = error
                    self._end("error")
                    raise
            finally:
                if self._stop is not None:
                    await self._parts.aclose()
                    await self._tasks.drain()
        raise StopAsyncIteration

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.abort()
        await self._tasks.drain()

    async def _run(self) -> AsyncGenerator[TextPart | ToolPart, None]:
        choosing = select(f"{self.id}.select", self._model, self._history.settled, list(self._offers))
        tools = await self._tasks.result(self._tasks.start(choosing))
        offers = {tool.name: self._offers.get(tool) or Offer(tool) for tool in tools}
        if self._output:
            offers[self._output.name] = Offer(self._output)
        for step in range(1, self._settings.max_steps + 1):
            round_id = f"{self.id}.{step}"
            self._record(await self._settings.steps.interjections())
            await self._tasks.result(self._tasks.start(self._history.compact(f"{round_id}.summary", self._model)))
            if self._stop:
                return
            current = self._begin(round_id, offers)
            async with aclosing(current.parts(self._settings.on_unhandled)) as parts:
                async for part in parts:
                    yield part
            self._settle()
            if stop := self._stop_after(current):
                self._end(stop)
                return
        self._end("step_limit")

    def _begin(self, id: str, offers: Mapping[str, Offer]) -> Round:
        describing = any(message.role == "tool" for message in self._added)
        system = [self._settings.system, self._settings.prompts.describe if describing else ""]
        request = Request(
            system="\n\n".join(filter(None, system)),
            messages=tuple(self._history.settled),
            tools=tuple(offer.spec for offer in offers.values()),
            tool_choice="required" if self._output else "auto",
            tool_name=self._output.name if self._output and len(offers) == 1 else None,
        )
        purpose: Literal["answer", "describe"] = "describe" if describing else "answer"
        self._round = Round(
            id, purpose, request, offers=offers, output=self._output, model=self._model, tasks=self._tasks
        )
        self._history.unsettled = self._round.messages
        return self._round

    def _stop_after(self, round: Round) -> Stop | None:
        for slot in round.slots:
            if slot.is_output and slot.succeeded and self._stop is None:
                self._value = slot.call.arguments
                return "completed"
        return self._stop or round.stop or (None if round.slots or round.paused else "completed")

    def _settle(self) -> None:
        if self._round:
            self._round.close()
            self._record(self._round.messages(aborted=self._stop == "aborted"))
            self._round, self._history.unsettled = None, list

    def _record(self, messages: list[Message]) -> None:
        self._added += messages
        self._history.settled += messages

    def _end(self, stop: Stop) -> None:
        if self._stop is None:
            self._stop = stop
            self._tasks.cancel()
            self._settle()

    def _count(self, usage: Usage) -> None:
        self._usage += usage
        self._spend(usage)
