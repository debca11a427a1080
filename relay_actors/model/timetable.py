"""When a cron expression's ticks are, and what they are called. Workers' schedules and the arq extra share it."""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo

from .durations import Duration

_LONGEST_CATCH_UP = timedelta(days=366)


class Timetable:
    """A cron expression in a time zone. Its libraries are loaded only by a process that has one."""

    def __init__(self, expression: str, timezone: str | tzinfo) -> None:
        from cronsim import CronSimError

        if not isinstance(expression, str):
            raise TypeError(f"expected a cron expression, such as '0 9 * * mon-fri', got {expression!r}")
        self._expression = expression
        self.zone = _zone(timezone)
        try:
            self.after(datetime.now(UTC))
        except CronSimError as error:
            raise ValueError(
                f"{expression!r} is not a cron expression: {str(error).lower()}. "
                "Its fields are [second] minute hour day month weekday, as in '0 9 * * mon-fri'."
            ) from None

    def __str__(self) -> str:
        return f"{self._expression} {self.zone}"

    def latest(self, since: datetime, until: datetime) -> datetime:
        """The last tick in a span that has one. It is found by `after`, so that both agree when the clocks change."""
        seconds = range(int(since.timestamp()), int(until.timestamp()) + 1)
        index = bisect_left(seconds, True, key=lambda second: self.after(datetime.fromtimestamp(second, UTC)) > until)
        return datetime.fromtimestamp(seconds[index], UTC)

    def after(self, moment: datetime) -> datetime:
        for tick in self.ticks_after(moment):
            return tick
        raise ValueError(f"the cron expression {self._expression!r} matches no date")

    def ticks_after(self, moment: datetime) -> Iterator[datetime]:
        """They are in UTC: Python compares two times of one zone by their wall clocks, which can run back."""
        from cronsim import CronSim

        for tick in CronSim(self._expression, moment.astimezone(self.zone)):
            # In an hour that the clocks repeat, the next tick by the wall clock may have passed in the first round.
            if (instant := tick.astimezone(UTC)) > moment:
                yield (moment := instant)


def tick_name(schedule: str, tick: datetime) -> str:
    """The name of the agent that a tick starts, or the idempotency key of its call."""
    return f"{schedule}@{tick:%Y-%m-%dT%H:%M:%SZ}"


def check_schedule_name(name: str) -> str:
    if not isinstance(name, str) or not name.strip() or name.startswith("#") or not name.isprintable():
        raise ValueError(f"a schedule's name must be printable text that does not begin with '#', got {name!r}")
    return name


def catch_up_window(catch_up: Duration) -> timedelta:
    seconds = catch_up.total_seconds() if isinstance(catch_up, timedelta) else catch_up
    if type(seconds) not in (int, float) or not 0 <= seconds <= _LONGEST_CATCH_UP.total_seconds():
        raise ValueError(f"catch_up must be seconds or a timedelta, from zero to a year, got {catch_up!r}")
    return timedelta(seconds=seconds)


def _zone(timezone: str | tzinfo) -> tzinfo:
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    if isinstance(timezone, tzinfo):
        return timezone
    try:
        return ZoneInfo(timezone)
    except (ZoneInfoNotFoundError, ValueError, TypeError, OSError):
        raise ValueError(f"timezone must be a name such as 'Europe/Paris', got {timezone!r}") from None
