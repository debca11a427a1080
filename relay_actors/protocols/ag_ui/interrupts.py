"""Questions as interrupts or as calls for the front end to run, and what the next run brings as their answers.

An interrupt's id holds the question, the turn and the place where the run stopped, so any gateway can go on from it.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from hashlib import blake2b
from typing import Any, NamedTuple

from ag_ui import core

from relay_actors import AgentEvent, Conflict, InvalidInput, NotFound, Question, Relay

from ..answers import is_yes_or_no
from ..chatting import json_text
from ..front_end import is_front_end_call
from ..narration.reading import latest_id
from ..narration.turns import ChatTurn
from ..narration.updates import QuestionOpened


class InterruptId(NamedTuple):
    """`heard` is the `mark_of` the user's last message then, which tells whether a later run brings a new one."""

    question: str
    turn: str
    event: str
    heard: str = ""

    def __str__(self) -> str:
        return "~".join(self)

    @classmethod
    def parse(cls, text: str) -> "InterruptId | None":
        return cls(*parts) if len(parts := text.split("~")) in (3, 4) else None


def mark_of(message_id: str | None) -> str:
    return blake2b((message_id or "").encode(), digest_size=6).hexdigest()


class Pause(NamedTuple):
    """Why a run ends before its turn does. `calls` are the ids of those that the front end is to run."""

    interrupts: list[core.Interrupt]
    calls: list[str]


class InterruptFinder:
    """Finds where a run must stop. It first lets the run catch up, since an old question may have its answer."""

    def __init__(self, relay: Relay, turn: ChatTurn, heard: str) -> None:
        self._relay, self._turn, self._heard = relay, turn, heard
        self._latest: str | None = None
        self._gone: set[str] = set()

    async def pause_after(self, event: AgentEvent) -> Pause | None:
        if self._latest is None and self._unanswered():
            self._latest = await latest_id(self._turn.agent, event.cursor) or event.id
        if self._latest != event.id:
            return None
        self._latest, asked = None, self._unanswered()
        self._gone.update(asked)
        agents = {each.question.agent for each in asked.values()}
        still_open = [each for agent in sorted(agents) for each in await self._relay.questions(agent=agent)]
        pause = Pause([], [])
        for each in (each for each in still_open if each.id in asked):
            if is_front_end_call(each) and (call := asked[each.id].call):
                pause.calls.append(call)
            else:
                id = InterruptId(each.id, self._turn.id, event.id, self._heard)
                pause.interrupts.append(_interrupt(id, each, asked[each.id]))
        return pause if any(pause) else None

    def _unanswered(self) -> dict[str, QuestionOpened]:
        return {id: asked for id, asked in self._turn.narrator.questions.items() if id not in self._gone}


def answers_in(entries: Mapping[str, core.ResumeEntry], questions: Iterable[Question]) -> list[tuple[Question, Any]]:
    """`entries` go by their questions' ids. A question that is cancelled has no answer, unless no is one."""
    given = ((each, entries[each.id]) for each in questions if each.id in entries)
    return [
        (question, _value(entry, question))
        for question, entry in given
        if entry.status != "cancelled" or is_yes_or_no(question.schema)
    ]


async def answer(relay: Relay, question: Question, value: object) -> None:
    with suppress(Conflict, NotFound):  # Someone else was first, and the run will show what came of that.
        await relay.answer(question, value)


def _value(entry: core.ResumeEntry, question: Question) -> Any:
    match entry.status, entry.payload:
        case "cancelled", _:
            return False
        case _, {"approved": True, "editedArgs": edited} if edited is not None and is_yes_or_no(question.schema):
            if question.edit_schema is None:
                raise InvalidInput(f"{question.question!r} takes no editedArgs: approve it as it is, or refuse it")
            return json_text({"arguments": edited})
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
        metadata={"question": question.id, "agent": question.agent, "details": question.details}
        | ({"editable": True} if question.edit_schema else {}),
    )
