"""What a narrator tells. Ids are unique in the namespace. `owner` is the sub-agent that acted, or None for the root."""

from typing import Any

import msgspec
from msgspec import Struct

from relay_actors import QuestionAsked

OPENING = "input"
"""The id of the turn that answers the spawn's input. Any other turn has the id of its message."""


class Heard(Struct, frozen=True):
    """The root took its input or a message. That begins a turn, unless it `joins` the one in progress."""

    id: str
    data: Any
    sender: str | None
    joins: bool = False


class TurnEnded(Struct, frozen=True):
    """`ids` are those of its `Heard`s. It is `silent` if the agent did nothing but go on to wait for a message."""

    ids: tuple[str, ...]
    result: Any = None
    error: str | None = None
    code: str | None = None
    silent: bool = False


class RootExited(Struct, frozen=True):
    """The last beat. Everything that was open has ended before it."""

    cause: str
    error: str | None


class TextGrew(Struct, frozen=True):
    owner: str | None
    id: str
    delta: str


class TextEnded(Struct, frozen=True):
    owner: str | None
    id: str


class TextDropped(Struct, frozen=True):
    """What was told of this text does not count. Its id may be used again."""

    owner: str | None
    id: str


class ReasoningGrew(Struct, frozen=True):
    owner: str | None
    id: str
    delta: str


class ReasoningEnded(Struct, frozen=True):
    owner: str | None
    id: str


class ToolCalled(Struct, frozen=True):
    owner: str | None
    id: str
    name: str
    arguments: Any


class ToolProgressed(Struct, frozen=True):
    owner: str | None
    id: str
    name: str
    value: Any


class ToolCompleted(Struct, frozen=True):
    owner: str | None
    id: str
    value: Any
    error: str | None


class Progressed(Struct, frozen=True):
    owner: str | None
    value: Any


class Spent(Struct, frozen=True):
    owner: str | None
    model: str
    usage: dict[str, Any]


class SubagentStarted(Struct, frozen=True):
    """`agent` is its name, if it is a relay agent. `call` is the tool call that started it, if one is known to have."""

    owner: str | None
    id: str
    kind: str
    description: str
    agent: str | None
    call: str | None


class SubagentEnded(Struct, frozen=True):
    owner: str | None
    id: str
    description: str
    result: Any
    error: str | None


class Asked(Struct, frozen=True):
    """`call` is the tool call that waits for this approval."""

    owner: str | None
    question: QuestionAsked
    call: str | None


class QuestionClosed(Struct, frozen=True):
    owner: str | None
    id: str


Activity = (
    TextGrew
    | TextEnded
    | TextDropped
    | ReasoningGrew
    | ReasoningEnded
    | ToolCalled
    | ToolProgressed
    | ToolCompleted
    | Progressed
    | Spent
    | SubagentStarted
    | SubagentEnded
    | Asked
    | QuestionClosed
)
Beat = Heard | TurnEnded | RootExited | Activity


def as_text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else msgspec.json.encode(value).decode()
