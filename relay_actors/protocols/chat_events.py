"""A conversation as the small events that a chat window needs. docs/gateway.md lists them."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

from relay_actors import AgentHandle

from .narration import beats
from .narration.beats import OPENING, Beat, as_text
from .narration.narrator import Narrator
from .narration.reading import Mark, Story, latest_id, story_of
from .narration.turns import Turn

ChatEvent = dict[str, Any]
Frames = AsyncGenerator[tuple[ChatEvent, Mark | None]]


@dataclass(slots=True)
class _Exchange:
    """A turn, from its message until its `done`."""

    id: str | None
    shown: bool = True
    unblocked: bool = False
    subagents: set[str] = field(default_factory=set)
    ending: beats.TurnEnded | None = None

    def event(self, type: str, **members: Any) -> ChatEvent:
        return {"type": type, **members, "turn": self.id}

    def unblock(self) -> Iterator[ChatEvent]:
        if not self.unblocked:
            self.unblocked = True
            yield self.event("unblock")


class _Translator:
    def __init__(self, narrator: Narrator) -> None:
        self.turn_of: dict[str, str | None] = {}
        self._narrator = narrator
        self._current = self._between = _Exchange(None, unblocked=True)
        self._ending: list[_Exchange] = []
        self._of_subagent: dict[str, _Exchange] = {}
        self._ignored_input: list[Any] = []
        self._input: Any = None

    def events(self, told: list[Beat]) -> Iterator[ChatEvent]:
        for beat in told:
            yield from self._translate(beat)
            yield from self._finish()
        yield from self._finish()

    def _translate(self, beat: Beat) -> Iterator[ChatEvent]:
        turn = self._of_subagent.get(getattr(beat, "owner", None) or "", self._current)
        match beat:
            case beats.Heard():
                yield from self._begin(beat)
            case beats.TextGrew(owner=None):
                yield turn.event("chunk", text=beat.delta, id=beat.id)
                yield from turn.unblock()
            case beats.TextDropped(owner=None):
                yield turn.event("retract", id=beat.id)
            case beats.ToolCalled():
                yield from turn.unblock()
            case beats.SubagentStarted():
                self._of_subagent[beat.id] = turn
                turn.subagents.add(beat.id)
                about = {"description": beat.description, "agent": beat.agent, "parent": beat.owner}
                yield turn.event("agent_spawn", id=beat.id, **about)
                yield from turn.unblock()
            case beats.SubagentEnded():
                outcome = {"result": as_text(beat.result), "error": beat.error}
                yield self._of_subagent[beat.id].event(
                    "agent_done", id=beat.id, description=beat.description, **outcome
                )
            case beats.Asked(question=asked):
                about = {"question": asked.question, "schema": asked.schema, "details": asked.details}
                yield turn.event("question", id=asked.question_id, agent=asked.agent, **about)
                yield from turn.unblock()
            case beats.QuestionClosed():
                yield turn.event("question_closed", id=beat.id)
            case beats.TurnEnded():
                turn.ending, self._current = beat, self._between
                if beat.silent and turn.id == OPENING:
                    self._ignored_input = [self._input]
                if turn.shown or not beat.silent:
                    self._ending.append(turn)
            case beats.RootExited():
                yield self._between.event("end", cause=beat.cause, error=beat.error)

    def _begin(self, heard: beats.Heard) -> Iterator[ChatEvent]:
        # An input that the agent ignored comes again as a message, and is shown once.
        repeated, self._ignored_input = heard.data in self._ignored_input, []
        if not heard.joins:
            self._current = _Exchange(heard.id)
        if heard.id == OPENING:
            self._input, self._current.shown = heard.data, heard.data is not None
        self.turn_of[heard.id] = self._current.id
        if self._current.shown and not repeated:
            yield self._current.event("user", message=heard.data, sender=heard.sender)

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


async def _numbered(story: Story, translator: _Translator, after: Mark | None, horizon: str | None = None) -> Frames:
    """What comes up to `after` has no mark."""
    async with aclosing(story):
        async for event, told in story:
            for number, each in enumerate(translator.events(told)):
                mark = Mark(event.id, number)
                if horizon and each["type"] == "end":
                    horizon = None
                    yield {"type": "caught_up", "turn": None}, None
                yield each, None if after else mark
                after = None if after == mark else after
            after = None if after and after.event == event.id else after
            if event.id == horizon:
                horizon = None
                yield {"type": "caught_up", "turn": None}, None


async def turn_events(turn: Turn, after: Mark | None) -> Frames:
    """One turn, to its `done` or `error`."""
    translator = _Translator(turn.narrator)
    async with aclosing(_numbered(turn.story(), translator, after)) as frames:
        async for event, mark in frames:
            if event["type"] == "end":
                message = event["error"] or f"{turn.agent.name} exited before it took the message"
                yield {"type": "error", "message": message, "code": "agent_exited", "turn": turn.id}, None
            elif event["turn"] == translator.turn_of.get(turn.id, turn.id) and event["type"] != "user":
                if mark:
                    yield event, mark
                if event["type"] in ("done", "error"):
                    return


async def conversation_events(agent: AgentHandle[Any], after: Mark | None) -> Frames:
    """Every turn, past and to come."""
    narrator = Narrator(agent.name, agent.generation)
    horizon = await latest_id(agent)
    async with aclosing(_numbered(story_of(agent, narrator), _Translator(narrator), after, horizon)) as frames:
        async for event, mark in frames:
            if mark or event["type"] in ("caught_up", "end"):
                yield event, mark
