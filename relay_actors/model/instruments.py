"""The hook for traces, metrics and logs: what an instrument is told, and which are installed in this process."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import Literal, Protocol, Self

import msgspec
from msgspec import Struct, field

Ending = Literal["completed", "failed", "denied", "deferred", "blocked", "suspended", "interrupted"]


class Work(Struct, kw_only=True):
    """One attempt at a call, a step or a listener's event, or one stay of an agent on a worker.

    `name` is the action, the agent's kind, the step or the listener's group. `id` is the invocation's, the agent's
    generation, `step_id()` or the event's. `agent` and `kind` are those of the agent or actor that it belongs to.
    `headers` are what instruments gave when it was sent. `replaying` says that this code has run before.
    `message_headers` are those of the message that the agent took last. `outcome` and the fields after it are set when
    it ends. Only `Instrument.sending` is given a message, whose `name` is its recipient.

    A stay lasts from when a worker takes an agent until it exits or leaves that worker's memory. The outcomes:

    - `completed`, `failed`, `denied`: How it ended. `code`, `error`, `error_type` and `traceback` tell of a failure,
      which may yet be retried.
    - `deferred`: A handler or a step raised `TryAgain`. It is no error, and another attempt follows.
    - `suspended`: The agent is parked or was handed over, and will go on in another stay.
    - `blocked`: The agent's code does not fit its log.
    - `interrupted`: It was ended from outside: a cancellation, a release, a deadline, a budget, the end of a drain or
      a lost lease.

    These count what ran in this process. A call that is cancelled in its queue, or an agent that is released while
    parked, shows only in the events.
    """

    type: Literal["action", "agent", "step", "listener", "message"]
    name: str
    id: str
    agent: str | None = None
    kind: str | None = None
    attempt: int = 1
    headers: Mapping[str, str] = field(default_factory=dict)
    message_headers: Mapping[str, str] = field(default_factory=dict)
    replaying: bool = False
    outcome: Ending | None = None
    code: str | None = None
    error: str | None = None
    error_type: str | None = None
    traceback: str | None = None


class Instrument:
    """Subclass it to watch all the work that this process sends and runs. It is never called for what is replayed.

    Its methods must not block. An error that they raise is logged, and changes nothing about the work.
    As a context manager, it is installed for the length of the block.
    """

    def sending(self, work: Work) -> Mapping[str, str] | None:
        """A call, a spawn or a message is about to be sent. The headers given here travel with it and its events.

        It is also called on the worker, for an agent that arrives with no headers. Headers are text, up to 16 KiB in
        all, and are stored in Redis, so keep secrets out of them. They are no part of an idempotency key or of what a
        replay matches: a second caller who attaches leaves the first one's in place.
        """
        return None

    def running(self, work: Work) -> AbstractContextManager[object]:
        """Entered around the work, whose code sees the context variables that it sets. It sees no exception."""
        return nullcontext()

    def install(self) -> Self:
        """Watch every `Relay` and `Worker` of this process from now on."""
        if self not in installed:
            installed.append(self)
        return self

    def uninstall(self) -> None:
        """Watch no new work."""
        if self in installed:
            installed.remove(self)

    def __enter__(self) -> Self:
        return self.install()

    def __exit__(self, *_: object) -> None:
        self.uninstall()


class Doer(Protocol):
    def _work(self) -> Work: ...


# One list for the process, as `logging`, OpenTelemetry and Prometheus each have one configuration for it.
installed: list[Instrument] = []
# It holds what can describe the work, so that a `Work` is made only for someone who asks.
doing: ContextVar[Doer | None] = ContextVar("doing", default=None)

_decode_headers = msgspec.json.Decoder(dict[str, str]).decode


def current_work() -> Work | None:
    """What the calling code is part of, in a handler, an agent, a step, and their tasks and threads. Otherwise None."""
    doer = doing.get()
    return None if doer is None else doer._work()


def headers_in(stored: str | None) -> dict[str, str]:
    """Unreadable headers cost a trace, and must not cost the work."""
    try:
        return _decode_headers(stored or "{}")
    except msgspec.DecodeError:
        return {}
