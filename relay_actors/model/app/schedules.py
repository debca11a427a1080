"""A schedule as its author gives it, to an `App` or to a `Relay`, and as it is listed."""

from datetime import UTC, datetime, tzinfo
from typing import Any, Literal, Self, Unpack, get_args

from msgspec import Struct

from ..durations import Duration
from ..errors import InvalidInput, InvalidPayload
from ..marks import UNMARKED, MarkOptions, Priority
from ..timetable import Timetable, catch_up_window, check_schedule_name
from .handles import Action, Agent
from .options import check_options

Overlap = Literal["skip", "queue", "allow"]


class ScheduleOptions(MarkOptions, total=False):
    """What `schedule` takes, on a `Relay` and on an `App`."""

    timezone: str | tzinfo
    overlap: Overlap
    catch_up: Duration | None
    paused: bool | None


class ScheduleInfo(Struct, frozen=True, kw_only=True):
    """A schedule, whose `target` is an action's name or an agent's kind, as `type` says. `catch_up` is in seconds.

    `last_tick` is the latest that started a run, `last_run` that agent's name or that call's id, and `running` whether
    it has yet to end. `waiting` ticks are to start after it, and `skipped` ones never will. A paused schedule has no
    `next_tick`. One that is `declared` came from an `App`. Its runs have its `tenant`, `labels` and `priority`.
    """

    name: str
    when: str
    timezone: str
    type: Literal["action", "agent"]
    target: str
    input: Any
    overlap: Overlap
    catch_up: float | None
    paused: bool
    declared: bool
    tenant: str | None
    labels: dict[str, str]
    priority: Priority
    next_tick: datetime | None
    last_tick: datetime | None
    last_run: str | None
    running: bool
    waiting: int
    skipped: int


class ScheduleDefinition(Struct, frozen=True):
    name: str
    when: str
    target: Action[Any, Any] | Agent[Any, Any]
    input: Any
    timezone: str
    overlap: Overlap
    catch_up: float | None
    paused: bool | None
    marks: MarkOptions

    @classmethod
    def of(
        cls,
        name: str,
        when: str,
        target: Action[Any, Any] | Agent[Any, Any],
        input: object,
        **options: Unpack[ScheduleOptions],
    ) -> Self:
        check_options("schedule", options, ScheduleOptions.__optional_keys__)
        check_schedule_name(name)
        timezone = _zone_name(options.get("timezone", "UTC"))
        Timetable(when, timezone)
        if (overlap := options.get("overlap", "skip")) not in get_args(Overlap):
            raise ValueError(f'overlap must be "skip", "queue" or "allow", got {overlap!r}')
        if not isinstance(target, Action | Agent):
            raise TypeError(
                f"the schedule {name!r} needs a handle, such as Action('reports.send') or Agent('scorer'), "
                f"got {target!r}"
            )
        try:
            target.input.encode(input)
        except InvalidPayload as invalid:
            raise InvalidInput(f"the schedule {name!r}: {invalid}", invalid.issues) from None
        catch_up = options.get("catch_up")
        window = None if catch_up is None else catch_up_window(catch_up).total_seconds()
        marks = MarkOptions(
            tenant=options.get("tenant"), labels=options.get("labels"), priority=options.get("priority")
        )
        UNMARKED.given(marks)
        return cls(name, when, target, input, timezone, overlap, window, check_paused(options.get("paused")), marks)


def check_paused(paused: bool | None) -> bool | None:
    if not isinstance(paused, bool | None):
        raise TypeError(f"paused must be True, False or None, got {paused!r}")
    return paused


def _zone_name(timezone: str | tzinfo) -> str:
    """Any worker must be able to find the zone again, so only one with a name will do."""
    name = timezone if isinstance(timezone, str) else "UTC" if timezone is UTC else getattr(timezone, "key", None)
    if not isinstance(name, str):
        raise ValueError(f"timezone must be a name such as 'Europe/Paris', or a ZoneInfo, got {timezone!r}")
    return name
