"""Every error the library raises on purpose."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .durations import Duration, optional_seconds

if TYPE_CHECKING:
    from .results import Exited


@dataclass(frozen=True, slots=True)
class Issue:
    """One thing wrong with a payload: `path` reads `$.leads[0].score`, `message` "must be at most 100, got 140"."""

    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.path} {self.message}"


class TryAgain(Exception):
    """For an action, a step, an actor's turn or a listener to raise: run again `after` a pause, whatever `retries` is.

    Nothing but the code that raises it bounds it, so look at `ctx.attempt`, or in a step at `current_work().attempt`.
    With `after=None` the pause is that of `backoff`.

    It raises `ctx.attempt`, so it counts towards `retries` for later errors. An action holds no slot during the pause.
    A step, an actor's turn and a listener pause on their worker.
    """

    def __init__(self, after: Duration | None = 0) -> None:
        self.after = optional_seconds(after, "after")
        super().__init__(self.after)

    def __str__(self) -> str:
        return "try again" if self.after is None else f"try again in {self.after:g} s"


class GiveUp(Exception):
    """For an action, a step, an actor's turn or a listener to raise: fail now, whatever `retries` is left."""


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


class NotFound(RelayError):
    """No such agent, kind, invocation or question, or it has expired."""

    code = "not_found"


class Conflict(RelayError):
    """A name or an idempotency key is taken by something else, or the request no longer applies."""

    code = "conflict"


class ActionNotFound(RelayError):
    """No worker ever announced the action, or it was unregistered."""

    code = "action_not_found"


class ActionDenied(RelayError):
    """`available_to` or the action's policy refused the caller."""

    code = "action_denied"


class RemoteError(RelayError):
    """Code failed elsewhere, or earlier. `error_type` and `traceback` describe its exception, if there was one."""

    def __init__(
        self, message: str, *, code: str | None = None, error_type: str | None = None, traceback: str | None = None
    ) -> None:
        super().__init__(message)
        if code:
            self.code = code
        self.error_type = error_type
        self.traceback = traceback
        if traceback:
            self.add_note(f"\nRemote traceback:\n{traceback.rstrip()}")


class ActionFailed(RemoteError):
    """A call ended without an output: `code` is `action_failed`, `timeout`, `cancelled` or `crashed`."""

    code = "action_failed"


class StepFailed(RemoteError):
    """A step's last attempt failed: `code` is `step_failed` or `timeout`."""

    code = "step_failed"


class UnknownCost(RelayError):
    """A budget in `usd` could not count a request to a model, since nothing gives its cost.

    No request is sent to a provider that never reports costs. With any other, the agent fails at the first reply that
    has no cost, or no usage to price. Requests whose cost only the reply can tell go one at a time.
    """

    code = "unknown_cost"


class AgentExited(RelayError):
    """The agent ended before it could do what was asked. `exited` says how, where that is known."""

    code = "agent_exited"

    def __init__(self, message: str, exited: "Exited | None" = None) -> None:
        super().__init__(message)
        self.exited = exited

    @property
    def cause(self) -> str | None:
        return self.exited.cause if self.exited else None
