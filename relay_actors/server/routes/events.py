"""Agents' logs and the feed, as pages and as streams."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import timedelta
from typing import Annotated, Any, Literal

import msgspec
from fastapi import Query
from pydantic import AwareDatetime
from starlette.requests import Request
from starlette.responses import Response

from relay_actors import Event, Page
from relay_actors.protocols.narration.reading import log_of

from ..responses import Json, gives, streams
from ..routing import AsCaller, LastEventId, Name, PageSize, guarded_router
from ..sse import event_stream

router = guarded_router("/api", "events")

Children = Annotated[bool, Query(description="Weave in the logs of all its descendants")]
After = Annotated[str | None, Query(description="The `cursor` of the last event that the caller has")]

_FRAMES = "A frame for each event, with its `cursor` as the `id`"


@router.get("/agents/{name}/events", responses=gives(Page[dict[str, Any]]))
async def list_agent_events(
    relay: AsCaller,
    name: Name,
    after: After = None,
    children: Children = False,
    type: Annotated[str | None, Query(description="Only those of this type, such as `question.answered`")] = None,
    limit: PageSize = 200,
) -> Json:
    """A page of what an agent's log holds. `next` is null when that is all, for now."""
    page: list[Event] = []
    async with log_of(await relay.attach(name), after, follow=False, children=children) as events:
        async for event in events:
            if type not in (None, event.type):
                continue
            if len(page) == limit:
                return _page(page, page[-1].cursor)
            page.append(event)
    return _page(page, None)


@router.get("/agents/{name}/stream", response_class=Response, responses=streams(f"{_FRAMES}; then `event: end`"))
async def stream_agent_events(
    relay: AsCaller,
    request: Request,
    name: Name,
    after: After = None,
    children: Children = False,
    last_event_id: LastEventId = None,
) -> Response:
    """What an agent's log holds and then what comes, until its exit."""
    agent, cursor = await relay.attach(name), last_event_id or after
    async with log_of(agent, cursor, follow=False, children=False) as events:
        await anext(events, None)  # A bad cursor gets a status of its own, which it cannot once the stream has begun.

    async def frames() -> AsyncGenerator[tuple[Any, ...]]:
        async with log_of(agent, cursor, follow=True, children=children) as events:
            async for event in events:
                yield event.to_json(), event.cursor
        yield {}, None, "end"

    return event_stream(request, frames())


@router.get("/events", response_class=Response, responses=streams(_FRAMES))
async def stream_feed(
    relay: AsCaller,
    request: Request,
    type: Annotated[str, Query(description="Such as `action.completed` or `agent.*`")] = "*",
    after: Annotated[str | None, Query(description="A `cursor`, or `oldest`; by default, the present")] = None,
    last_event_id: LastEventId = None,
) -> Response:
    """The public events of every action and agent."""
    cursor = last_event_id or after or await relay.cursor()
    events = relay.events(type, cursor)

    async def frames() -> AsyncGenerator[tuple[Any, ...]]:
        # A reader that is cut off before its first event must also have a place to go on from.
        yield {}, cursor, "start"
        async with aclosing(events):
            async for event in events:
                yield event.to_json(), event.cursor

    return event_stream(request, frames())


@router.get("/failures", responses=gives(Page[dict[str, Any]]))
async def list_failures(
    relay: AsCaller, of: Literal["calls", "agents"], minute: AwareDatetime, after: After = None, limit: PageSize = 100
) -> Json:
    """The events behind a count of failures in the overview, for the `minute` that began at that time."""
    found: list[Event] = []
    type = "action.failed" if of == "calls" else "agent.exited"
    just_before = minute.timestamp() > 0 and minute - timedelta(milliseconds=1)
    async with aclosing(relay.events(type, after or just_before or "oldest", follow=False)) as events:
        async for event in events:
            if event.at - minute >= timedelta(minutes=1):
                break
            if getattr(event, "cause", None) not in ("completed", "released"):
                found.append(event)
            if len(found) == limit:
                return _page(found, event.cursor)
    return _page(found, None)


def _page(events: list[Event], next: str | None) -> Json:
    return Json(Page(tuple(msgspec.Raw(event.to_json()) for event in events), next))
