"""The loop of every kind of chat: a turn for each message, which can be stopped, steered or interrupted.

A kind gives `ChatLoop.serve` a function that answers one `RunningTurn`. A stop cancels that function's task. The loop
emits `turn.started`, `turn.joined` and, for a turn that has no message to reply to, `turn.ended`.
"""

import asyncio
import math
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from itertools import count
from typing import Any, Literal, NewType, TypeVar, get_args

import msgspec

from relay_actors import (
    Agent,
    AgentContext,
    Budget,
    Duration,
    Emitted,
    InvalidPayload,
    Message,
    NotFound,
    RelayError,
    Schema,
    Work,
    current_work,
)

from .activity import ActivityWriter
from .chatting import STOPPED, is_an_agents_reply, json_text
from .front_end import FrontEnd
from .narration.updates import OPENING, as_text

T = TypeVar("T")

Busy = Literal["queue", "steer", "interrupt"]
"""What a message does during a turn: it waits for the next, joins this one, or stops it and begins the next."""

RawMessage = Message[msgspec.Raw]
"""Its data is JSON text, so that its numbers keep their digits."""

# A replay costs more with each turn, and starting over writes the whole history to the log.
_MESSAGES_A_RUN = 16
_IN_BACKGROUND = "It is working in the background. You will get its result in a later message; do not wait for it."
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
    _spawns: Counter[tuple[int, bytes]] = field(default_factory=Counter)

    @property
    def is_news(self) -> bool:
        return self.message is None and self.id != OPENING

    @cached_property
    def front_end(self) -> FrontEnd:
        """What the user's application sent with the message, or the latest state, context and tools that joined."""
        return FrontEnd.read(self.chat.ctx.memo if self.id == OPENING else self.message and self.message.metadata)

    async def steering(self, read: Callable[[RawMessage], Awaitable[T]]) -> list[T]:
        """Call this before each model request, and add what it gives to the history: the messages that join now.

        They may change `front_end`. One for which `read` raises `InvalidPayload` is left for a turn of its own.
        """
        chat, found = self.chat, list[T]()
        with suppress(TimeoutError):
            while chat.busy == "steer":
                message = await chat._receive(timeout=0)
                chat._waiting.append(message)  # A stop from here on leaves it for the next turn.
                with suppress(InvalidPayload):
                    found.append(await read(message))
                    self.joined.append(chat._waiting.pop())
                    if (sent := FrontEnd.read(message.metadata).without_attachments()) != FrontEnd():
                        self.front_end = sent
                    await chat._emit("turn.joined", message.id)
        return found

    def child_id(self, step: Work, kind: str, input: Any) -> str:
        """The same when the step runs again and asks for the same work, so that its spawn attaches.

        It goes by the input, and not by the count alone: a program that is resumed does not repeat all of its calls.
        """
        data = msgspec.json.decode(Schema.of(Any).encode(input))
        step_id, spawns = _rerun.get() or (step.id, self._spawns)
        work = msgspec.json.encode([step_id, self.id, kind, data], order="sorted")
        spawns[step.attempt, work] += 1
        return blake2b(b"%b%d" % (work, spawns[step.attempt, work]), digest_size=8).hexdigest()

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

_rerun: ContextVar[tuple[str, Counter[tuple[int, bytes]]] | None] = ContextVar("rerun", default=None)


def run_again_as(step_id: str) -> None:
    """In a step: the code of that step begins again here, and gets the background children that it had started."""
    _rerun.set((step_id, Counter()))


Answer = Callable[[RunningTurn], Coroutine[Any, Any, Any]]
"""Gives the turn's reply as JSON data, which may be a `failure`. An exception ends the agent."""


async def spawn_in_background(
    agent: Agent[Any, Any] | str, input: Any = None, *, budget: Budget | None = None, deadline: Duration | None = None
) -> dict[str, str]:
    """In a tool of a chat: start a child, whose result will come in a turn of its own. Return this to the model.

    A tool that runs again, as after a crash or an `interrupt()`, gets the child that it had started with that input.
    """
    if (turn := running_turn.get()) is None:
        raise RuntimeError("only a chat can run an agent in the background: define the kind with chat=True")
    return await turn.chat.spawn(agent, input, budget=budget, deadline=deadline)


class _Carried(msgspec.Struct, omit_defaults=True):
    """What one run of a chat hands to the next, in its memo.

    `background` has the names of the sub-agents whose results are still to be told, each with the id of that turn.
    `read_to` is a generation, and the cursor up to which its log has been searched for them.
    """

    background: dict[str, str] = {}
    read_to: tuple[str, str | None] = ("", None)


class ChatLoop:
    """One run of a chat's function. The kind passes `memo` on to `continue_as_new`, beside its own members.

    `tools_in_steps` is for a kind whose steps may start background sub-agents. It costs one more step a turn.
    """

    def __init__(self, ctx: AgentContext[Any], busy: Busy = "queue", *, tools_in_steps: bool = False) -> None:
        self.ctx, self.busy, self._tools_in_steps = ctx, busy, tools_in_steps
        self._carried = _Carried()
        with suppress(msgspec.ValidationError):  # A spawn's memo may be anything.
            self._carried = msgspec.convert(ctx.memo, _Carried)
        self._news: dict[str, asyncio.Task[str]] = {}
        self._waiting: deque[RawMessage] = deque()  # Taken from the inbox during a turn, and not part of it.
        self._announces = True
        self._stop: asyncio.Future[Any] | None = None

    @property
    def memo(self) -> dict[str, Any]:
        memo: dict[str, Any] = msgspec.to_builtins(self._carried)
        return memo

    async def serve(self, answer: Answer, opening: Any = msgspec.UNSET, turns: float = 0) -> None:
        """Take turns until it is time to `continue_as_new`, and at least `turns` of them.

        `opening` is the data of a first turn with no message.
        """
        await self._settle_rules()
        for name, id in self._carried.background.items():
            self._tell_later(name, id)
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

    async def spawn(
        self, agent: Agent[Any, Any] | str, input: Any, call: str | None = None, **options: Any
    ) -> dict[str, str]:
        """Start a background sub-agent, and give what the model is told. `call` is the tool call's id, if known."""
        kind = agent if isinstance(agent, str) else agent.kind

        async def outside_steps() -> str:
            child = await self.ctx.spawn(agent, input, **options)
            self._tell_later(child.name, id := call or (await self.ctx.uuid()).hex)
            await self._announce(id, kind, child.name)
            return child.name

        async def in_step(id: str) -> str:
            """No replay comes here, so the loop learns of the child from the log, where both go in one commit."""
            name = f"{kind.lstrip('#')[:64]}-{id}"
            try:
                spawning = self.ctx.spawn(agent, input, name=name, **options)
                child, _ = await asyncio.gather(spawning, self._announce(id, kind, name))
            except Exception as error:
                activity = ActivityWriter(self.ctx)
                activity.add("subagent.finished", id, kind=kind, agent=name, error=str(error))
                await activity.flush()
                raise
            if child.name != name:  # A fork renames its children.
                await self._announce(id, kind, name := child.name)
            return name

        if (work := current_work()) is None or work.type != "step":
            # A stop must not leave a child whose result nobody waits for.
            return {"agent": await asyncio.shield(outside_steps()), "status": _IN_BACKGROUND}
        if not (self._tools_in_steps and (turn := running_turn.get())):
            raise RuntimeError("a model agent starts a background sub-agent with agent_tool(agent, background=True)")
        return {"agent": await in_step(turn.child_id(work, kind, input)), "status": _IN_BACKGROUND}

    async def _announce(self, id: str, kind: str, name: str) -> None:
        activity = ActivityWriter(self.ctx)
        activity.child_started(id, kind, name, background=True)
        await activity.flush()

    def _tell_later(self, name: str, id: str) -> None:
        """Give the result of that child a turn of its own, once it comes."""
        if name not in self._news:
            self._carried.background[name] = id
            self._news[name] = asyncio.create_task(self._news_of(name))

    async def _adopt_children(self, turn: RunningTurn) -> None:
        """Those that the turn's steps started, in attempts that a stop or a crash cut short too."""

        async def read() -> _Carried:
            generation, cursor = self._carried.read_to
            cursor, names = cursor if generation == self.ctx.generation else None, dict[str, str]()
            async for event in (await self.ctx.relay.attach(self.ctx.name)).events(cursor, follow=False):
                cursor = event.cursor
                match (event.type, event.data) if isinstance(event, Emitted) else None:
                    case "turn.started", _:
                        names.clear()
                    case "subagent.started", {"id": str(id), "agent": str(name), "background": True}:
                        names[id] = name
                    case "subagent.finished", {"id": str(id)}:
                        names.pop(id, None)
            return _Carried({name: id for id, name in names.items()}, (self.ctx.generation, cursor))

        found = await self.ctx.options(id=f"background:{turn.id}").step("background", read)
        self._carried.read_to = found.read_to
        for name, id in found.background.items():
            self._tell_later(name, id)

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
        return RunningTurn(self, self._carried.background.pop(done[0]), json_text(self._news.pop(done[0]).result()))

    async def _news_of(self, name: str) -> str:
        try:
            child = await self.ctx.attach(name)
            # The name can come from a spawn's memo, which a tenant's token may give.
            if self.ctx.tenant and (await child.status()).tenant != self.ctx.tenant:
                raise NotFound(f"there is no agent named {name!r}, or it has expired")
            result = await child.result()
        except RelayError as error:
            return f"The background agent {name} failed: {error}"
        return f"The background agent {name} has finished. Its result:\n{as_text(result)}"

    async def _take(self, turn: RunningTurn, answer: Answer) -> None:
        async def interruption() -> None:
            self._waiting.append(await self._receive())

        assert self._stop is not None
        stops = [self._stop, *([asyncio.create_task(interruption())] if self.busy == "interrupt" else [])]
        about = {"message": msgspec.json.decode(turn.data)} if turn.is_news else {}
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
        if self._tools_in_steps and self._announces:
            await self._adopt_children(turn)

    async def _emit(self, type: str, id: str, **members: Any) -> None:
        if self._announces:
            activity = ActivityWriter(self.ctx)
            activity.add(type, id, **members)
            await activity.flush()
