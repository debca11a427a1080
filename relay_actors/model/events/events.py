"""The events. An attribute that is a `str` is stored as a text field of the same name; any other as JSON."""

from datetime import datetime
from typing import Any, Generic, Protocol

from msgspec import Struct
from typing_extensions import TypeVar

from ..results import Caller, Cause, Wait
from ..usage import Usage

I_co = TypeVar("I_co", covariant=True, default=Any)
O_co = TypeVar("O_co", covariant=True, default=Any)


class _Stored(Protocol):
    """The stream entry that an event was read from."""

    def to_json(self) -> str: ...


class Event(Struct, frozen=True, kw_only=True):
    """Something that happened. An event of a type that this release does not know is a plain `Event`."""

    id: str
    cursor: str
    type: str
    at: datetime
    _entry: _Stored
    tenant: str | None = None
    labels: dict[str, str] = {}

    def to_json(self) -> str:
        """The event as one line of JSON, with its payloads as they were stored. See schemas/events."""
        return self._entry.to_json()

    def __repr__(self) -> str:
        hidden = ("_entry", "cursor", "traceback", *(name for name in ("tenant", "labels") if not getattr(self, name)))
        shown = (name for name in self.__struct_fields__ if name not in hidden)
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


class ActionEvent(Event, Generic[I_co], frozen=True, kw_only=True):
    """What every event of a call has."""

    action: str
    invocation_id: str
    caller: Caller
    input: I_co


class ActionInvoked(ActionEvent[I_co], Generic[I_co], frozen=True, kw_only=True):
    """A call was accepted."""


class ActionProgress(ActionEvent[I_co], Generic[I_co], frozen=True, kw_only=True):
    """A handler reported progress."""

    data: Any


class ActionCompleted(ActionEvent[I_co], Generic[I_co, O_co], frozen=True, kw_only=True):
    """A call gave its output."""

    output: O_co


class ActionFailedEvent(ActionEvent[Any], frozen=True, kw_only=True):
    """A call ended without an output. `input` is raw JSON, since it may be what was wrong."""

    code: str
    error: str
    error_type: str | None = None
    traceback: str | None = None


class ActionDeniedEvent(ActionEvent[Any], frozen=True, kw_only=True):
    """A caller was refused. `input` is raw JSON."""

    reason: str


class AgentEvent(Event, frozen=True, kw_only=True):
    """What every event of an agent has. `op` is the id of its operation; a retry or a fork may have `kept` that."""

    agent: str
    kind: str
    generation: str
    parent: str | None = None
    op: str | None = None
    kept: bool = False


class AgentSpawned(AgentEvent, Generic[I_co], frozen=True, kw_only=True):
    """A generation began. That of a retry has the `earlier_cause` and `earlier_error` of the one before."""

    input: I_co
    result_schema: Any = None
    earlier_cause: str | None = None
    earlier_error: str | None = None


class AgentContinued(AgentEvent, frozen=True, kw_only=True):
    """The agent's function started again on a new input; replay begins here."""

    input: Any
    result_schema: Any = None


class AgentReady(AgentEvent, frozen=True, kw_only=True):
    """A worker started the agent for the first time."""

    worker: str
    pid: int


class AgentProgress(AgentEvent, frozen=True, kw_only=True):
    """The agent reported progress."""

    data: Any


class AgentIdle(AgentEvent, frozen=True, kw_only=True):
    """The agent parked with nothing to take."""

    waiting_on: tuple[Wait, ...] = ()


class AgentResult(AgentEvent, Generic[O_co], frozen=True, kw_only=True):
    """The agent submitted a result."""

    data: O_co
    final: bool
    metadata: dict[str, Any] | None = None

    @property
    def result_id(self) -> str:
        return self.id


class AgentResumed(AgentEvent, frozen=True, kw_only=True):
    """A worker went on with the agent after a `crash`, a `handover` or a `resume`."""

    worker: str
    reason: str
    keep: bool | None = None


class AgentBlocked(AgentEvent, frozen=True, kw_only=True):
    """The agent's code no longer fits its log, or it had a `failure` and is to block on those."""

    error: str
    failure: bool = False
    error_type: str | None = None
    traceback: str | None = None


class AgentPaused(AgentEvent, frozen=True, kw_only=True):
    """The agent was paused `by` someone, or with an ancestor. A budget that pauses it gives a `reason`."""

    by: str | None = None
    reason: str | None = None


class AgentUnpaused(AgentEvent, frozen=True, kw_only=True):
    """The last pause that held the agent was lifted."""

    by: str | None = None


class AgentCancelled(AgentEvent, frozen=True, kw_only=True):
    """`CancelledError` was raised in the agent's function, and its clean-up began."""

    reason: str | None = None


class AgentExitedEvent(AgentEvent, frozen=True, kw_only=True):
    """The last event of a generation. If that was cut short, it says what it was `waiting_on`, and `by` whom.

    `usage` is what the agent and its descendants had spent by then.
    """

    cause: Cause
    usage: Usage = Usage()
    error: str | None = None
    error_type: str | None = None
    traceback: str | None = None
    code: int | None = None
    signal: str | None = None
    by: str | None = None
    waiting_on: tuple[Wait, ...] = ()


class OperationEvent(AgentEvent, frozen=True, kw_only=True):
    """The record of a step or of another operation of the agent's context. In the log only."""

    operation: str
    name: str = ""
    arguments: str = ""
    child: str | None = None
    value: Any = None
    code: str | None = None
    error: str | None = None
    error_type: str | None = None
    traceback: str | None = None
    seconds: float | None = None


class Emitted(AgentEvent, Generic[O_co], frozen=True, kw_only=True):
    """An event of the app's own type: from `ctx.emit`, or with a `version` from an actor's `ctx.record`."""

    data: O_co
    version: int | None = None


class MessageCreated(Event, Generic[O_co], frozen=True, kw_only=True):
    """A message was accepted. `to` is an agent's name or a `#channel`."""

    message_id: str
    to: str
    sender: Caller
    data: O_co
    channel: str | None = None
    thread: str | None = None
    mentions: tuple[str, ...] = ()


class MessageReacted(Event, frozen=True, kw_only=True):
    """`sender` added a reaction to a channel's message, or `removed` it."""

    message_id: str
    channel: str
    sender: Caller
    emoji: str
    removed: bool = False


class MessageEvent(AgentEvent, frozen=True, kw_only=True):
    """The agent took a message from its inbox, or replied to one. In the log only."""

    message_id: str
    sender: Caller
    data: Any
    channel: str | None = None
    thread: str | None = None
    mentions: tuple[str, ...] = ()


class QuestionAsked(AgentEvent, frozen=True, kw_only=True):
    """The agent asked a person."""

    question_id: str
    question: str
    schema: Any
    details: Any = None


class QuestionAnswered(AgentEvent, frozen=True, kw_only=True):
    """A person answered, at `at`."""

    question_id: str
    answer: Any
    by: str


EVENT_TYPES: dict[str, type[Event]] = {
    "action.invoked": ActionInvoked,
    "action.progress": ActionProgress,
    "action.completed": ActionCompleted,
    "action.failed": ActionFailedEvent,
    "action.denied": ActionDeniedEvent,
    "agent.spawned": AgentSpawned,
    "agent.continued": AgentContinued,
    "agent.ready": AgentReady,
    "agent.progress": AgentProgress,
    "agent.idle": AgentIdle,
    "agent.result": AgentResult,
    "agent.resumed": AgentResumed,
    "agent.blocked": AgentBlocked,
    "agent.paused": AgentPaused,
    "agent.unpaused": AgentUnpaused,
    "agent.cancelled": AgentCancelled,
    "agent.exited": AgentExitedEvent,
    "step.completed": OperationEvent,
    "step.failed": OperationEvent,
    "operation.started": OperationEvent,
    "operation.completed": OperationEvent,
    "operation.failed": OperationEvent,
    "message.created": MessageCreated,
    "message.reacted": MessageReacted,
    "message.received": MessageEvent,
    "message.replied": MessageEvent,
    "question.asked": QuestionAsked,
    "question.answered": QuestionAnswered,
}
FAMILIES = frozenset(name.partition(".")[0] for name in EVENT_TYPES)
LOG_ONLY = frozenset(
    name for name, event in EVENT_TYPES.items() if event in (AgentContinued, OperationEvent, MessageEvent)
)
