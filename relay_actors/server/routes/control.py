"""Pausing, cancelling and deleting agents, and changing limits."""

from typing import Annotated

from msgspec import Struct
from pydantic import Field
from starlette.responses import Response

from relay_actors import LimitInfo, Page

from ..responses import Json, gives
from ..routing import LONGEST_WAIT, AsCaller, Body, Name, Seconds, guarded_router
from .actions import Cancelled

router = guarded_router("/api", "control")


class PauseAgentRequest(Body):
    timeout: Annotated[Seconds, Field(le=LONGEST_WAIT, description="How long to wait for the tree to be quiet")] = 30


class CancelRequest(Body):
    reason: str | None = None
    grace: Seconds = 30


class LimitRequest(Body):
    """A number that is left out is the code's."""

    tenant: str | None = None
    concurrency: int | None = Field(None, ge=0)
    rate: str | None = None
    tokens: str | None = None


class Paused(Struct):
    """`quiet` is false if steps still ran at the timeout. The pause stands."""

    quiet: bool


@router.post("/agents/{name}/pause", responses=gives(Paused))
async def pause_agent(relay: AsCaller, name: Name, body: PauseAgentRequest | None = None) -> Json:
    """Have an agent and its attached descendants start nothing new, until it is resumed."""
    return Json(Paused(await (await relay.attach(name)).pause((body or PauseAgentRequest()).timeout)))


@router.post("/agents/{name}/cancel", responses=gives(Cancelled))
async def cancel_agent(relay: AsCaller, name: Name, body: CancelRequest | None = None) -> Json:
    """End an agent and its attached descendants, after their clean-up. False if it had ended already."""
    body = body or CancelRequest()
    return Json(Cancelled(await (await relay.attach(name)).cancel(body.reason, grace=body.grace)))


@router.delete("/agents/{name}", status_code=204)
async def delete_agent(relay: AsCaller, name: Name) -> Response:
    """Erase an agent that has exited with its exited descendants, or an actor that has no open call."""
    await relay.delete(name)
    return Response(status_code=204)


@router.get("/limits", responses=gives(Page[LimitInfo]))
async def list_limits(relay: AsCaller) -> Json:
    """Every limit, and each tenant's share that is set or in use, with what holds and awaits it."""
    return Json(Page(tuple(await relay.limits()), None))


@router.put("/limits/{name}", status_code=204)
async def set_limit(relay: AsCaller, name: Name, body: LimitRequest) -> Response:
    """Replace the stored numbers of a limit, or of one tenant's share."""
    await relay.set_limit(name, **body.model_dump())
    return Response(status_code=204)
