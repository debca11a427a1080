"""Copies a conversation's events to its agent's log, but for those that `recording.py` writes around the steps."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar

from relay_actors import AgentContext
from relay_actors.llm.events import ConversationEvent
from relay_actors.protocols.activity import ActivityWriter

# The writer and the id of the request whose step this task is in. A conversation can have several in flight.
_request: ContextVar[tuple[ActivityWriter, str] | None] = ContextVar("request", default=None)


@asynccontextmanager
async def streaming(ctx: AgentContext, request: str) -> AsyncIterator[None]:
    """Inside a request's step: `forward` only queues, and the events are written in the background."""
    activity = ActivityWriter(ctx)
    token = _request.set((activity, request))
    try:
        async with activity.streaming():
            yield
    finally:
        _request.reset(token)


async def forward(ctx: AgentContext, prefix: str, event: ConversationEvent) -> None:
    """`prefix` makes the conversation's own ids unique among all of the agent's conversations."""
    activity, request = _request.get() or (ActivityWriter(ctx), None)
    id, data = prefix + event.id, event.data
    match event.type:
        case "model.requested":
            activity.model_requested(id, data["model"], data["source"])
        case "model.failed":
            activity.model_failed(id, data["model"], data["error"], data["usage"], data["status"])
            await activity.flush()
        case "text.delta" | "reasoning.delta":
            activity.delta(event.type, id, data["delta"], request=request)
        case "text.completed":
            activity.text_completed(id, data["text"], purpose=data["purpose"])
        case "tool.progress":  # From inside the call's step, which cannot share the writer that opened the call.
            activity.add(event.type, id, name=data["name"], value=data["value"])
    if request is None:
        await activity.flush()
