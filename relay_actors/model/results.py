"""What waits and queries give back."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, Literal

from msgspec import Struct
from typing_extensions import TypeVar

from .marks import Priority
from .usage import Usage

T_co = TypeVar("T_co", covariant=True, default=Any)

Cause = Literal["completed", "failed", "released", "deadline", "budget", "crashed"]
"""Why an agent exited."""
State = Literal["queued", "running", "parked", "paused", "blocked", "exited"]
"""Where an agent is in its life."""


class Caller(Struct, frozen=True):
    """Who made a call or sent a message. `type` is `client`, `agent`, `action` or `listener`; `kind` is an agent's."""

    name: str
    type: str = "client"
    kind: str | None = None


@dataclass(frozen=True, slots=True)
class Result(Generic[T_co]):
    """A result that an agent submitted."""

    data: T_co
    final: bool
    result_id: str
    metadata: dict[str, Any] | None
    reason: Literal["result"] = field(default="result", init=False)


@dataclass(frozen=True, slots=True)
class Exited:
    """An agent's end. `error` says why unless it completed; `code` and `signal` are those of its process, if any."""

    cause: Cause
    error: str | None = None
    code: int | None = None
    signal: str | None = None
    error_type: str | None = None
    traceback: str | None = field(default=None, repr=False)
    reason: Literal["exited"] = field(default="exited", init=False)


@dataclass(frozen=True, slots=True)
class TimedOut:
    """The wait ran out. The agent goes on."""

    reason: Literal["timeout"] = field(default="timeout", init=False)


@dataclass(frozen=True, slots=True)
class Ready:
    """A worker has started the agent."""

    worker: str
    pid: int
    reason: Literal["ready"] = field(default="ready", init=False)


@dataclass(frozen=True, slots=True)
class Idle:
    """The agent is parked with nothing to take, and has been `since` then."""

    since: datetime
    reason: Literal["idle"] = field(default="idle", init=False)


class Wait(Struct, frozen=True):
    """One thing that an agent waits for.

    A `pause` names the agent that has it, or the parent that it comes through. A step's `permit` is followed by each
    `limit` that it needs. One that is being cancelled waits for its `children`. A `larger_budget` names the agent
    whose budget has paused it.
    Any other `type` is `worker`, `step`, `budget`, `call`, `agent`, `message`, `question`, `timer` or `resume`.
    """

    type: str
    subject: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Status:
    """An agent as it is now. `usage` includes its descendants'. If `archived`, some of its log has left Redis."""

    name: str
    kind: str
    parent: str | None
    generation: str
    state: State
    waiting_on: tuple[Wait, ...]
    worker: str | None
    spawned_at: datetime
    last_activity_at: datetime
    usage: Usage
    cause: Cause | None
    forked_from: str | None = None
    tenant: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    priority: Priority = "normal"
    archived: bool = field(default=False, compare=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Message(Generic[T_co]):
    """`channel` is set if it came through one; `thread` is the id of the message that began its thread.

    One that is read from a channel's history has its `reactions`: each emoji, with the names of those who gave it.
    """

    id: str
    data: T_co
    sender: Caller
    at: datetime
    channel: str | None = None
    thread: str | None = None
    mentions: tuple[str, ...] = ()
    metadata: dict[str, Any] | None = None
    reactions: dict[str, tuple[str, ...]] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    """A question for a person. An answer must fit `schema`, or any `edit_schema`. `cursor` is a listing's `after=`."""

    id: str
    agent: str
    kind: str
    question: str
    details: Any
    schema: Any
    edit_schema: Any = None
    asked_at: datetime
    expires_at: datetime | None
    tenant: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    cursor: str = field(default="", repr=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class DeadLetter:
    """Work that was given up. `type` is `call`, `agent`, `event` or `message`; `name` is whose work it was.

    One of the type `gap` tells of events that a listener missed, and can only be discarded.

    - A `call` failed while nobody waited for it, used up its `retries`, crashed its workers, was redriven before, or
      has stored input that is not JSON. A redrive makes a new call, as the same caller and with the same `ctx.id`.
    - An `agent` crashed its workers. A redrive retries it.
    - An `event` used up a listener's retries, crashed it, or did not fit its type. A redrive gives it to that listener
      alone, under the same id.
    - A `message` was unread at an exit, or found a channel member's inbox full. A redrive sends it to that recipient.
    - An actor's `invoke`, `spawn` or `send` that was refused is a letter of the matching type.

    A call with no `retries` is no dead letter if its caller gets the error: by `call`, or by `result()` of the
    `Invocation` that `invoke` gave, which takes the letter back if the failure came first. A retry of an agent takes
    back the letters of its unread messages, since it has them in its inbox. Unread requests and messages of channels
    leave none: the requester is told, and the channel has its history.
    """

    id: str
    type: str
    name: str
    code: str
    error: str
    error_type: str | None
    traceback: str | None = field(repr=False)
    payload: Any
    at: datetime
    tenant: str | None = None
    labels: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Page(Generic[T_co]):
    """Part of a listing. Pass `next` as `after=` for the rest; it is None at the end."""

    items: tuple[T_co, ...]
    next: str | None

    def __iter__(self) -> Iterator[T_co]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)


@dataclass(frozen=True, slots=True)
class SavedState:
    """An actor's latest snapshot as JSON, and the time of its last event. It is `current` if none has followed."""

    data: Any
    at: datetime
    current: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Mapped(Generic[T_co]):
    """One input of `Relay.map`. `created` is False if an earlier run had already started its agent."""

    index: int
    input: Any
    name: str
    outcome: Result[T_co] | Exited
    created: bool

    @property
    def ok(self) -> bool:
        return isinstance(self.outcome, Result)


@dataclass(frozen=True, slots=True, kw_only=True)
class MappedResult(Mapped[T_co]):
    """An input whose agent succeeded. If that gave no final result, the `data` is None and the `result_id` empty."""

    outcome: Result[T_co]

    @property
    def ok(self) -> Literal[True]:
        return True


@dataclass(frozen=True, slots=True, kw_only=True)
class MappedFailure(Mapped[Any]):
    """An input that was refused, or whose agent ended in any other way."""

    outcome: Exited

    @property
    def ok(self) -> Literal[False]:
        return False
