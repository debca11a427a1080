"""The questions that agents ask people."""

from typing import Annotated, Any

from fastapi import Query
from starlette.requests import Request
from starlette.responses import Response

from relay_actors import Page, Question

from ..responses import Json, gives
from ..routing import AsCaller, Body, Labels, Name, guarded_router, member_text

router = guarded_router("/api/questions", "questions")


class AnswerRequest(Body):
    value: Any


@router.get("", responses=gives(Page[Question]))
async def list_questions(
    relay: AsCaller,
    labels: Labels,
    agent: str | None = None,
    tenant: str | None = None,
    limit: Annotated[int | None, Query(ge=1, le=1000, description="By default, all")] = None,
    after: str | None = None,
) -> Json:
    """The open questions, oldest first."""
    # One more than was asked for tells whether there is a next page.
    found = await relay.questions(agent=agent, tenant=tenant, labels=labels, limit=limit and limit + 1, after=after)
    return Json(Page(tuple(found[:limit]), found[limit - 1].cursor if limit and len(found) > limit else None))


@router.post("/{id}/answer", status_code=204)
async def answer_question(relay: AsCaller, request: Request, id: Name, body: AnswerRequest) -> Response:
    """Answer in the caller's name. The value must fit the question's `schema`, and the first answer wins."""
    await relay.answer(id, await member_text(request, "value"))
    return Response(status_code=204)
