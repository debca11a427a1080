"""An event-sourced actor framework on Redis Streams."""

from .client.agent_handle import AgentHandle
from .client.blocking.handles import BlockingAgentHandle, BlockingChannel, BlockingInvocation
from .client.blocking.relay import BlockingRelay
from .client.blocking.subscription import BlockingSubscription
from .client.channel import Channel
from .client.feed import Subscription
from .client.invocation import Invocation
from .client.relay import Relay
from .model.actor import Actor
from .model.app import App
from .model.catalog import ActionInfo, AgentInfo, Catalog
from .model.decorators import AgentOptions
from .model.errors import (
    ActionDenied,
    ActionFailed,
    ActionNotFound,
    AgentExited,
    Conflict,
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
)
from .model.events import (
    ActionCompleted,
    ActionDeniedEvent,
    ActionEvent,
    ActionFailedEvent,
    ActionInvoked,
    ActionProgress,
    AgentBlocked,
    AgentContinued,
    AgentEvent,
    AgentExitedEvent,
    AgentIdle,
    AgentProgress,
    AgentReady,
    AgentResult,
    AgentResumed,
    AgentSpawned,
    Emitted,
    Event,
    MessageCreated,
    MessageEvent,
    OperationEvent,
    QuestionAnswered,
    QuestionAsked,
)
from .model.handles import Action, ActorAction, Agent
from .model.instruments import Instrument, Work, current_work
from .model.limits import Limit
from .model.outcomes import (
    Caller,
    DeadLetter,
    Exited,
    Idle,
    Mapped,
    Message,
    Page,
    Question,
    Ready,
    Result,
    Status,
    TimedOut,
    Wait,
)
from .model.overview import ListenerInfo, MinuteTally, Overview, QueueInfo, WorkerInfo
from .model.payloads import Schema
from .model.predicates import MessagePredicate, Predicate, messages
from .model.servers import ServerInfo
from .model.settings import Settings
from .model.usage import Budget, Usage
from .runtime.actors.context import ActorContext
from .runtime.agents.context import AgentContext
from .runtime.agents.operation import step_id
from .runtime.contexts import ActionContext, ListenerContext
from .runtime.worker import Worker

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
    "ActionProgress",
    "Actor",
    "ActorAction",
    "ActorContext",
    "Agent",
    "AgentBlocked",
    "AgentContext",
    "AgentContinued",
    "AgentEvent",
    "AgentExited",
    "AgentExitedEvent",
    "AgentHandle",
    "AgentIdle",
    "AgentInfo",
    "AgentOptions",
    "AgentProgress",
    "AgentReady",
    "AgentResult",
    "AgentResumed",
    "AgentSpawned",
    "App",
    "BlockingAgentHandle",
    "BlockingChannel",
    "BlockingInvocation",
    "BlockingRelay",
    "BlockingSubscription",
    "Budget",
    "Caller",
    "Catalog",
    "Channel",
    "Conflict",
    "DeadLetter",
    "Emitted",
    "Event",
    "Exited",
    "Idle",
    "Instrument",
    "InvalidInput",
    "InvalidOutput",
    "InvalidPayload",
    "InvalidSchema",
    "Invocation",
    "Issue",
    "Limit",
    "LimitExceeded",
    "ListenerContext",
    "ListenerInfo",
    "Mapped",
    "Message",
    "MessageCreated",
    "MessageEvent",
    "MessagePredicate",
    "MinuteTally",
    "NotFound",
    "OperationEvent",
    "Overview",
    "Page",
    "Predicate",
    "Question",
    "QuestionAnswered",
    "QuestionAsked",
    "QueueInfo",
    "Ready",
    "Relay",
    "RelayError",
    "Result",
    "Schema",
    "ServerInfo",
    "Settings",
    "Status",
    "StepFailed",
    "Subscription",
    "TimedOut",
    "TryAgain",
    "Unavailable",
    "Usage",
    "Wait",
    "Work",
    "Worker",
    "WorkerInfo",
    "current_work",
    "messages",
    "step_id",
]
