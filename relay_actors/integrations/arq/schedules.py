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
from relay_actors.model.timetable import Timetable, catch_up_window, check_schedule_name

from .firing import MOST_TRIES, TIME_FOR_A_TRY, Firing
from .settings import Context

log = logging.getLogger("relay_actors")

In = TypeVar("In")

PREFIX = "schedule:"
# A tick is queued up to one poll late, and must not count as missed for that.
_LEAST_CATCH_UP = timedelta(seconds=1)
_USUAL_CATCH_UP = timedelta(minutes=1)


@overload
def schedule(
    name: str,
    when: str,
    target: Action[None, Any] | Agent[None, Any],
    *,
    timezone: str | tzinfo = "UTC",
    catch_up: float | timedelta | None = None,
) -> CronJob: ...
@overload
def schedule(
    name: str,
    when: str,
    target: Action[In, Any] | Agent[In, Any],
    input: In | Callable[[datetime], In],
    *,
    timezone: str | tzinfo = "UTC",
    catch_up: float | timedelta | None = None,
) -> CronJob: ...
def schedule(
    name: str,
    when: str,
    target: Action[Any, Any] | Agent[Any, Any],
    input: Any = None,
    *,
    timezone: str | tzinfo = "UTC",
    catch_up: float | timedelta | None = None,
) -> CronJob:
    """An entry for `cron_jobs`, in settings that go through `host`. It calls or spawns `target` once at each tick.

    `when` is a cron expression. `input` may be a function of the tick's time. A scheduler that starts, or wakes from a
    pause, also fires those ticks of the last `catch_up` that no other has. With no `catch_up` it fires those of the
    last minute, or else the latest, however old. A new schedule fires none from the past.

    - `name`: A tick is called `NAME@2030-01-31T08:00:00Z`. That is the agent's name, or the call's idempotency key.
    - `when`: `minute hour day month weekday`, as in Debian's cron. A sixth field, at the front, is seconds.
    - `target`: An `Action` or an `Agent`. `Action("name")` needs no import of the handler.
    - `input` (default: `None`): A value, or a plain function of the tick's time, which may be called more than once for
      a tick.
    - `timezone` (default: `"UTC"`): A name or a `tzinfo`. The arq worker's `timezone` does not apply.

    A worker that has only schedules keeps its jobs as JSON, and unpickles nothing, unless its settings name a
    `job_deserializer`. Its `ctx["redis"]` writes JSON too. One with arq functions or cron jobs of its own keeps arq's
    format, since other programs queue those jobs. That is pickle by default, so whoever can write to its Redis can run
    code in it.

    When things go wrong:

    - No scheduler was running: The next to start fires the missed ticks that `catch_up` allows, oldest first, and logs
      what it skips.
    - A schedule is new, or has another name, `when` or `timezone`: It fires no tick from before a scheduler first had
      it. One that is removed and put back unchanged counts as having been down.
    - A scheduler was paused: It fires the tick that it was waiting for and those that `catch_up` allows, and logs what
      it skips.
    - A scheduler dies as it fires: Any other fires that tick on time. With no other, the next to start does: at once
      if `catch_up` allows, and otherwise when arq's lock ends, 10 s after the worker's longest job timeout.
    - The `Relay`'s Redis is down or full: Each tick is tried for 20 s, and again after a minute, for up to a day.
      Those ticks then fire in any order.
    - No worker is running: Ticks wait in the queue.
    - A run outlasts the interval: Runs overlap. `concurrency=1` on the target makes them queue.
    - A scheduler's clock is wrong: No tick fires twice, or before its time by the clock of arq's Redis. If every
      scheduler's clock is wrong, ticks can be late. `catch_up` goes by the scheduler's own.

    A scheduler that starts goes through each schedule's `catch_up` at one tick for each of arq's polls, two a second
    by default, before it reaches the present. Keep `catch_up` to a few ticks' worth.

    In arq's Redis, each schedule has a key that says how far it has got, and each fired tick has one for a day longer
    than `catch_up`. Keep the target's `retention` above a few minutes too: it is what stops a second firing when a
    scheduler dies before it has written that key.

    `workers/scheduler` is a scheduler to copy, with a health check. It runs on `ARQ_URL`, or else on `RELAY_URL`.
    """
    check_schedule_name(name)
    timetable = Timetable(when, timezone)
    window = _USUAL_CATCH_UP if catch_up is None else catch_up_window(catch_up)
    firing = Firing(name, target, input, timetable, window)
    return Schedule(name, timetable, firing, window, fires_latest=catch_up is None)


class Schedule(CronJob):
    """A cron job whose next run comes from a timetable, and from how far any scheduler has got with it."""

    def __init__(
        self, name: str, timetable: Timetable, firing: Firing, catch_up: timedelta, *, fires_latest: bool
    ) -> None:
        async def job(ctx: Context, *_: Any, **__: Any) -> None:
            await firing.fire(ctx, datetime.fromtimestamp(int(ctx["job_id"].rpartition(":")[2]), UTC))

        super().__init__(**vars(cron(job, name=PREFIX + name, timeout=TIME_FOR_A_TRY, max_tries=MOST_TRIES)))
        self._timetable, self._firing = timetable, firing
        self._catch_up, self._fires_latest = max(catch_up, _LEAST_CATCH_UP), fires_latest

    async def resume(self, ctx: Context) -> None:
        self.calculate_next(await self._firing.progress(ctx))

    def calculate_next(self, prev_run: datetime) -> None:
        """arq calls this with each tick that it has queued."""
        now = datetime.now(UTC)
        self.next_run = due = self._timetable.after(prev_run)
        if due < now - self._catch_up:
            self.next_run = self._timetable.after(now - self._catch_up)
            if self.next_run > now and self._fires_latest:
                self.next_run = self._timetable.latest(prev_run, now)
            if self.next_run != due:
                log.warning("This scheduler skips %s from %s until %s", self.name, due, self.next_run)
        # A cron job takes no arguments, so its id carries the tick.
        self.job_id = f"{self.name}:{uuid4().hex}:{int(self.next_run.timestamp())}"
