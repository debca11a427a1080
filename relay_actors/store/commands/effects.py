"""Commands that move effects from outboxes and timers to their shards."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from ..queues import Queue
from . import agents, calls, messaging
from .base import Command, Effect, OnAgent, entries_in

_EFFECTS: dict[str, type[Effect[Any]]] = {
    "invoke": calls.Invoke,
    "cancel": calls.Cancel,
    "cancel_unstarted": calls.CancelIfUnstarted,
    "acknowledge": calls.AcknowledgeFailure,
    "spawn": agents.Spawn,
    "release": agents.Release,
    "watch": agents.Watch,
    "unwatch": agents.Unwatch,
    "send": messaging.Send,
    "join": messaging.Join,
    "leave": messaging.Leave,
    # These are made in Lua; of each, only what it acts on is needed here.
    "due": calls.OnCall,
    **dict.fromkeys(
        ("outcome", "timeout", "deadline", "expire", "orphans", "adopt", "spend", "mail", "joined"), OnAgent
    ),
}


def read_effect(text: str) -> Effect[Any] | None:
    """The command in an outbox entry or a timer, or None if this release cannot read it."""
    try:
        fields = msgspec.json.decode(text, type=dict)
        effect = _EFFECTS.get(str(fields.pop("type", None)))
        return msgspec.convert(fields, effect) if effect else None
    except msgspec.DecodeError:
        return None


class Census(NamedTuple):
    """What hints may have missed: the queues with unread entries, and the worker whose lease ends first, and when."""

    backlog: list[Queue]
    first_to_expire: str | None
    expires_in: float


class Swept(NamedTuple):
    """The effects to deliver now, those of the outbox each with its position, and the seconds to the next timer."""

    outbox: list[tuple[str, str]]
    timers: list[str]
    next_timer: float | None
    census: Census | None


class Sweep(Command[Swept], kw_only=True):
    """`delivered` is the last outbox entry that this worker has delivered, if its last sweep left it `carrying` any."""

    script = "workers/sweep"

    worker: str
    delivered: str | None = None
    carrying: bool = False
    census: bool = False

    def result(
        self,
        outbox: list[Any],
        timers: list[str],
        next_ms: int,
        backlog: Sequence[str] = (),
        first: str = "",
        ms: int = 0,
    ) -> Swept:
        effects = [(position, fields.get("effect", "")) for position, fields in entries_in(outbox)]
        census = Census(list(map(Queue, backlog)), first or None, ms / 1000) if self.census else None
        return Swept(effects, timers, None if next_ms < 0 else next_ms / 1000, census)


class Deliver(Command[None], kw_only=True):
    """An outbox entry has a `source` and a `position`, and `previous` is the one before it for the same shard."""

    script = "workers/deliver"

    effect: str
    touches: list[str]
    source: str | None = None
    position: str | None = None
    previous: str | None = None

    def keys(self) -> Sequence[str]:
        return self.touches
