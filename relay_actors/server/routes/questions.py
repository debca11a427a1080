"""The questions that agents ask people."""

from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from relay_actors import Page, Question

from ..responses import Json, gives
from ..routing import AsCaller, Body, Name, guarded_router, member_text

router = guarded_router("/api/questions", "questions")


class AnswerRequest(Body):
    value: Any


@router.get("", responses=gives(Page[Question]))
async def list_questions(relay: AsCaller, agent: str | None = None) -> Json:
    """Every open question, oldest first."""
    return Json(Page(tuple(await relay.questions(agent=agent)), None))


@router.post("/{id}/answer", status_code=204)
async def answer_question(relay: AsCaller, request: Request, id: Name, body: AnswerRequest) -> Response:
    """Answer in the caller's name. The value must fit the question's `schema`, and the first answer wins."""
    await relay.answer(id, await member_text(request, "value"))
    return Response(status_code=204)
