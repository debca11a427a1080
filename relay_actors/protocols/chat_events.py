"""A conversation as the small events that a chat window needs. docs/interfaces/gateway.md lists them."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

from relay_actors import AgentHandle

from .narration import updates
from .narration.narrator import Narrator
from .narration.reading import Narration, Position, latest_id, narrate
from .narration.turns import ChatTurn
from .narration.updates import OPENING, Update, as_text

ChatEvent = dict[str, Any]
Frames = AsyncGenerator[tuple[ChatEvent, Position | None]]


@dataclass(slots=True)
class _Exchange:
    """A turn, from its message until its `done`."""

    id: str | None
    shown: bool = True
    unblocked: bool = False
    subagents: set[str] = field(default_factory=set)
    ending: updates.TurnFinished | None = None

    def event(self, type: str, **members: Any) -> ChatEvent:
        return {"type": type, **members, "turn": self.id}

    def unblock(self) -> Iterator[ChatEvent]:
        if not self.unblocked:
            self.unblocked = True
            yield self.event("unblock")


class _ChatTranslator:
    """Formats updates as chat events, and holds back a turn's `done` while its sub-agents work."""

    def __init__(self, narrator: Narrator) -> None:
        self.turn_of: dict[str, str | None] = {}
        self._narrator = narrator
        self._current = self._between = _Exchange(None, unblocked=True)
        self._ending: list[_Exchange] = []
        self._of_subagent: dict[str, _Exchange] = {}
        self._ignored_input: list[Any] = []
        self._input: Any = None

    def events(self, batch: list[Update]) -> Iterator[ChatEvent]:
        for update in batch:
            yield from self._translate(update)
            yield from self._finish()
        yield from self._finish()

    def _translate(self, update: Update) -> Iterator[ChatEvent]:
        turn = self._of_subagent.get(getattr(update, "owner", None) or "", self._current)
        match update:
            case updates.MessageTaken():
                yield from self._begin(update)
            case updates.TextDelta(owner=None):
                yield turn.event("chunk", text=update.delta, id=update.id)
                yield from turn.unblock()
            case updates.TextDropped(owner=None):
                yield turn.event("retract", id=update.id)
            case updates.ToolCalled():
                yield from turn.unblock()
            case updates.SubagentStarted():
                self._of_subagent[update.id] = turn
                turn.subagents.add(update.id)
                about = {"description": update.description, "agent": update.agent, "parent": update.owner}
                yield turn.event("agent_spawn", id=update.id, **about)
                yield from turn.unblock()
            case updates.SubagentEnded():
                outcome = {"result": as_text(update.result), "error": update.error}
                yield self._of_subagent[update.id].event(
                    "agent_done", id=update.id, description=update.description, **outcome
                )
            case updates.QuestionOpened(question=asked):
                about = {"question": asked.question, "schema": asked.schema, "details": asked.details}
                yield turn.event("question", id=asked.question_id, agent=asked.agent, **about)
                yield from turn.unblock()
            case updates.QuestionClosed():
                yield turn.event("question_closed", id=update.id, answer=update.answer, by=update.by)
            case updates.TurnFinished():
                turn.ending, self._current = update, self._between
                if update.silent and turn.id == OPENING:
                    self._ignored_input = [self._input]
                if turn.shown or not update.silent:
                    self._ending.append(turn)
            case updates.RootExited():
                yield self._between.event("end", cause=update.cause, error=update.error)

    def _begin(self, taken: updates.MessageTaken) -> Iterator[ChatEvent]:
        # An input that the agent ignored comes again as a message, and is shown once.
        repeated, self._ignored_input = taken.data in self._ignored_input, []
        if not taken.joins:
            self._current = _Exchange(taken.id)
        if taken.id == OPENING:
            self._input, self._current.shown = taken.data, taken.data is not None
        self.turn_of[taken.id] = self._current.id
        if self._current.shown and not repeated:
            yield self._current.event("user", id=taken.id, message=taken.data, sender=taken.sender)

    def _finish(self) -> Iterator[ChatEvent]:
        for turn in list(self._ending):
            assert turn.ending is not None
            yield from turn.unblock()
            if not any(map(self._narrator.is_working, turn.subagents)):
                self._ending.remove(turn)
                if turn.ending.error is None:
                    yield turn.event("done", result=turn.ending.result)
                else:
                    yield turn.event("error", message=turn.ending.error, code=turn.ending.code)


async def _numbered(
    narration: Narration, translator: _ChatTranslator, after: Position | None, latest: str | None = None
) -> Frames:
    """What comes up to `after` has no position."""
    async with aclosing(narration):
        async for event, batch in narration:
            for number, each in enumerate(translator.events(batch)):
                position = Position(event.id, number)
                if latest and each["type"] == "end":
                    latest = None
                    yield {"type": "caught_up", "turn": None}, None
                yield each, None if after else position
                after = None if after == position else after
            after = None if after and after.event == event.id else after
            if event.id == latest:
                latest = None
                yield {"type": "caught_up", "turn": None}, None


async def turn_events(turn: ChatTurn, after: Position | None) -> Frames:
    """One turn, to its `done` or `error`."""
    translator = _ChatTranslator(turn.narrator)
    async with aclosing(_numbered(turn.narration(), translator, after)) as frames:
        async for event, position in frames:
            if event["type"] == "end":
                message = event["error"] or f"{turn.agent.name} exited before it took the message"
                yield {"type": "error", "message": message, "code": "agent_exited", "turn": turn.id}, None
            elif event["turn"] == translator.turn_of.get(turn.id, turn.id) and event["type"] != "user":
                if position:
                    yield event, position
                if event["type"] in ("done", "error"):
                    return


async def conversation_events(agent: AgentHandle[Any], after: Position | None) -> Frames:
    """Every turn, past and to come."""
    narrator = Narrator(agent.name, agent.generation)
    latest = await latest_id(agent)
    async with aclosing(_numbered(narrate(agent, narrator), _ChatTranslator(narrator), after, latest)) as frames:
        async for event, position in frames:
            if position or event["type"] in ("caught_up", "end"):
                yield event, position
