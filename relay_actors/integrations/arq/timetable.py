"""When a cron expression's ticks are."""

from bisect import bisect_left
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError


class Timetable:
    def __init__(self, expression: str, timezone: str | tzinfo) -> None:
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
        """The next tick, in UTC: Python compares two times of one zone by their wall clocks, which can run back."""
        for tick in CronSim(self._expression, moment.astimezone(self.zone)):
            # In an hour that the clocks repeat, the next tick by the wall clock may have passed in the first round.
            if (instant := tick.astimezone(UTC)) > moment:
                return instant
        raise ValueError(f"the cron expression {self._expression!r} matches no date")


def _zone(timezone: str | tzinfo) -> tzinfo:
    if isinstance(timezone, tzinfo):
        return timezone
    try:
        return ZoneInfo(timezone)
    except (ZoneInfoNotFoundError, ValueError, TypeError, OSError):
        raise ValueError(f"timezone must be a name such as 'Europe/Paris', or a tzinfo, got {timezone!r}") from None
