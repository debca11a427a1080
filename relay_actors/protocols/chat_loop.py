"""The loop of every kind of chat: a turn for each message, which can be stopped, steered or interrupted.

A kind gives `ChatLoop.serve` a function that answers one `RunningTurn`. A stop cancels that function's task. The loop
emits `turn.started`, `turn.joined` and, for a turn that has no message to reply to, `turn.ended`.
"""

import asyncio
import math
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Literal, NewType, TypeVar, get_args

import msgspec

from relay_actors import AgentContext, Emitted, InvalidPayload, Message, RelayError

from .activity import ActivityWriter
from .chatting import STOPPED, is_an_agents_reply, json_text
from .narration.updates import OPENING, as_text

T = TypeVar("T")

Busy = Literal["queue", "steer", "interrupt"]
"""What a message does during a turn: it waits for the next, joins this one, or stops it and begins the next."""

RawMessage = Message[msgspec.Raw]
"""Its data is JSON text, so that its numbers keep their digits."""

# A replay costs more with each turn, and starting over writes the whole history to the log.
_MESSAGES_A_RUN = 16
_ANY: Any = NewType("any", msgspec.Raw)  # type: ignore[misc]  # The type's name is what the wait shows.


def check_busy(busy: Busy, *, chat: bool, cannot_steer: str | None = None) -> None:
    """For when a kind is defined. `cannot_steer` names what takes no message in mid-turn."""
    if busy not in get_args(Busy):
        raise ValueError(f"busy must be one of {', '.join(map(repr, get_args(Busy)))}, got {busy!r}")
    if busy != "queue" and not chat:
        raise ValueError(f"busy={busy!r} needs chat=True: only a chat takes messages")
    if busy == "steer" and cannot_steer:
        raise ValueError(f"{cannot_steer} takes no message during a turn: use busy='queue' or 'interrupt'")


def failure(error: RelayError) -> dict[str, str]:
    """The reply of a turn that failed."""
    return {"error": str(error), "code": error.code}


@dataclass(eq=False)
class RunningTurn:
    """`data` is JSON text. There is no `message` if it is the spawn's input, or news of a background sub-agent.

    `stopped` is set before the turn's task is cancelled. `said` is what `keep_text` has kept.
    """

    chat: "ChatLoop"
    id: str
    data: msgspec.Raw
    message: RawMessage | None = None
    joined: list[RawMessage] = field(default_factory=list)
    stopped: bool = False
    said: str = ""

    async def steering(self, read: Callable[[RawMessage], Awaitable[T]]) -> list[T]:
        """Call this before each model request, and add what it gives to the history: the messages that join now.

        One for which `read` raises `InvalidPayload` is left for a turn of its own.
        """
        chat, found = self.chat, list[T]()
        with suppress(TimeoutError):
            while chat.busy == "steer":
                message = await chat._receive(timeout=0)
                chat._waiting.append(message)  # A stop from here on leaves it for the next turn.
                with suppress(InvalidPayload):
                    found.append(await read(message))
                    self.joined.append(chat._waiting.pop())
                    await chat._emit("turn.joined", message.id)
        return found

    async def keep_text(self, request: str) -> None:
        """After a stop has cancelled a request's step: end the texts that it streamed, and add them to `said`.

        Call it before that request's `model.failed`, at which readers drop the texts that have not ended.
        """
        ctx = self.chat.ctx

        async def streamed() -> dict[str, str]:
            pieces: dict[str, list[str]] = {}
            async for event in (await ctx.relay.attach(ctx.name)).events(follow=False):
                match (event.type, event.data) if isinstance(event, Emitted) else None:
                    case "model.requested", {"id": id} if id == request:
                        pieces.clear()
                    case "text.delta", {"request": of, "id": id, "delta": delta} if of == request:
                        pieces.setdefault(id, []).append(delta)
            return {id: "".join(each) for id, each in pieces.items()}

        activity = ActivityWriter(ctx)
        for id, text in (await ctx.options(id=f"said:{request}").step("said", streamed)).items():
            activity.text_completed(id, text)
            self.said += text
        await activity.flush()


running_turn: ContextVar[RunningTurn | None] = ContextVar("running_turn", default=None)
"""For the code that a turn runs, such as its tools."""

Answer = Callable[[RunningTurn], Coroutine[Any, Any, Any]]
"""Gives the turn's reply as JSON data, which may be a `failure`. An exception ends the agent."""


class ChatLoop:
    """One run of a chat's function. `background` is what the run before left in that attribute.

    It has the names of the sub-agents whose results are still to be told, each with the id of the call that began it.
    """

    def __init__(self, ctx: AgentContext[Any], busy: Busy = "queue", background: dict[str, str] | None = None) -> None:
        self.ctx, self.busy, self.background = ctx, busy, dict(background or {})
        self._news: dict[str, asyncio.Task[str]] = {}
        self._waiting: deque[RawMessage] = deque()  # Taken from the inbox during a turn, and not part of it.
        self._announces = True
        self._stop: asyncio.Future[Any] | None = None

    async def serve(self, answer: Answer, opening: Any = msgspec.UNSET, turns: float = 0) -> None:
        """Take turns until it is time to `continue_as_new`, and at least `turns` of them.

        `opening` is the data of a first turn with no message.
        """
        await self._settle_rules()
        for name, call in self.background.items():
            self.tell_later(name, call)
        if opening is not msgspec.UNSET:
            self._watch(after_message=False)
            await self._take(RunningTurn(self, OPENING, json_text(opening)), answer)
        else:
            self._watch(after_message=True)
        for taken in count(1):
            if turn := await self._next_turn():
                await self._take(turn, answer)
            # A run from before the turn events ends as soon as its replay does.
            is_over = (
                taken >= max(turns, _MESSAGES_A_RUN) if self._announces else await self.ctx.patched(f"turn {taken}")
            )
            if is_over and not self._waiting and turns < math.inf:
                return

    def tell_later(self, name: str, call: str) -> None:
        """Give the result of that child a turn of its own, once it comes."""
        self.background[name] = call
        self._news[name] = asyncio.create_task(self._news_of(name))

    async def _settle_rules(self) -> None:
        """They hold for a whole run, since a replay under others would take other messages."""

        async def busy() -> Busy:
            return self.busy

        self._announces = await self.ctx.patched("turn events")
        self.busy = await self.ctx.options(id="busy").step("busy", busy) if self._announces else "queue"

    def _watch(self, after_message: bool) -> None:
        if self._stop:
            self._stop.cancel()
        self._stop = self.ctx.wait_for_stop(after_message=after_message)

    async def _receive(self, timeout: float | None = None) -> RawMessage:
        while is_an_agents_reply(message := await self.ctx.receive(_ANY, timeout=timeout), self.ctx.name):
            pass
        return message

    async def _next_turn(self) -> RunningTurn | None:
        """None for a message that gets no turn."""
        if self._waiting:
            message = self._waiting.popleft()
            return RunningTurn(self, message.id, message.data, message)
        if not (done := [name for name, news in self._news.items() if news.done()]):
            receiving, names = self.ctx.receive(_ANY), list(self._news)
            rivals: list[Awaitable[Any]] = [receiving, *self._news.values()]
            winner, message = await self.ctx.first(*rivals) if names else (0, await receiving)
            if winner == 0 and is_an_agents_reply(message, self.ctx.name):
                self._watch(after_message=True)
                return None
            if winner == 0:
                return RunningTurn(self, message.id, message.data, message)
            done = [names[winner - 1]]
        self._watch(after_message=False)
        return RunningTurn(self, self.background.pop(done[0]), json_text(self._news.pop(done[0]).result()))

    async def _news_of(self, name: str) -> str:
        try:
            result = await (await self.ctx.attach(name)).result()
        except RelayError as error:
            return f"The background agent {name} failed: {error}"
        return f"The background agent {name} has finished. Its result:\n{as_text(result)}"

    async def _take(self, turn: RunningTurn, answer: Answer) -> None:
        async def interruption() -> None:
            self._waiting.append(await self._receive())

        assert self._stop is not None
        stops = [self._stop, *([asyncio.create_task(interruption())] if self.busy == "interrupt" else [])]
        about = {} if turn.message or turn.id == OPENING else {"message": msgspec.json.decode(turn.data)}
        await self._emit("turn.started", turn.id, busy=self.busy, **about)
        token = running_turn.set(turn)
        answering = asyncio.create_task(answer(turn))
        running_turn.reset(token)
        await asyncio.wait([answering, *stops], return_when=asyncio.FIRST_COMPLETED)
        turn.stopped = answering.cancel()
        await asyncio.wait([answering])
        reply = STOPPED if answering.cancelled() else answering.result()
        for each in stops:
            each.cancel()
        # With the replies, so that whoever has one finds that the turn is over.
        self._watch(after_message=not self._waiting)
        if turn.message is None:
            await self._emit("turn.ended", turn.id, reply=reply)
        for message in filter(None, (turn.message, *turn.joined)):
            await self.ctx.reply(message, reply)

    async def _emit(self, type: str, id: str, **members: Any) -> None:
        if self._announces:
            activity = ActivityWriter(self.ctx)
            activity.add(type, id, **members)
            await activity.flush()
