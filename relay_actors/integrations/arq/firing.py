"""Firing one tick of a schedule, once, however many jobs try."""

import asyncio
import logging
from datetime import UTC, datetime, timedelta
from typing import Any

from arq import ArqRedis, Retry
from redis.exceptions import RedisError

from relay_actors import Action, Agent, Conflict, InvalidInput, InvalidPayload, LimitExceeded, Relay, Unavailable
from relay_actors.model.timetable import Timetable, tick_name

from .settings import Context

log = logging.getLogger("relay_actors")

TIME_FOR_A_TRY = 30.0
_PATIENCE = 20.0  # Less, because arq does not try a job again after its own timeout.
_PAUSES = (1, 2, 4, 8, _PATIENCE)
_LONGEST_SLEEP = 10.0
_JOB_LIFETIME = timedelta(days=1)  # arq drops a job that has waited so long.
MOST_TRIES = _JOB_LIFETIME // timedelta(minutes=1)


class Firing:
    """The tick's name, `SCHEDULE@TIME`, is the call's idempotency key or the agent's name.

    arq's Redis keeps a key for each recent tick, and for good how far the schedule has got: its progress, which is the
    score of its timetable in a sorted set.
    """

    def __init__(
        self,
        name: str,
        target: Action[Any, Any] | Agent[Any, Any],
        input: Any,
        timetable: Timetable,
        catch_up: timedelta,
    ) -> None:
        if not isinstance(target, Action | Agent):
            raise TypeError(
                f"the schedule {name!r} needs a handle, such as Action('reports.send') or Agent('scorer'), "
                f"got {target!r}"
            )
        if not callable(input):
            try:
                target.input.encode(input)
            except InvalidPayload as invalid:
                raise InvalidInput(f"the schedule {name!r}: {invalid}", invalid.issues) from None
        self._name, self._target, self._input, self._timetable = name, target, input, timetable
        self._memory = catch_up + _JOB_LIFETIME

    async def progress(self, ctx: Context) -> datetime:
        """The latest tick that was fired, or else when a scheduler first had this schedule with this timetable."""
        redis, key, timetable = ctx["redis"], self._progress_key(ctx["relay"]), str(self._timetable)
        now, _ = await redis.time()
        await redis.zadd(key, {timetable: now}, nx=True)
        scores = dict(await redis.zrange(key, 0, -1, withscores=True))
        progress = scores.pop(timetable.encode(), now)
        if scores:  # Or going back to an earlier timetable would pass for downtime.
            await redis.zrem(key, *scores)
        return datetime.fromtimestamp(progress, UTC)

    async def fire(self, ctx: Context, tick: datetime) -> None:
        if "relay" not in ctx:
            raise RuntimeError(f"the schedule {self._name!r} has no Relay: give arq host(settings), not the settings")
        redis, relay = ctx["redis"], ctx["relay"]
        name = tick_name(self._name, tick)
        try:
            async with asyncio.timeout(_PATIENCE):
                await self._insist(redis, relay, name, tick)
        except TimeoutError as error:
            log.warning("Could not fire %s for %g s, and will try again in a minute", name, _PATIENCE)
            raise Retry from error

    async def _insist(self, redis: ArqRedis, relay: Relay, name: str, tick: datetime) -> None:
        """In place, because arq keeps a cron job locked for a minute after a `Retry`."""
        # The name alone would do, but for a target whose retention is shorter than the gap between two tries.
        fired = f"relay-actors:fired:{relay.namespace}:{name}"
        for pause in _PAUSES:
            try:
                await _wait_for(tick, redis)
                if not await redis.exists(fired) and not await self._is_long_past(redis, relay, tick):
                    await self._start(relay, name, tick)
                    await redis.set(fired, 1, ex=self._memory)
                await redis.zadd(self._progress_key(relay), {str(self._timetable): tick.timestamp()}, gt=True)
                return
            except (Unavailable, LimitExceeded, RedisError) as error:
                log.warning("Could not fire %s, and will try again: %r", name, error)
                await asyncio.sleep(pause)

    async def _is_long_past(self, redis: ArqRedis, relay: Relay, tick: datetime) -> bool:
        """A scheduler that wakes after days brings ticks that others fired, and whose keys have expired."""
        if datetime.now(UTC) - tick < self._memory:
            return False
        return tick.timestamp() <= (await redis.zscore(self._progress_key(relay), str(self._timetable)) or 0)

    def _progress_key(self, relay: Relay) -> str:
        return f"relay-actors:progress:{relay.namespace}:{self._name}"

    async def _start(self, relay: Relay, name: str, tick: datetime) -> None:
        input = self._input(tick.astimezone(self._timetable.zone)) if callable(self._input) else self._input
        try:
            if isinstance(self._target, Action):
                created = (await relay.invoke(self._target, input, idempotency_key=name)).created
            else:
                created = (await relay.spawn(self._target, input, name=name)).created
        except Conflict as conflict:  # In a deploy, or with an input that is not the same each time it is made.
            log.info("%s was fired already, with other input: %s", name, conflict)
        else:
            log.log(logging.INFO if created else logging.DEBUG, "Fired %s", name)


async def _wait_for(tick: datetime, redis: ArqRedis) -> None:
    """By Redis's clock, or the scheduler whose own clock is the fastest would set the time for all."""
    seconds, microseconds = await redis.time()
    early = tick.timestamp() - seconds - microseconds / 1e6
    if early > _LONGEST_SLEEP:
        raise Retry(defer=early)
    await asyncio.sleep(max(early, 0))
