"""The namespace as a whole, and the caller's place in it."""

from msgspec import Struct
from starlette.requests import Request

from relay_actors import Catalog, Overview

from ..responses import Json, gives
from ..routing import AsCaller, guarded_router

router = guarded_router("/api", "namespace")


class CallerSession(Struct, omit_defaults=True):
    name: str
    read_only: bool
    namespace: str
    tenant: str | None = None


@router.get("/session", responses=gives(CallerSession))
async def get_session(relay: AsCaller, request: Request) -> Json:
    """Who the caller is."""
    read_only = request.scope["relay_actors"]["access"].read_only
    return Json(CallerSession(relay.name, read_only, relay.namespace, relay.tenant))


@router.get("/overview", responses=gives(Overview))
async def get_overview(relay: AsCaller) -> Json:
    """Workers, backlogs, listeners' lag, and what ended in the last hour."""
    return Json(await relay.overview())


@router.get("/catalog", responses=gives(Catalog))
async def get_catalog(relay: AsCaller) -> Json:
    """Every action and kind of agent that a worker has announced, with its JSON Schemas."""
    return Json(await relay.catalog())
