"""From the woven logs of an agent's tree to turns, and to what happens in them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from relay_actors import (
    AgentEvent,
    AgentExitedEvent,
    AgentIdle,
    AgentProgress,
    AgentResult,
    AgentSpawned,
    Emitted,
    MessageEvent,
    OperationEvent,
    QuestionAnswered,
    QuestionAsked,
)

from ..chatting import needs_a_message
from .activity_reader import ActivityReader
from .updates import (
    OPENING,
    MessageTaken,
    Progressed,
    QuestionClosed,
    QuestionOpened,
    RootExited,
    SubagentEnded,
    SubagentStarted,
    TurnFinished,
    Update,
    as_text,
)

_DESCRIPTION = 200


@dataclass(slots=True)
class _AgentState:
    """One agent of the tree. `start` is None for the root. One that is `idle` waits for a message."""

    name: str
    reader: ActivityReader
    start: SubagentStarted | None = None
    result: Any = None
    idle: bool = False


@dataclass(slots=True)
class _OpenTurn:
    """`busy` is what its `turn.started` says. An agent that emits none has its turns told from what it does."""

    ids: list[str] = field(default_factory=list)
    silent: bool = True
    busy: str | None = None


class Narrator:
    """Divides a tree's events into turns.

    Give it every event of `agent.events(children=True)`, from the first. The same events give the same updates.
    """

    def __init__(self, name: str, generation: str) -> None:
        self._root = _AgentState(name, ActivityReader(generation, None))
        self._agents = {generation: self._root}
        self._named: dict[str | None, _AgentState] = {}
        self._turn: _OpenTurn | None = None
        self._held: dict[str, MessageTaken] = {}  # Taken during a turn, and not yet said to join it or to begin one.
        self._answered: tuple[str, ...] = ()
        self._background: set[str] = set()

    @property
    def questions(self) -> dict[str, QuestionOpened]:
        """Those that the logs so far leave open. One of them may have expired or been withdrawn since."""
        return {id: asked for agent in self._agents.values() for id, asked in agent.reader.questions.items()}

    def is_working(self, subagent: str) -> bool:
        """Whether a turn that started it should wait for it."""
        if agent := self._agents.get(subagent):
            return not (agent.idle or self._is_in_background(agent))
        return any(agent.reader.hosts(subagent) for agent in self._agents.values())

    def read(self, event: AgentEvent) -> list[Update]:
        updates: list[Update] = []
        for update in self._updates(event):
            updates.append(update)
            if self._turn and not isinstance(update, MessageTaken):
                self._turn.silent = False
        return updates

    def _is_in_background(self, agent: _AgentState) -> bool:
        parent = agent.start and self._agents.get(agent.start.owner or "")
        return agent.name in self._background or bool(parent and self._is_in_background(parent))

    def _updates(self, event: AgentEvent) -> Iterator[Update]:
        agent = self._agents.get(event.generation)
        if agent is None:
            if isinstance(event, AgentSpawned):
                yield self._start_child(event)
            return
        reader = agent.reader
        agent.idle = isinstance(event, AgentIdle) and needs_a_message(event.waiting_on)
        match event:
            case Emitted(data={"id": str(id)}) if agent is self._root and event.type.startswith("turn."):
                yield from self._turn_updates(event.type, id, event.data)
            case Emitted(type="subagent.started", data={"background": True, "agent": str(name)}):
                self._background.add(name)
            case Emitted():
                yield from reader.read(event)
            case AgentProgress():
                yield Progressed(reader.owner, event.data)
            case AgentResult():
                agent.result = event.data
            case QuestionAsked():
                yield reader.ask(event)
            case QuestionAnswered():
                if reader.questions.pop(event.question_id, None):
                    yield QuestionClosed(reader.owner, event.question_id, event.answer, event.by)
            case OperationEvent(operation="ask", type="operation.failed"):
                yield from reader.close_questions(lambda asked: asked.question.op == event.op)
            case AgentExitedEvent() if agent.start:
                yield from self._end_child(event.generation, _failure(event))
            case _ if agent is self._root:
                yield from self._root_updates(event)

    def _root_updates(self, event: AgentEvent) -> Iterator[Update]:
        root = self._root
        match event:
            case AgentSpawned():
                self._turn = _OpenTurn([OPENING])
                yield MessageTaken(OPENING, event.input, None)
            case MessageEvent(type="message.received") if self._turn and self._turn.busy in ("steer", "interrupt"):
                self._held[event.message_id] = MessageTaken(event.message_id, event.data, event.sender.name)
            case MessageEvent(type="message.received"):
                if not root.reader.busy:
                    yield from self._end_turn(root.result)
                self._turn = self._turn or _OpenTurn()
                self._turn.ids.append(event.message_id)
                yield MessageTaken(event.message_id, event.data, event.sender.name, joins=len(self._turn.ids) > 1)
            case MessageEvent() if self._turn and event.message_id in self._turn.ids:
                yield from self._end_with(event.data)
            case MessageEvent() if event.message_id not in self._answered:
                yield from root.reader.texts.complete(None, f"{event.id}.reply", as_text(event.data))
            case AgentIdle() if root.idle:
                yield from root.reader.close_questions()
                yield from self._end_turn(root.result)
            case AgentExitedEvent():
                for generation in reversed([each for each, agent in self._agents.items() if agent.start]):
                    yield from self._end_child(generation, f"{root.name} exited before this had ended")
                failure = _failure(event)
                yield from self._end_turn(None if failure else root.result, failure, event.cause, exited=True)
                yield from root.reader.end_all(f"{root.name} exited")
                yield RootExited(event.cause, failure)

    def _turn_updates(self, type: str, id: str, data: dict[str, Any]) -> Iterator[Update]:
        if type == "turn.started":
            if not (self._turn and id in self._turn.ids):
                yield from self._end_turn(self._root.result)
                self._turn = _OpenTurn([id])
                yield self._held.pop(id, MessageTaken(id, data.get("message"), None))
            self._turn.busy = as_text(data.get("busy"))
        elif self._turn and type == "turn.joined" and id in self._held:
            self._turn.ids.append(id)
            yield replace(self._held.pop(id), joins=True)
        elif type == "turn.ended":
            yield from self._end_with(data.get("reply"))

    def _end_with(self, reply: Any) -> Iterator[Update]:
        self._answered = tuple(self._turn.ids) if self._turn else ()
        match reply:
            case {"error": str(error), "code": str(code), **rest} if not rest:
                yield from self._end_turn(None, error, code)
            case _:
                yield from self._end_turn(reply)

    def _end_turn(
        self, result: Any, error: str | None = None, code: str | None = None, exited: bool = False
    ) -> Iterator[Update]:
        reader, turn = self._root.reader, self._turn
        if turn is None:
            return
        if not reader.texts.has_text(None):
            yield from reader.texts.complete(None, f"{reader.generation}.reply.{turn.ids[0]}", as_text(result))
        yield from reader.end_all(f"{self._root.name} exited") if exited else reader.texts.end_all(None)
        self._turn = self._root.result = None
        silent = turn.silent and not (exited or error)
        yield TurnFinished(tuple(turn.ids), result, error, code if error else None, silent)

    def _start_child(self, event: AgentSpawned[Any]) -> SubagentStarted:
        parent = self._named.get(event.parent, self._root)
        call = parent.reader.claim_call(event.kind, event.input)
        start = SubagentStarted(parent.reader.owner, event.generation, event.kind, _describe(event), event.agent, call)
        self._agents[event.generation] = _AgentState(event.agent, ActivityReader(event.generation, start.id), start)
        self._named[event.agent] = self._agents[event.generation]
        return start

    def _end_child(self, generation: str, error: str | None) -> Iterator[Update]:
        child = self._agents.pop(generation)
        if self._named.get(child.name) is child:
            del self._named[child.name]
        assert child.start is not None
        yield from child.reader.end_all(f"{child.name} exited")
        yield SubagentEnded(child.start.owner, child.start.id, child.start.description, child.result, error)


def _failure(exit: AgentExitedEvent) -> str | None:
    return None if exit.cause == "completed" else exit.error or f"{exit.agent} exited: {exit.cause}"


def _describe(child: AgentSpawned[Any]) -> str:
    """Its kind and its task: the input's `description`, or else its first text."""
    task = child.input
    if isinstance(task, dict):
        texts = (value for value in (task.get("description"), *task.values()) if isinstance(value, str) and value)
        task = next(texts, task or None)
    brief = " ".join(as_text(task)[: 2 * _DESCRIPTION].split())
    brief = brief if len(brief) <= _DESCRIPTION else brief[: _DESCRIPTION - 3] + "..."
    return f"{child.kind}: {brief}" if brief else child.kind
