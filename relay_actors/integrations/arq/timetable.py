"""When a cron expression's ticks are."""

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
