"""Every failure as one JSON shape, with the library's code."""

from http import HTTPStatus

from fastapi.exceptions import RequestValidationError
from msgspec import Struct
from starlette.exceptions import HTTPException
from starlette.requests import Request

from relay_actors import InvalidPayload, Issue, RelayError

from .responses import Json

_STATUSES = {
    "action_denied": 403,
    "action_not_found": 404,
    "not_found": 404,
    "agent_exited": 409,
    "conflict": 409,
    "limit_exceeded": 413,
    "invalid_input": 422,
    "invalid_payload": 422,
    "invalid_schema": 422,
    "unavailable": 503,
}
# The rest are failures of the app's own work. With a 5xx, proxies and clients would try that work again.
_WORK_FAILED = 424
# A refusal stays short, however many faults the request has and however long their keys are.
_MOST_ISSUES, _LONGEST_ISSUE = 20, 200


class Problem(Struct, frozen=True, omit_defaults=True):
    """`code` is stable; `message` is for people."""

    code: str
    message: str
    issues: tuple[Issue, ...] = ()
    error_type: str | None = None
    invocation_id: str | None = None


class ErrorBody(Struct, frozen=True):
    error: Problem


class Refusal(HTTPException):
    """The gateway's own no."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(status, message, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
        self.code = code


def problem_of(error: RelayError, invocation_id: str | None = None) -> Problem:
    issues = error.issues if isinstance(error, InvalidPayload) else ()
    return Problem(error.code, _writable(str(error)), issues, getattr(error, "error_type", None), invocation_id)


def failed(error: RelayError, invocation_id: str | None = None) -> Json:
    return Json(ErrorBody(problem_of(error, invocation_id)), _STATUSES.get(error.code, _WORK_FAILED))


def refused(error: HTTPException) -> Json:
    code = error.code if isinstance(error, Refusal) else HTTPStatus(error.status_code).name.lower()
    return Json(ErrorBody(Problem(code, _writable(str(error.detail)))), error.status_code, error.headers)


async def handle(request: Request, error: Exception) -> Json:
    if isinstance(error, RelayError):
        return failed(error)
    if isinstance(error, HTTPException):
        return refused(error)
    assert isinstance(error, RequestValidationError)
    issues = tuple(
        Issue(_brief(".".join(map(str, each["loc"]))), _brief(each["msg"])) for each in error.errors()[:_MOST_ISSUES]
    )
    message = "; ".join(f"{issue.path}: {issue.message}" for issue in issues[:5])
    return Json(ErrorBody(Problem("bad_request", message, issues)), 400)


HANDLED = (RelayError, HTTPException, RequestValidationError)


def _brief(text: str) -> str:
    return _writable(text if len(text) <= _LONGEST_ISSUE else text[:_LONGEST_ISSUE] + "...")


def _writable(text: str) -> str:
    """A message can quote a request, whose JSON can hold half of a surrogate pair."""
    return text.encode(errors="backslashreplace").decode()
