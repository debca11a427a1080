"""Schedules, as arq cron jobs.

arq's own `unique` lets one worker have each tick, and forgets it after a minute. If that worker dies, the tick waits
out arq's lock; if a clock is a minute slow, it runs twice. So here every scheduler queues a job of its own for every
tick, and `firing` makes all but the first do nothing.
"""

import logging
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, TypeVar, overload
from uuid import uuid4

from arq.cron import CronJob, cron

from relay_actors import Action, Agent

from .firing import MOST_TRIES, TIME_FOR_A_TRY, Firing
from .settings import Context
from .timetable import Timetable

log = logging.getLogger("relay_actors")

In = TypeVar("In")

PREFIX = "schedule:"
# A tick is queued up to one poll late, and must not count as missed for that.
_LEAST_CATCH_UP = timedelta(seconds=1)


@overload
def schedule(
    name: str,
    when: str,
    target: Action[None, Any] | Agent[None, Any],
    *,
    timezone: str | tzinfo = "UTC",
    catch_up: float | timedelta = 60,
) -> CronJob: ...
@overload
def schedule(
    name: str,
    when: str,
    target: Action[In, Any] | Agent[In, Any],
    input: In | Callable[[datetime], In],
    *,
    timezone: str | tzinfo = "UTC",
    catch_up: float | timedelta = 60,
) -> CronJob: ...
def schedule(
    name: str,
    when: str,
    target: Action[Any, Any] | Agent[Any, Any],
    input: Any = None,
    *,
    timezone: str | tzinfo = "UTC",
    catch_up: float | timedelta = 60,
) -> CronJob:
    """An entry for `cron_jobs`, in settings that go through `host`. It calls or spawns `target` once at each tick.

    `when` is a cron expression. `input` may be a function of the tick's time. A scheduler that starts, or wakes from a
    pause, also fires those ticks of the last `catch_up` that no other has.
    """
    if not isinstance(name, str) or not name or name.startswith("#") or not name.isprintable():
        raise ValueError(f"a schedule's name must be printable text that does not begin with '#', got {name!r}")
    timetable, window = Timetable(when, timezone), _window(catch_up)
    return _Schedule(name, timetable, window, Firing(name, target, input, timetable.zone, window))


class _Schedule(CronJob):
    def __init__(self, name: str, timetable: Timetable, catch_up: timedelta, firing: Firing) -> None:
        async def job(ctx: Context, *_: Any, **__: Any) -> None:
            await firing.fire(ctx, datetime.fromtimestamp(int(ctx["job_id"].rpartition(":")[2]), UTC))

        super().__init__(**vars(cron(job, name=PREFIX + name, timeout=TIME_FOR_A_TRY, max_tries=MOST_TRIES)))
        self._timetable, self._catch_up = timetable, catch_up

    def calculate_next(self, prev_run: datetime) -> None:
        """arq calls this as it starts, with the time, and then with each tick that it has queued."""
        if self.next_run is None:
            self.next_run = self._timetable.after(prev_run.astimezone(UTC) - self._catch_up)
        else:
            self.next_run = self._timetable.after(prev_run)
            oldest = datetime.now(UTC) - max(self._catch_up, _LEAST_CATCH_UP)
            if self.next_run < oldest:
                log.warning("This scheduler fell behind, and skips %s from %s to %s", self.name, self.next_run, oldest)
                self.next_run = self._timetable.after(oldest)
        # A cron job takes no arguments, so its id carries the tick.
        self.job_id = f"{self.name}:{uuid4().hex}:{int(self.next_run.timestamp())}"


def _window(catch_up: float | timedelta) -> timedelta:
    seconds = catch_up.total_seconds() if isinstance(catch_up, timedelta) else catch_up
    if not isinstance(seconds, int | float) or not 0 <= seconds <= timedelta(days=366).total_seconds():
        raise ValueError(f"catch_up must be seconds or a timedelta, from zero to a year, got {catch_up!r}")
    return timedelta(seconds=seconds)
