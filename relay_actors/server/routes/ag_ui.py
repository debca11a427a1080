"""AG-UI."""

from ag_ui.core import BaseEvent, RunAgentInput, RunErrorEvent
from sse_starlette import ServerSentEvent
from starlette.requests import Request
from starlette.responses import Response

from relay_actors.protocols.ag_ui.run import start_run
from relay_actors.protocols.narration.reading import Position

from ..responses import streams
from ..routing import AsCaller, LastEventId, Name, exact_body, gateway_of, guarded_router
from ..sse import event_stream, frame

router = guarded_router("/ag-ui", "AG-UI")


@router.post("/{kind}", response_class=Response, responses=streams("The run's AG-UI events"))
async def run_ag_ui(
    relay: AsCaller, request: Request, kind: Name, body: RunAgentInput, last_event_id: LastEventId = None
) -> Response:
    """A turn of the agent `KIND:THREAD_ID`. It goes on if the reader leaves, and the same request rejoins it."""
    body.model_dump_json()  # What cannot be written back is refused now, and not in the middle of the stream.
    exact = await exact_body(request)
    body.forwarded_props = exact.get("forwardedProps", body.forwarded_props)
    for entry, given in zip(body.resume or (), exact.get("resume") or (), strict=True):
        entry.payload = given.get("payload")
    events = await start_run(relay, kind, body, gateway_of(request).tool_behaviors, last_event_id)
    return event_stream(
        request, events, _frame, lambda problem: _frame(RunErrorEvent(message=problem.message, code=problem.code))
    )


def _frame(event: BaseEvent, position: Position | None = None) -> ServerSentEvent:
    return frame(event.model_dump_json(by_alias=True), position)
