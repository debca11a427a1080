"""The namespace as a whole, and the caller's place in it."""

from typing import Annotated

from fastapi import Query
from msgspec import Struct
from pydantic import AwareDatetime
from starlette.requests import Request

from relay_actors import ArchiveInfo, Catalog, Overview, UsageTotal

from ..responses import Json, gives
from ..routing import AsCaller, Labels, guarded_router

router = guarded_router("/api", "namespace")


class CallerSession(Struct, omit_defaults=True):
    name: str
    read_only: bool
    namespace: str
    tenant: str | None = None


class ArchiveState(Struct):
    archive: ArchiveInfo | None


class UsageTotals(Struct):
    items: list[UsageTotal]


@router.get("/session", responses=gives(CallerSession))
async def get_session(relay: AsCaller, request: Request) -> Json:
    """Who the caller is."""
    read_only = request.scope["relay_actors"]["access"].read_only
    return Json(CallerSession(relay.name, read_only, relay.namespace, relay.tenant))


@router.get("/overview", responses=gives(Overview))
async def get_overview(relay: AsCaller) -> Json:
    """Workers, backlogs, listeners' lag, and what ended in the last hour."""
    return Json(await relay.overview())


@router.get("/archive", responses=gives(ArchiveState))
async def get_archive(relay: AsCaller) -> Json:
    """Whether the archive answers, and how much waits to move there. It is null if the namespace has none."""
    return Json(ArchiveState(await relay.archive()))


@router.get("/usage", responses=gives(UsageTotals))
async def get_usage(
    relay: AsCaller,
    labels: Labels,
    by: Annotated[tuple[str, ...], Query(description="tenant, kind, model, day or a label's key")] = (),
    kind: str | None = None,
    tenant: str | None = None,
    since: AwareDatetime | None = None,
    until: AwareDatetime | None = None,
) -> Json:
    """What agents have spent, in groups. It needs an archive."""
    return Json(UsageTotals(await relay.usage(by, kind=kind, tenant=tenant, labels=labels, since=since, until=until)))


@router.get("/catalog", responses=gives(Catalog))
async def get_catalog(relay: AsCaller) -> Json:
    """Every action and kind of agent that a worker has announced, with its JSON Schemas."""
    return Json(await relay.catalog())
