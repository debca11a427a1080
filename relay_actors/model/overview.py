"""A namespace at a glance, as `Relay.overview` gives it."""

from datetime import datetime
from typing import Literal

from msgspec import Struct


class WorkerInfo(Struct, frozen=True, kw_only=True):
    """A worker that is not `alive` has let its lease run out, and its work is about to be taken over."""

    id: str
    alive: bool
    actions: tuple[str, ...]
    kinds: tuple[str, ...]
    listeners: tuple[str, ...]


class QueueInfo(Struct, frozen=True, kw_only=True):
    """An action's calls or a kind's agents: those `waiting` for a worker, and those that one has `running`.

    Of those waiting, `throttled` are new agents held back by a rate. `lag` is how many seconds the oldest of the others
    has waited, or 0.
    """

    type: Literal["action", "agent"]
    name: str
    waiting: int
    running: int
    throttled: int
    lag: float
    workers: int


class ListenerInfo(Struct, frozen=True, kw_only=True):
    """`lag` is the age in seconds of the oldest event that it has not handled, or 0."""

    group: str
    lag: float
    in_hand: int
    last_read_at: datetime
    workers: int


class MinuteTally(Struct, frozen=True, kw_only=True):
    """What ended in the minute that began `at`. An agent that was released has neither completed nor failed."""

    at: datetime
    calls_completed: int = 0
    calls_failed: int = 0
    agents_completed: int = 0
    agents_failed: int = 0


class Overview(Struct, frozen=True, kw_only=True):
    """`agents` counts them by state. `minutes` covers the last hour, oldest first, up to the present one.

    `delivery_lag` is how many seconds overdue timers and effects between agents are, at worst.
    """

    at: datetime
    workers: tuple[WorkerInfo, ...]
    queues: tuple[QueueInfo, ...]
    listeners: tuple[ListenerInfo, ...]
    agents: dict[str, int]
    dead_letters: int
    questions: int
    delivery_lag: float
    minutes: tuple[MinuteTally, ...]
