"""On whose behalf a `Relay` acts, and the job on a worker, if any, whose code is using it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import NamedTuple, Protocol, TypeVar

from msgspec import Struct, field

from ..model.marks import UNMARKED, Marks
from ..model.results import Caller
from ..store.commands.base import Effect
from ..store.commands.messaging import Send
from ..store.store import Store

E = TypeVar("E", bound=Effect[object])


# Each message waits for the one before it, so the earliest channels have long been dealt with.
_CHANNELS_FOLLOWED = 4


class Scope(Struct):
    """The caller, and what comes with being a handler or an agent.

    `chain` lists the actors whose turns wait on this code. Code that is `replayed` gets its headers only if its command
    is really sent. A `remote` caller is one that a service acts for; `named_by` is the one that named this agent.
    What it starts inherits its `marks`; a `confined` caller has no other tenant's work.
    """

    caller: Caller
    chain: tuple[str, ...] = ()
    occasion: str | None = None
    replayed: bool = False
    remote: bool = False
    named_by: str | None = None
    marks: Marks = UNMARKED
    confined: bool = False
    channels: dict[str, None] = field(default_factory=dict)
    _counts: dict[str, int] = field(default_factory=dict)

    def derived_key(self, target: str) -> str | None:
        """A key that is the same when this occasion, such as a listener's event, comes again."""
        if self.occasion is None:
            return None
        count = self._counts[target] = self._counts.get(target, 0) + 1
        return f"{self.occasion}\0{target}\0{count}"

    def in_order(self, message: Send) -> Send:
        """For one that goes through an outbox: it is not to overtake what this caller has sent to `channels`."""
        message.follows = tuple(channel for channel in self.channels if channel != message.to)
        if message.is_broadcast:
            self.channels.pop(message.to, None)
            self.channels[message.to] = None
            if len(self.channels) > _CHANNELS_FOLLOWED:
                del self.channels[next(iter(self.channels))]
        return message

    def stored(self) -> tuple[str, str | None, str | None]:
        """The caller's name, type and kind, with the usual type left out."""
        caller = self.caller
        return caller.name, None if caller.type == "client" else caller.type, caller.kind


class Awaited(NamedTuple):
    """A call, an agent, or neither. It is `foreign` if it may depend on the backlog. `fail` ends the wait."""

    call: str | None = None
    agent: str | None = None
    foreign: bool = False
    fail: Callable[[Exception], None] | None = None


class RunningJob(Protocol):
    def nests_in(self, store: Store) -> bool:
        """Whether it holds a slot of a worker of that namespace."""

    def waiting(self, awaited: Awaited, store: Store) -> AbstractContextManager[object]: ...


running_job: ContextVar[RunningJob | None] = ContextVar("running_job", default=None)
"""It follows the code, not `ctx.relay`, since a handler can wait through any `Relay`."""


def waiting_on(awaited: Awaited, store: Store) -> AbstractContextManager[object]:
    """While this lasts, a running job lends its slot."""
    return job.waiting(awaited, store) if (job := running_job.get()) else nullcontext()


def marked(command: E, store: Store) -> E:
    """What a running job starts or wakes may have a slot that it lends."""
    if (job := running_job.get()) and job.nests_in(store):
        command.nested = "1"
    return command
