"""One operation of an agent's context, and the step that may be running it."""

import asyncio
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import Any, Literal

from msgspec import Struct, field

from ....model.events.entries import Fields
from ....model.limits import Limit
from ....model.results import Wait
from ....store.ids import Dependant, derived_id
from ...capacity.limits import Limiter
from .places import Place

Role = Literal["instant", "step", "resident", "receipt", "work", "rest", "filed"]
"""What it means for the agent while the operation is open.

instant  It is recorded in the next commit.
step     Code runs on this worker, so the agent cannot park.
resident A background step. The agent may park, but stays in this worker's memory until that drains.
receipt  Another shard is about to say that it has accepted something. The agent may park, but is not idle.
work     It waits for a call or an agent, and counts as idle only if that takes a while.
rest     It waits for a message, a person or a time: it is idle.
filed    Nothing waits for it; its outcome is copied to the log in case something will.
"""

TIMED_OUT = "timed_out"
CANCELLED = "cancelled.0.1"
"""The key of the operation whose outcome raises `CancelledError` in the function. lua/lib/control.lua has it too."""
COMPANION = ".outcome"
"""Ends the key of the operation that files how the call or the child of another one ended."""


_NOWHERE = Place("")


class Step(Struct, eq=False):
    """One attempt at a step. It has `borrowed` the messages that it received: it consumes them if it finishes."""

    lineage: str
    key: str
    name: str
    owner: object
    attempt: int
    variant: str = ""  # Set if it runs again because its arguments have changed.
    borrowed: dict["Operation", tuple[str, Fields]] = field(default_factory=dict)
    operations: set["Operation"] = field(default_factory=set)
    spending: Any = None  # Its `Spending`, once it reserves anything. That does I/O, so nothing here knows it.
    limits: tuple[Limit, ...] = ()
    background: bool = False
    ended: bool = False

    @property
    def id(self) -> str:
        return derived_id(self.lineage, self.key + self.variant)


running_step: ContextVar[Step | None] = ContextVar("running_step", default=None)


class Operation(Struct, eq=False):
    """`key` is `KIND.DIGEST.COUNT`, the same on every replay. One that is made inside a `step` is never replayed.

    `begin` does its work, unless the log shows that it has begun. `undo` takes back what that left waiting.
    `on_record` adds to the commit that holds its outcome. `on_done` is the journal's callback on its future.
    `derive` makes the ids and addresses that come from its key, which changes if it adopts a record.
    Receives whose `wants` are equal accept the same messages.
    """

    key: str
    kind: str
    name: str
    arguments: str
    role: Role
    future: asyncio.Future[Fields]
    step: Step | None
    place: Place = _NOWHERE
    ancestry: tuple[str, ...] = ()
    digests: str = ""
    has_id: bool = False
    redone: bool = False
    derive: Callable[[], None] | None = None
    subject: Callable[[], Fields] | None = None
    companion: "Operation | None" = None
    dependant: Dependant | None = None
    wait: Wait | None = None
    needs: tuple[Limiter, ...] = ()  # A step that has had no attempt yet is waiting for these.
    reserves_tokens: bool = False  # Only the step knows how many, so no worker can get them for it while it is queued.
    midway: bool = False  # A step that waits to reserve has started its function, so it cannot simply be dropped.
    timeout_ms: int | None = None
    begin: Callable[[], None] | None = None
    undo: Callable[[], None] | None = None
    on_record: Callable[[], None] | None = None
    on_done: Callable[[asyncio.Future[Fields]], None] | None = None
    accepts: Callable[[Fields], bool] | None = None
    wants: Hashable = None
    begun: bool = False
    recorded: bool = False
    added: bool = False

    def settle(self) -> None:
        """It is over. Its hooks refer back to it, and would leave it all to the garbage collector."""
        if self.on_done:
            self.future.remove_done_callback(self.on_done)
        self.begin = self.derive = self.subject = self.undo = self.on_record = self.on_done = self.accepts = None

    def mark(self, fields: Fields) -> Fields:
        """`fields`, as a log entry of this operation."""
        fields["op"] = self.key
        if self.step:
            fields["in_step"] = self.step.name
        if self.added:
            fields["added"] = "1"
        if self.place is not _NOWHERE and (place := self.place.stored(self.key)):
            fields["place"] = place
        if self.has_id:
            fields["with_id"] = "1"
        if self.redone:
            fields["redone"] = "1"
        return fields

    def entry(self, phase: str, fields: Fields) -> Fields:
        family = "step" if self.kind == "step" else "operation"
        own = {"type": f"{family}.{phase}", "operation": self.kind, "name": self.name, "arguments": self.arguments}
        if self.digests:
            own["digests"] = self.digests
        if self.kind == "spawn":
            own["child"] = self.wait.subject if self.wait else ""
        return self.mark(own | (self.subject() if self.subject else {}) | fields)

    def __str__(self) -> str:
        return describe(self.kind, self.name, self.arguments)


def phase_of(kind: str, outcome: Fields) -> str:
    """For a timer, running out is success."""
    return "completed" if "value" in outcome or kind in ("sleep", "timer") else "failed"


def describe(kind: str, name: str, arguments: str) -> str:
    return " ".join(filter(None, (kind, name and repr(name), arguments and f"with {arguments}")))


def step_id() -> str:
    """Inside a step: its idempotency key for outside effects, the same in every attempt, takeover and retry."""
    step = running_step.get()
    if step is None:
        raise RuntimeError("step_id() works only inside the function of a ctx.step(...)")
    return step.id
