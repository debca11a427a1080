"""Errors on their way through Redis: flat text fields out, the right exception back."""

import traceback
from collections.abc import Mapping

import msgspec

from ..user_code import message_of, ungrouped
from ..user_code import storable as storable
from .errors import (
    ActionDenied,
    ActionFailed,
    ActionNotFound,
    AgentExited,
    Conflict,
    InvalidInput,
    InvalidOutput,
    InvalidPayload,
    Issue,
    LimitExceeded,
    NotFound,
    RelayError,
    Unavailable,
)

Outcome = dict[str, str]
"""How a call or an operation ended: `value`, or `code` and `error` with the optional fields of `failure`.

An attempt's may also say what is to follow, whatever the retries: `again_after` some seconds, or nothing if `final`.
"""

_INVALID = {error.code: error for error in (InvalidInput, InvalidOutput)}
_PLAIN = {
    error.code: error
    for error in (ActionDenied, ActionNotFound, AgentExited, Conflict, LimitExceeded, NotFound, Unavailable)
}
_RETRIED = ("action_failed", "step_failed", "listener_failed", "timeout")
_ACTION_FAILURES = {"action_failed", "timeout", "cancelled", "crashed"}


def failure(code: str, error: BaseException) -> Outcome:
    """An exception from users' code."""
    error = ungrouped(error)
    return {
        "code": code,
        "error": message_of(error) or type(error).__name__,
        "error_type": type(error).__name__,
        "traceback": storable("".join(traceback.format_exception(error))),
    }


def is_retried(outcome: Outcome) -> bool:
    """Whether another attempt could end otherwise: users' code raised, or ran out of time."""
    return outcome.get("code") in _RETRIED


def summary(outcome: Mapping[str, str]) -> str:
    """A failure in one line. The message of a `KeyError`, say, tells little without its type."""
    error, error_type = outcome["error"], outcome.get("error_type")
    return error if error_type in (None, error) else f"{error_type}: {error}"


def refusal(error: RelayError) -> Outcome:
    """One of the library's own errors, which needs no traceback."""
    outcome = {"code": error.code, "error": storable(str(error))}
    if isinstance(error, InvalidPayload):
        issues = [(storable(issue.path), storable(issue.message)) for issue in error.issues[:20]]
        outcome["issues"] = msgspec.json.encode(issues).decode()
    return outcome


def error_from(outcome: Mapping[str, str]) -> RelayError:
    """The exception that a stored failure stands for."""
    code, message = outcome["code"], outcome.get("error", "")
    if code in _PLAIN:
        return _PLAIN[code](message)
    if code in _INVALID:
        return _INVALID[code](message, [Issue(*pair) for pair in msgspec.json.decode(outcome.get("issues", "[]"))])
    if code in _ACTION_FAILURES:
        error_type = outcome.get("error_type")
        where = "".join(f"{part}: " for part in (outcome.get("action"), error_type) if part)
        return ActionFailed(where + message, code=code, error_type=error_type, traceback=outcome.get("traceback"))
    error = RelayError(message)
    error.code = code
    return error
