"""Schedules."""

from typing import Any, Literal

from msgspec import Struct
from starlette.requests import Request

from relay_actors import ScheduleInfo

from ..responses import Json, gives
from ..routing import AsCaller, Body, MarkedBody, Name, Seconds, guarded_router, member_text

router = guarded_router("/api/schedules", "schedules")


class ScheduleRequest(MarkedBody):
    """`target` is an action's name or an agent's kind."""

    when: str
    target: str
    input: Any = None
    timezone: str = "UTC"
    overlap: Literal["skip", "queue", "allow"] = "skip"
    catch_up: Seconds | None = None
    paused: bool | None = None


class PauseRequest(Body):
    paused: bool


class Schedules(Struct):
    items: list[ScheduleInfo]


class Scheduled(Struct):
    name: str


class Unscheduled(Struct):
    removed: bool


@router.get("", responses=gives(Schedules))
async def list_schedules(relay: AsCaller) -> Json:
    return Json(Schedules(await relay.schedules()))


@router.put("/{name}", responses=gives(Scheduled))
async def put_schedule(relay: AsCaller, name: Name, body: ScheduleRequest, request: Request) -> Json:
    """Create or update a schedule. Its calls are made in this caller's name."""
    options = body.model_dump(exclude={"when", "target", "input"})
    await relay.schedule(name, body.when, body.target, await member_text(request, "input"), **options)
    return Json(Scheduled(name))


@router.patch("/{name}", responses=gives(Scheduled))
async def pause_schedule(relay: AsCaller, name: Name, body: PauseRequest) -> Json:
    """Pause a schedule, or let it go on."""
    await relay.schedule(name, paused=body.paused)
    return Json(Scheduled(name))


@router.delete("/{name}", responses=gives(Unscheduled))
async def remove_schedule(relay: AsCaller, name: Name) -> Json:
    """False if there was none. Its runs go on."""
    return Json(Unscheduled(await relay.unschedule(name)))
