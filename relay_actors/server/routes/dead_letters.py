"""Work that was given up."""

from msgspec import Struct

from relay_actors import DeadLetter, Page

from ..responses import Json, gives
from ..routing import AsCaller, Labels, Name, PageSize, guarded_router

router = guarded_router("/api/dead-letters", "dead letters")


class Redriven(Struct):
    """A call has a new invocation; other work has none."""

    invocation_id: str | None


class Discarded(Struct):
    discarded: bool


@router.get("", responses=gives(Page[DeadLetter]))
async def list_dead_letters(
    relay: AsCaller, labels: Labels, tenant: str | None = None, limit: PageSize = 100, after: str | None = None
) -> Json:
    return Json(await relay.dead_letters(tenant=tenant, labels=labels, limit=limit, after=after))


@router.post("/{id}/redrive", responses=gives(Redriven))
async def redrive_dead_letter(relay: AsCaller, id: Name) -> Json:
    """Send the work again, in its first caller's name, and delete the letter."""
    invocation = await relay.redrive(id)
    return Json(Redriven(invocation.id if invocation else None))


@router.delete("/{id}", responses=gives(Discarded))
async def discard_dead_letter(relay: AsCaller, id: Name) -> Json:
    """False if it was gone."""
    return Json(Discarded(await relay.discard(id)))
