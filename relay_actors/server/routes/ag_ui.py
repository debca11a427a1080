"""AG-UI."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from ag_ui.core import BaseEvent, RunAgentInput, RunErrorEvent
from starlette.requests import Request
from starlette.responses import Response

from relay_actors.protocols.ag_ui.run import start_run
from relay_actors.protocols.narration.reading import Mark

from ..gateway import gateway_of
from ..responses import streams
from ..routing import AsCaller, LastEventId, Name, guarded_router
from ..sse import EventStream, frame

router = guarded_router("/ag-ui", "AG-UI")


@router.post("/{kind}", response_class=Response, responses=streams("The run's AG-UI events"))
async def run_ag_ui(
    relay: AsCaller, request: Request, kind: Name, body: RunAgentInput, last_event_id: LastEventId = None
) -> Response:
    """A turn of the agent `KIND:THREAD_ID`. It goes on if the reader leaves, and the same request rejoins it."""
    body.model_dump_json()  # What cannot be written back is refused now, and not in the middle of the stream.
    events = await start_run(relay, kind, body, gateway_of(request).tool_behaviors, last_event_id)

    async def frames() -> AsyncGenerator[bytes]:
        async with aclosing(events):
            async for event, mark in events:
                yield _frame(event, mark)

    return EventStream(frames(), lambda problem: _frame(RunErrorEvent(message=problem.message, code=problem.code)))


def _frame(event: BaseEvent, mark: Mark | None = None) -> bytes:
    return frame(event.model_dump_json(by_alias=True), mark and str(mark))
