"""Conversations, as the events of a chat window."""

from typing import Any

from msgspec import UNSET
from pydantic import Field
from sse_starlette import ServerSentEvent
from starlette.requests import Request
from starlette.responses import Response

from relay_actors import NotFound, Relay
from relay_actors.protocols.chat_events import conversation_events, turn_events
from relay_actors.protocols.narration.reading import Position
from relay_actors.protocols.narration.turns import Prompt, take_turn

from ..errors import Problem
from ..responses import streams
from ..routing import AsCaller, Body, LastEventId, Name, guarded_router, member_text
from ..sse import event_stream, frame

router = guarded_router("/api/chat", "chat")


class ChatRequest(Body):
    kind: str
    name: str
    message: Any
    id: str | None = Field(None, description="The same id again rejoins that turn, and sends nothing")
    input: Any = Field(None, description="If present, the spawn's input; the message then goes to the inbox")


@router.post("", response_class=Response, responses=streams("The turn's events, ending in one `done` or `error`"))
async def send_chat_message(
    relay: AsCaller, request: Request, body: ChatRequest, last_event_id: LastEventId = None
) -> Response:
    """Start that agent or go on with it. The turn goes on if the reader leaves."""
    if last_event_id and not body.id:
        raise ValueError("to rejoin a turn, send the `id` that began it; without one, the message would go in again")
    input = await member_text(request, "input") if "input" in body.model_fields_set else UNSET
    prompt = Prompt(await member_text(request, "message"), body.id, input)
    name = await _own_name(relay, body.name)
    after = await Position.find(await relay.attach(name), last_event_id) if last_event_id else None
    turn = await take_turn(relay, body.kind, name, prompt, rejoining=after is not None)
    return event_stream(request, turn_events(turn, after), on_failure=_broken_off)


@router.get("/{name}", response_class=Response, responses=streams("The past, `caught_up`, what comes, and `end`"))
async def stream_chat(relay: AsCaller, request: Request, name: Name, last_event_id: LastEventId = None) -> Response:
    """The whole conversation, rebuilt from the log and then followed."""
    agent = await relay.attach(await _own_name(relay, name))
    after = await Position.find(agent, last_event_id) if last_event_id else None
    return event_stream(request, conversation_events(agent, after), on_failure=_broken_off)


async def _own_name(relay: Relay, name: str) -> str:
    """A tenant's chat is `TENANT:NAME`, unless the tenant has an agent of just that name."""
    if not relay.tenant or name.startswith(f"{relay.tenant}:"):
        return name
    try:
        return (await relay.attach(name)).name
    except NotFound:
        return f"{relay.tenant}:{name}"


def _broken_off(problem: Problem) -> ServerSentEvent:
    return frame({"type": "error", "message": problem.message, "code": problem.code, "turn": None})
