"""Every error the library raises on purpose."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Issue:
    """One thing wrong with a payload: `path` reads `$.leads[0].score`, `message` "must be at most 100, got 140"."""

    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.path} {self.message}"


class RelayError(Exception):
    """The base of the library's errors. `code` is stable; the message is for people."""

    code = "error"


class InvalidPayload(RelayError):
    """A value breaks its type, or could not be read back equal."""

    code = "invalid_payload"

    def __init__(self, message: str, issues: Sequence[Issue] = ()) -> None:
        super().__init__(message)
        self.issues = tuple(issues)


class InvalidInput(InvalidPayload):
    """An input, a message or an answer was refused."""

    code = "invalid_input"


class InvalidOutput(InvalidPayload):
    """An output or a result was refused."""

    code = "invalid_output"


class InvalidSchema(RelayError, TypeError):
    """A type or a JSON Schema cannot serve as a payload type."""

    code = "invalid_schema"


class LimitExceeded(RelayError):
    """One of the `Settings` limits was passed, or Redis is out of memory."""

    code = "limit_exceeded"


class Unavailable(RelayError):
    """Redis did not answer in time, or cannot be used."""

    code = "unavailable"
