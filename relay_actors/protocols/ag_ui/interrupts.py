"""Questions as interrupts, and `resume` as their answers.

An interrupt's id holds the question, the turn and the place where the run stopped, so any gateway can go on from it.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ag_ui import core

from relay_actors import AgentEvent, Conflict, InvalidInput, NotFound, Question, Relay

from ..answers import is_yes_or_no
from ..chatting import json_text
from ..narration.reading import latest_id
from ..narration.turns import ChatTurn
from ..narration.updates import QuestionOpened


class InterruptId(NamedTuple):
    question: str
    turn: str
    event: str

    def __str__(self) -> str:
        return "~".join(self)

    @classmethod
    def parse(cls, text: str) -> "InterruptId":
        if len(parts := text.split("~")) != len(cls._fields):
            raise InvalidInput(f"{text[:80]!r} is not the id of an interrupt from this gateway")
        return cls(*parts)


class InterruptFinder:
    """Finds where a run must stop. It first lets the run catch up, since an old question may have its answer."""

    def __init__(self, relay: Relay, turn: ChatTurn) -> None:
        self._relay, self._turn = relay, turn
        self._latest: str | None = None
        self._gone: set[str] = set()

    async def interrupts_after(self, event: AgentEvent) -> list[core.Interrupt]:
        if self._latest is None and self._unanswered():
            self._latest = await latest_id(self._turn.agent, event.cursor) or event.id
        if self._latest != event.id:
            return []
        self._latest, asked = None, self._unanswered()
        self._gone.update(asked)
        agents = {each.question.agent for each in asked.values()}
        still_open = [each for agent in sorted(agents) for each in await self._relay.questions(agent=agent)]
        return [
            _interrupt(InterruptId(each.id, self._turn.id, event.id), each, asked[each.id])
            for each in still_open
            if each.id in asked
        ]

    def _unanswered(self) -> dict[str, QuestionOpened]:
        return {id: asked for id, asked in self._turn.narrator.questions.items() if id not in self._gone}


async def answer(relay: Relay, entries: Sequence[core.ResumeEntry]) -> bool:
    """False if a question was cancelled that has no answer to stand for that. One that is closed is passed over."""
    questions = {each.id: each for each in await relay.questions()}
    goes_on = True
    for entry in entries:
        if (question := questions.get(InterruptId.parse(entry.interrupt_id).question)) is None:
            continue
        if entry.status == "cancelled" and not is_yes_or_no(question.schema):
            goes_on = False
            continue
        with suppress(Conflict, NotFound):  # Someone else was first, and the run will show what came of that.
            await relay.answer(question, _value(entry, question))
    return goes_on


def _value(entry: core.ResumeEntry, question: Question) -> Any:
    match entry.status, entry.payload:
        case "cancelled", _:
            return False
        case _, {"approved": bool(approved)} if is_yes_or_no(question.schema):
            return approved
    return json_text(entry.payload)


def _interrupt(id: InterruptId, question: Question, asked: QuestionOpened) -> core.Interrupt:
    return core.Interrupt(
        id=str(id),
        reason="tool_call" if asked.call else "confirmation" if is_yes_or_no(question.schema) else "input_required",
        message=question.question,
        tool_call_id=asked.call,
        response_schema=question.schema if isinstance(question.schema, dict) else None,
        expires_at=question.expires_at.isoformat() if question.expires_at else None,
        subagent_run_id=asked.owner,
        metadata={"question": question.id, "agent": question.agent, "details": question.details},
    )
