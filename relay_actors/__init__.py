"""An event-sourced actor framework on Redis Streams."""

from importlib import import_module
from typing import TYPE_CHECKING

from .client.feed import Subscription
from .client.handles.agent import AgentHandle
from .client.handles.channel import Channel
from .client.handles.invocation import Invocation
from .client.queries.archive import UsageFilters
from .client.queries.history import SearchOptions
from .client.queries.listing import AgentFilters
from .client.relay import Relay
from .client.requests import CallOptions, InvokeOptions, MapOptions, RetryOptions, SendOptions, SpawnOptions
from .model.app.actor import Actor
from .model.app.app import App
from .model.app.decorators import ActionOptions, AgentOptions
from .model.app.handles import Action, ActorAction, Agent
from .model.app.schedules import ScheduleInfo, ScheduleOptions
from .model.durations import Duration
from .model.errors import (
    ActionDenied,
    ActionFailed,
    ActionNotFound,
    AgentExited,
    Conflict,
    GiveUp,
    InvalidInput,
    InvalidOutput,
    InvalidPayload,
    InvalidSchema,
    Issue,
    LimitExceeded,
    NotFound,
    RelayError,
    StepFailed,
    TryAgain,
    Unavailable,
    UnknownCost,
)
from .model.events.events import (
    ActionCompleted,
    ActionDeniedEvent,
    ActionEvent,
    ActionFailedEvent,
    ActionInvoked,
    ActionProgress,
    AgentBlocked,
    AgentCancelled,
    AgentContinued,
    AgentEvent,
    AgentExitedEvent,
    AgentIdle,
    AgentPaused,
    AgentProgress,
    AgentReady,
    AgentResult,
    AgentResumed,
    AgentSpawned,
    AgentUnpaused,
    Emitted,
    Event,
    MessageCreated,
    MessageEvent,
    MessageReacted,
    OperationEvent,
    QuestionAnswered,
    QuestionAsked,
)
from .model.events.predicates import MessagePredicate, Named, Predicate, messages
from .model.info import (
    ActionInfo,
    AgentInfo,
    ArchiveInfo,
    Catalog,
    LimitInfo,
    ListenerInfo,
    MinuteTally,
    Overview,
    QueueInfo,
    ServerInfo,
    UsageTotal,
    WorkerInfo,
)
from .model.instruments import Instrument, Work, current_work
from .model.limits import Limit
from .model.marks import MarkOptions, Priority
from .model.payloads import JsonSchema, Schema
from .model.results import (
    Caller,
    Cause,
    DeadLetter,
    Exited,
    Idle,
    Mapped,
    MappedFailure,
    MappedResult,
    Message,
    Page,
    Question,
    Ready,
    Result,
    SavedState,
    State,
    Status,
    TimedOut,
    Wait,
)
from .model.settings import Settings
from .model.usage import Budget, Usage

# A service that only starts work and waits for it needs none of these, so they are loaded when they are first used.
if TYPE_CHECKING:
    from .client.blocking.handles import BlockingAgentHandle, BlockingChannel, BlockingInvocation
    from .client.blocking.relay import BlockingRelay
    from .client.blocking.subscription import BlockingSubscription
    from .runtime.actors.context import ActorContext
    from .runtime.agents.context import AgentContext, StepRunner
    from .runtime.agents.meters import RequestMeter
    from .runtime.agents.replay.operation import step_id
    from .runtime.current import current_context
    from .runtime.execution.contexts import ActionContext, ListenerContext
    from .runtime.worker.worker import Worker
else:
    _HOMES = {
        **dict.fromkeys(("BlockingAgentHandle", "BlockingChannel", "BlockingInvocation"), ".client.blocking.handles"),
        "BlockingRelay": ".client.blocking.relay",
        "BlockingSubscription": ".client.blocking.subscription",
        "ActorContext": ".runtime.actors.context",
        **dict.fromkeys(("AgentContext", "StepRunner"), ".runtime.agents.context"),
        "RequestMeter": ".runtime.agents.meters",
        "step_id": ".runtime.agents.replay.operation",
        "current_context": ".runtime.current",
        **dict.fromkeys(("ActionContext", "ListenerContext"), ".runtime.execution.contexts"),
        "Worker": ".runtime.worker.worker",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        found = globals()[name] = getattr(import_module(_HOMES[name], __name__), name)
        return found

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})


__all__ = [
    "Action",
    "ActionCompleted",
    "ActionContext",
    "ActionDenied",
    "ActionDeniedEvent",
    "ActionEvent",
    "ActionFailed",
    "ActionFailedEvent",
    "ActionInfo",
    "ActionInvoked",
    "ActionNotFound",
    "ActionOptions",
    "ActionProgress",
    "Actor",
    "ActorAction",
    "ActorContext",
    "Agent",
    "AgentBlocked",
    "AgentCancelled",
    "AgentContext",
    "AgentContinued",
    "AgentEvent",
    "AgentExited",
    "AgentExitedEvent",
    "AgentFilters",
    "AgentHandle",
    "AgentIdle",
    "AgentInfo",
    "AgentOptions",
    "AgentPaused",
    "AgentProgress",
    "AgentReady",
    "AgentResult",
    "AgentResumed",
    "AgentSpawned",
    "AgentUnpaused",
    "App",
    "ArchiveInfo",
    "BlockingAgentHandle",
    "BlockingChannel",
    "BlockingInvocation",
    "BlockingRelay",
    "BlockingSubscription",
    "Budget",
    "CallOptions",
    "Caller",
    "Catalog",
    "Cause",
    "Channel",
    "Conflict",
    "DeadLetter",
    "Duration",
    "Emitted",
    "Event",
    "Exited",
    "GiveUp",
    "Idle",
    "Instrument",
    "InvalidInput",
    "InvalidOutput",
    "InvalidPayload",
    "InvalidSchema",
    "Invocation",
    "InvokeOptions",
    "Issue",
    "JsonSchema",
    "Limit",
    "LimitExceeded",
    "LimitInfo",
    "ListenerContext",
    "ListenerInfo",
    "MapOptions",
    "Mapped",
    "MappedFailure",
    "MappedResult",
    "MarkOptions",
    "Message",
    "MessageCreated",
    "MessageEvent",
    "MessagePredicate",
    "MessageReacted",
    "MinuteTally",
    "Named",
    "NotFound",
    "OperationEvent",
    "Overview",
    "Page",
    "Predicate",
    "Priority",
    "Question",
    "QuestionAnswered",
    "QuestionAsked",
    "QueueInfo",
    "Ready",
    "Relay",
    "RelayError",
    "RequestMeter",
    "Result",
    "RetryOptions",
    "SavedState",
    "ScheduleInfo",
    "ScheduleOptions",
    "Schema",
    "SearchOptions",
    "SendOptions",
    "ServerInfo",
    "Settings",
    "SpawnOptions",
    "State",
    "Status",
    "StepFailed",
    "StepRunner",
    "Subscription",
    "TimedOut",
    "TryAgain",
    "Unavailable",
    "UnknownCost",
    "Usage",
    "UsageFilters",
    "UsageTotal",
    "Wait",
    "Work",
    "Worker",
    "WorkerInfo",
    "current_context",
    "current_work",
    "messages",
    "step_id",
]
