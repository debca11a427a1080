"""Commands on messages, channels and questions."""

from collections.abc import Sequence

from .. import keys
from .base import Command, Effect, OnAgent


class Send(Effect, tag="send", kw_only=True):
    """`remember` is how long a second one with this id is known for what it is. An outbox needs none."""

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
    digest: str | None = None
    remember: int | None = None

    def keys(self) -> Sequence[str]:
        target = (keys.history(self.to), keys.members(self.to)) if self.to.startswith("#") else keys.agent(self.to)
        return keys.sent(self.message_id), *target

    def route(self) -> int:
        return keys.route_of_name(self.to)


class OnChannel(Effect, kw_only=True):
    channel: str

    def keys(self) -> Sequence[str]:
        return (keys.members(self.channel),)

    def route(self) -> int:
        return keys.route_of_name(self.channel)


class Join(OnChannel, tag="join", kw_only=True):
    script = "agents/membership"

    agent: str
    generation: str

    def keys(self) -> Sequence[str]:
        # The second is an expiring string: proof that a client took the agent out.
        return keys.members(self.channel), keys.left(self.channel, self.generation)


class Leave(Join, tag="leave"):
    pass


class ReadMembers(OnChannel):
    script = "agents/read_members"


class ReadQuestions(Command, kw_only=True):
    """`after` is the id and the `asked_at` of the last question of the page before."""

    script = "agents/read_questions"

    question: str | None = None
    agent: str | None = None
    after: tuple[str, str] | None = None

    def keys(self) -> Sequence[str]:
        return (keys.answered(self.question),) if self.question else keys.agent(self.agent) if self.agent else ()

    def route(self) -> int:
        return keys.route_of_name(self.agent) if self.agent else keys.route_of_id(self.question or "")


class Answer(OnAgent, kw_only=True):
    script = "agents/answer"

    question: str
    value: str
    by: str
    token: str

    def keys(self) -> Sequence[str]:
        return keys.answered(self.question), *keys.agent(self.agent)
