"""Commands on schedules. Python decides what a schedule does next, and writes that only if it has not changed."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec import Struct

from ...model.events.entries import time_of
from ...model.ticking import Progress, Rules
from .. import keys
from ..ids import route_of_name
from .agents import Spawn
from .base import Command, Effect, R, pairs, yes_or_no
from .calls import Invoke


class Plan(Struct, frozen=True):
    """Each tick's effect is a copy of `run`. A call's id is made from `key`, with the tick's time after it."""

    rules: Rules
    run: Spawn | Invoke
    key: str | None = None


class StoredSchedule(NamedTuple):
    """`running` is the tick whose run has yet to end. `declared` is the digest of what an `App` last wrote."""

    plan: Plan
    progress: Progress
    running: str | None
    declared: str | None
    revision: str


class ScheduleAt(NamedTuple):
    """`now` is by Redis's clock, as the timers are."""

    schedule: StoredSchedule | None
    now: datetime


class OnSchedule(Effect[R], kw_only=True):
    schedule: str

    def keys(self) -> Sequence[str]:
        return (keys.schedule(self.schedule),)

    def route(self) -> int:
        return route_of_name(self.schedule)


class Tick(OnSchedule[None]):
    """A schedule's timer. No script can read a cron expression, so a worker acts on it and does not deliver it."""


class ReadSchedule(OnSchedule[ScheduleAt]):
    script = "schedules/read_schedule"

    def result(self, now: int, flat: list[str]) -> ScheduleAt:
        if not (fields := pairs(flat)):
            return ScheduleAt(None, time_of(str(now)))
        stored = StoredSchedule(
            plan=msgspec.json.decode(fields["plan"], type=Plan),
            progress=msgspec.json.decode(fields["progress"], type=Progress),
            running=fields.get("running"),
            declared=fields.get("declared"),
            revision=fields["revision"],
        )
        return ScheduleAt(stored, time_of(str(now)))


class WriteSchedule(OnSchedule[bool], kw_only=True):
    """Gives False, and does nothing, unless the revision that it `replaces` still stands.

    Its timer is set for `due`, in ms, or removed. If ticks are `waiting`, the end of the run sets it too. `runs` are
    effects for the outbox. A `plan` or `declared` that is left out stays as it is.
    """

    script = "schedules/write_schedule"
    result = yes_or_no

    replaces: str | None = None
    revision: str
    progress: str
    plan: str | None = None
    declared: str | None = None
    running: str | None = None
    waiting: bool = False
    due: int | None = None
    runs: list[str] = []


class RemoveSchedule(OnSchedule[bool], kw_only=True):
    """Gives whether it was there. With `if_absent`, it removes only a timer that has no schedule."""

    script = "schedules/remove_schedule"
    result = yes_or_no

    if_absent: bool = False


class ListSchedules(Command[list[str]], kw_only=True):
    """Gives a page of one shard's names."""

    script = "schedules/list_schedules"

    after: str = ""

    def result(self, names: list[str]) -> list[str]:
        return names


def ending_address(schedule: str, tick: str) -> str:
    """Where a run's end is to be told. It names no agent, and awaits nothing, so a failed call is a dead letter."""
    return f"\t{schedule}\t{tick}.outcome"
