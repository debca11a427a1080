"""Commands on messages, channels and questions."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from ...model.events.entries import Fields, time_of
from ...model.marks import labels_in
from ...model.results import Question
from .. import keys
from ..ids import route_of_id, route_of_name
from .base import Command, Effect, OnAgent, R

SENT = '["ok"]'
"""How a log records a message that was accepted."""


class Send(Effect[None], tag="send", kw_only=True):
    """`remember` is how long a second one with this id is known for what it is.

    One that is `keyed` is known for at least the calls' retention. One in an outbox goes only after the messages of
    the channels that it `follows` have reached their members.
    """

    script = "agents/send"

    message_id: str
    to: str
    data: str
    sender: str
    sender_type: str | None = None
    sender_kind: str | None = None
    generation: str | None = None
    thread: str | None = None
    mentions: str | None = None
    data_type: str | None = None
    headers: str | None = None
    metadata: str | None = None
    digest: str | None = None
    remember: int | None = None
    keyed: bool = False
    follows: tuple[str, ...] = ()
    spares: str | None = None  # It is refused for the children of the agent of that name.

    def keys(self) -> Sequence[str]:
        if self.is_broadcast:
            return keys.sent(self.message_id), keys.history(self.to), keys.reactions(self.to), keys.members(self.to)
        return keys.sent(self.message_id), *keys.agent(self.to)

    @property
    def is_broadcast(self) -> bool:
        return self.to.startswith("#")

    def route(self) -> int:
        return route_of_name(self.to)


class Mail(OnAgent[None], kw_only=True):
    """One member's copy of a channel's message. It is made in Lua."""

    message_id: str = ""

    def keys(self) -> Sequence[str]:
        return keys.copied(self.message_id), *keys.agent(self.agent)


class OnChannel(Effect[R], kw_only=True):
    channel: str

    def keys(self) -> Sequence[str]:
        return (keys.members(self.channel),)

    def route(self) -> int:
        return route_of_name(self.channel)


class Membership(OnChannel[None], kw_only=True):
    script = "agents/membership"

    agent: str
    generation: str

    def keys(self) -> Sequence[str]:
        # The second is an expiring string: proof that a client took the agent out.
        return keys.members(self.channel), keys.left(self.channel, self.generation)


class Join(Membership, tag="join", kw_only=True):
    """One that is `of_spawn` does not undo a client's leave."""

    of_spawn: bool = False


class Leave(Membership, tag="leave"):
    pass


class ReadMembers(OnChannel[list[tuple[str, str]]]):
    """Gives the name and the generation of each."""

    script = "agents/read_members"

    def result(self, members: list[str]) -> list[tuple[str, str]]:
        return [member.partition("\t")[::2] for member in members]


class OnMessage(OnChannel[R], kw_only=True):
    """`position` is the message's place in the channel's history."""

    position: str

    def keys(self) -> Sequence[str]:
        return keys.history(self.channel), keys.reactions(self.channel)


class React(OnMessage[None], kw_only=True):
    script = "agents/react"

    message_id: str
    emoji: str
    sender: str
    sender_type: str | None = None
    sender_kind: str | None = None
    removed: str | None = None


class ReadReactions(OnMessage[dict[str, list[str]]]):
    """Gives each emoji, with the names of those who reacted with it."""

    script = "agents/read_reactions"

    def result(self, lines: str) -> dict[str, list[str]]:
        reactions: dict[str, list[str]] = {}
        for line in filter(None, lines.split("\n")):
            _, emoji, name = line.split("\t")
            reactions.setdefault(emoji, []).append(name)
        return reactions


class QuestionsPage(NamedTuple):
    """`next` is the `after` of the next page, if there may be one."""

    questions: list[Question]
    next: tuple[str, str] | None


class ReadQuestions(Command[QuestionsPage], kw_only=True):
    """`after` is the `asked_at` and the id of the last question that was read."""

    script = "agents/read_questions"

    question: str | None = None
    agent: str | None = None
    tenant: str | None = None
    after: tuple[str, str] | None = None

    def keys(self) -> Sequence[str]:
        return (keys.answered(self.question),) if self.question else keys.agent(self.agent) if self.agent else ()

    def route(self) -> int:
        return route_of_name(self.agent) if self.agent else route_of_id(self.question or "")

    def result(self, texts: list[str], now: str = "0", last: list[str] | None = None) -> QuestionsPage:
        stored = [msgspec.json.decode(text) for text in texts]
        # A question stays stored after its time, until a worker runs its agent.
        unexpired = [_question(each) for each in stored if int(each.get("expires_at", 2**63)) > int(now)]
        return QuestionsPage(unexpired, (last[0], last[1]) if last else None)


def _question(fields: Fields) -> Question:
    return Question(
        id=fields["id"],
        agent=fields["agent"],
        kind=fields["kind"],
        question=fields["question"],
        details=msgspec.json.decode(fields.get("details", "null")),
        schema=msgspec.json.decode(fields["schema"]),
        edit_schema=msgspec.json.decode(fields.get("edit_schema", "null")),
        asked_at=time_of(fields["asked_at"]),
        expires_at=time_of(fields["expires_at"]) if "expires_at" in fields else None,
        tenant=fields.get("tenant"),
        labels=labels_in(fields.get("labels")),
        cursor=f"{fields['asked_at']}-{fields['id']}",
    )


class Answer(OnAgent[None], kw_only=True):
    script = "agents/answer"

    question: str
    value: str
    by: str
    token: str

    def keys(self) -> Sequence[str]:
        return keys.answered(self.question), *keys.agent(self.agent)
