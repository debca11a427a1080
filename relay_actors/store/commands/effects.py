"""Commands that move effects from outboxes and timers to their shards."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from .. import keys
from ..queues import Queue
from . import agents, calls, control, messaging, schedules
from .base import Command, Effect, OnAgent, StreamEntry, entries_in, pairs

_EFFECTS: dict[str, type[Effect[Any]]] = {
    "invoke": calls.Invoke,
    "cancel": calls.Cancel,
    "cancel_unstarted": calls.CancelIfUnstarted,
    "abandon": calls.Abandon,
    "acknowledge": calls.AcknowledgeFailure,
    "spawn": agents.Spawn,
    "release": agents.Release,
    "stop_turn": agents.StopTurn,
    "pause": control.Pause,
    "cancel_agent": control.CancelAgent,
    "watch": agents.Watch,
    "unwatch": agents.Unwatch,
    "send": messaging.Send,
    "join": messaging.Join,
    "leave": messaging.Leave,
    # These are made in Lua; of each, only what it acts on is needed here.
    **dict.fromkeys(("due", "tell_callers"), calls.OnCall),
    **dict.fromkeys(("outcome", "timeout", "deadline", "expire", "orphans", "adopt", "spend"), OnAgent),
    **dict.fromkeys(("enlist", "delist", "stop_loose", "overspent", "fund", "fund_loose"), OnAgent),
    **dict.fromkeys(("pause_above", "pass_down", "grace"), OnAgent),
    "mail": messaging.Mail,
    "tick": schedules.Tick,
    "run_ended": schedules.OnSchedule,
    **dict.fromkeys(("joined", "tell", "wind_up", "unread"), OnAgent),
}

BROADCASTS = "broadcasts"
OUTBOXES = ("outbox", BROADCASTS)


def source_name(shard: int, outbox: str) -> str:
    """The field of `delivered` in which a target keeps its place in that outbox."""
    return f"{shard} {outbox}" if outbox == BROADCASTS else str(shard)


_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


def object_in(text: str) -> dict[str, Any]:
    """The fields of a stored effect or of a dead letter's work. There are none if it is not a JSON object."""
    try:
        return _decode_object(text)
    except msgspec.DecodeError:
        return {}


def read_effect(text: str) -> Effect[Any] | None:
    """The command in an outbox entry or a timer, or None if this release cannot read it."""
    fields = object_in(text)
    effect = _EFFECTS.get(str(fields.pop("type", None)))
    try:
        return msgspec.convert(fields, effect) if effect else None
    except msgspec.ValidationError:
        return None


class Carried(Struct):
    """How far an outbox has been handed on: see lua/lib/carried.lua."""

    position: str = "0-0"
    sent: dict[int, str] = {}
    gone: dict[int, str] = {}


class OutboxPage(NamedTuple):
    """The entries that follow what is `carried`. The last for its own shard was `delivered`. `now` is in ms."""

    outbox: str
    carried: Carried
    entries: list[StreamEntry]
    delivered: str
    now: int


class CarriedReport(Struct, omit_defaults=True):
    """The entries `after` one position were handed on, up to `position`, whose text `begins` so.

    The last for this shard was `delivered`.
    """

    outbox: str
    after: str
    position: str
    begins: str
    sent: dict[int, str]
    delivered: str


class Timer(NamedTuple):
    effect: str
    due: float

    @property
    def follows_effects(self) -> bool:
        """A timeout must not beat an earlier outcome, nor a tick the news that the run before it has ended."""
        return self.effect.startswith(('{"type":"timeout"', '{"type":"tick"'))


class Census(NamedTuple):
    """What hints may have missed: the queues with unread entries, and the worker whose lease ends first, and when."""

    backlog: list[Queue]
    first_to_expire: str | None
    expires_in: float
    audits: dict[str, Carried]


class Swept(NamedTuple):
    """What is to be delivered now, and the seconds to the next timer."""

    page: OutboxPage | None
    timers: list[Timer]
    next_timer: float | None
    census: Census | None


class Sweep(Command[Swept], kw_only=True):
    """A `worker` takes turns with the others, and is `carrying` if its last sweep gave it anything.

    Without one, it gives only a page of the `outbox`, which may be empty.
    """

    script = "workers/sweep"

    worker: str | None = None
    outbox: str | None = None
    report: CarriedReport | None = None
    carrying: bool = False
    census: bool = False
    auditing: bool = False

    def result(self, page: list[Any], timers: list[str], next_ms: int, *census: Any) -> Swept:
        return Swept(
            OutboxPage(page[0], _carried(page[1]), entries_in(page[2]), *page[3:]) if page else None,
            [Timer(effect, float(due)) for effect, due in pairs(timers).items()],
            None if next_ms < 0 else next_ms / 1000,
            _census(*census) if census else None,
        )


_carried = msgspec.json.Decoder(Carried).decode


def _census(backlog: list[str], first: str, ms: int, audits: list[Any]) -> Census:
    queues = list(set(map(Queue.of_stream, backlog)))
    return Census(queues, first or None, ms / 1000, {name: _carried(text) for name, text in audits})


class EraseEffects(Command[None], kw_only=True):
    script = "workers/erase_effects"

    positions: list[str]

    def keys(self) -> Sequence[str]:
        return ("outbox",)


class ConfirmOutbox(Command[None], kw_only=True):
    script = "workers/confirm_outbox"

    outbox: str
    position: str
    sent: dict[int, str]
    keep: int

    def keys(self) -> Sequence[str]:
        return (self.outbox,)


class ReadNextEffect(Command[int | None]):
    """Gives when the oldest effect that is still to be handed on was committed, unless this release cannot read it."""

    script = "workers/read_next_effect"

    def result(self, time: int | None = None, effect: str | None = None) -> int | None:
        return time if effect is None or read_effect(effect) else None


class Deliver(Command[str | None], kw_only=True):
    """An outbox entry has a `source` and a `position`, and `previous` is the one before it for the same shard.

    If that has not come, it does nothing and gives the last that has. With no `effect`, a `position` records a gap.
    """

    script = "workers/deliver"

    effect: str | None = None
    body: str | None = None
    touches: list[str] = []
    source: str | None = None
    position: str | None = None
    previous: str | None = None
    digest: str | None = None

    def keys(self) -> Sequence[str]:
        return (keys.recent(self.source), *self.touches) if self.source else self.touches

    def result(self, reached: str | None = None) -> str | None:
        return reached
