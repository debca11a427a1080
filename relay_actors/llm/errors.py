"""What can go wrong in a conversation."""

import importlib
from types import ModuleType

from relay_actors import InvalidPayload, RelayError


class ModelError(RelayError):
    """The provider refused the request, or its stream broke. `status` is the HTTP status, if it was an error.

    `final` says that the same request would end the same way, as with a full context window.

    A stream that breaks after HTTP 200 is a `ModelError` too: an error event, a dropped connection, an end with no
    sign of being whole, or a full context window. It is not retried, since its text may have been shown. None of its
    calls runs and it stays out of the history, so `chat.conversate()` sends the same request again. The error is
    `final` if that would end the same way, as with a full context window, and then a model agent does not try again.
    """

    code = "model_error"

    def __init__(self, message: str, status: int | None = None, *, final: bool = False) -> None:
        super().__init__(message)
        self.status, self.final = status, final


class InvalidCall(InvalidPayload):
    """A call's arguments are invalid, and it was to be executed or has no corrections left."""

    code = "invalid_call"


class ToolError(RelayError):
    """Raise this in a tool to give the model your message as it is. Any other exception comes with its type."""

    code = "tool_error"


class UnhandledCall(RelayError):
    """The caller moved past a tool part under `on_unhandled="raise"`."""

    code = "unhandled_call"


class TurnEnded(RelayError):
    """The turn ended without what was asked of it. `stop` says how, as in `Outcome.stop`."""

    code = "turn_ended"

    def __init__(self, message: str, stop: str = "error") -> None:
        super().__init__(message)
        self.stop = stop


def require(module: str, *, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(f"{module} is not installed: install relay-actors with its [{extra}] extra") from error
