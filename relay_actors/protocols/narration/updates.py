"""The updates that a narrator gives.

Ids are unique in the namespace. `owner` is the sub-agent that acted, or None for the root.
"""

from typing import Any

import msgspec
from msgspec import Struct

from relay_actors import QuestionAsked

OPENING = "input"
"""The id of the turn that answers the spawn's input. Any other turn has the id of its message."""


class MessageTaken(Struct, frozen=True):
    """The root took its input or a message. That begins a turn, unless it `joins` the one in progress."""

    id: str
    data: Any
    sender: str | None
    joins: bool = False

    @property
    def is_news(self) -> bool:
        """Whether it is a background sub-agent's result, which nobody sent."""
        return self.sender is None and self.id != OPENING


class TurnFinished(Struct, frozen=True):
    """The root has answered, failed or moved on.

    `ids` are those of its `MessageTaken`s. It is `silent` if the agent did nothing but go on to wait for a message.
    """

    ids: tuple[str, ...]
    result: Any = None
    error: str | None = None
    code: str | None = None
    silent: bool = False


class RootExited(Struct, frozen=True):
    """The last update. Everything that was open has ended before it."""

    cause: str
    error: str | None


class AgentUpdate(Struct, frozen=True):
    """What an agent did within a turn."""

    owner: str | None


class _Part(AgentUpdate, frozen=True):
    """News of the text, reasoning, tool call, sub-agent or question that has this `id`."""

    id: str


class TextDelta(_Part, frozen=True):
    delta: str


class TextEnded(_Part, frozen=True):
    """Its deltas stand, and no more will come."""


class TextDropped(_Part, frozen=True):
    """The deltas of this text do not count. Its id may be used again."""


class ReasoningDelta(_Part, frozen=True):
    delta: str


class ReasoningEnded(_Part, frozen=True):
    """Its owner has turned to something else."""


class ReasoningDropped(_Part, frozen=True):
    """It has ended, and its request is sent again, so its deltas do not count. Its id may be used again."""


class ToolCalled(_Part, frozen=True):
    name: str
    arguments: Any


class ToolProgressed(_Part, frozen=True):
    name: str
    value: Any


class ToolCompleted(_Part, frozen=True):
    value: Any
    error: str | None


class Progressed(AgentUpdate, frozen=True):
    value: Any


class UsageReported(AgentUpdate, frozen=True):
    model: str
    usage: dict[str, Any]


class SubagentStarted(_Part, frozen=True):
    """`agent` is its name, if it is a relay agent. `call` is the tool call that started it, if one is known to have."""

    kind: str
    description: str
    agent: str | None
    call: str | None


class SubagentEnded(_Part, frozen=True):
    description: str
    result: Any
    error: str | None


class QuestionOpened(AgentUpdate, frozen=True):
    """`call` is the tool call that waits for this approval."""

    question: QuestionAsked
    call: str | None


class QuestionClosed(_Part, frozen=True):
    """It got that `answer`, or with no `by` can be answered no longer."""

    answer: Any = None
    by: str | None = None


Update = MessageTaken | TurnFinished | RootExited | AgentUpdate


def as_text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else msgspec.json.encode(value).decode()
