"""Real arq workers firing schedules."""

import asyncio
import os
import time
from datetime import UTC, datetime

import pytest
import time_machine

from relay_actors import NotFound, Relay, Settings
from relay_actors.integrations.arq import host, schedule
from tests.support.effects import until


class Notes(list):
    """The ticks that the action `note` was run for, in seconds."""

    def are_each_once_with_no_gap(self):
        return sorted(self) == list(range(min(self), max(self) + 1))


@pytest.fixture
async def notes(app, serve):
    notes = Notes()
    notes.early = []

    async def note(ctx, tick: int) -> None:
        notes.append(tick)
        if time.time() < tick:
            notes.early.append(tick)

    notes.action = app.register_action("note", note)
    await serve()
    return notes


def seconds(tick):
    return int(tick.timestamp())


@pytest.fixture
def missed(pool, namespace):
    """Gives an expression whose one tick in the year has passed, and that tick. The schedule is older than it."""

    async def missed(name="s", ago=1):
        tick = int(time.time()) - ago
        when = f"{datetime.fromtimestamp(tick, UTC):%S %M %H %d %m} *"
        await pool.zadd(f"relay-actors:progress:{namespace}:{name}", {f"{when} UTC": tick - 1})
        return when, tick

    return missed


@pytest.fixture
def scheduler(settings, backend, run_arq):
    """Starts one, and gives a function that waits until it has done that many jobs and then stops it."""

    def start(*schedules, **relay_options):
        done = []

        async def after_job_end(ctx):
            done.append(ctx["job_id"])

        given = settings | {"cron_jobs": schedules, "after_job_end": after_job_end}
        stop = run_arq(host(given, relay=Relay(**backend, **relay_options)))

        async def stop_after(jobs):
            await until(lambda: len(done) >= jobs)
            await stop()

        return stop_after

    return start


async def invoked(relay):
    """Every call so far, by its input."""
    last = await relay.invoke(relay.action("end"))
    inputs = []
    async for event in relay.events("action.invoked", after="oldest"):
        if event.invocation_id == last.id:
            break
        inputs.append(event.input)
    return inputs


async def test_three_schedulers_call_once_and_spawn_once_for_each_tick(app, relay, notes, scheduler):
    spawned = []

    @app.agent("reporter")
    async def reporter(ctx, tick: datetime) -> None:
        await ctx.step("note", spawned.append, (ctx.name, tick.isoformat()))

    for _ in range(3):
        scheduler(
            schedule("calls", "* * * * * *", notes.action, seconds, catch_up=20),
            schedule("spawns", "* * * * * *", reporter, lambda tick: tick, timezone="Asia/Tokyo", catch_up=20),
        )
    started = time.time()
    await until(lambda: len(spawned) > 2 and max(notes, default=0) > started and notes.are_each_once_with_no_gap())

    assert len(set(spawned)) == len(spawned)
    name, local = spawned[0]
    assert local.endswith("+09:00")
    assert name == f"spawns@{datetime.fromisoformat(local).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


async def test_a_restart_fires_what_was_missed_and_nothing_again(notes, scheduler):
    await scheduler(schedule("s", "* * * * * *", notes.action, seconds, catch_up=0))(1)
    await asyncio.sleep(2.5)
    restarted = time.time()
    scheduler(schedule("s", "* * * * * *", notes.action, seconds, catch_up=40))

    await until(lambda: notes and max(notes) > restarted and notes.are_each_once_with_no_gap())


async def test_a_tick_is_not_fired_again_when_its_call_has_expired(app, relay, serve, scheduler, missed, pool):
    brief = app.register_action("brief", lambda ctx: None, retention=0.01)
    await serve()
    when, tick = await missed()
    await scheduler(schedule("s", when, brief, catch_up=600))(1)
    ended = await relay.once(brief.completed(), timeout=60, after="oldest")
    await asyncio.sleep(0.05)
    with pytest.raises(NotFound):
        await relay.invocation(ended.invocation_id).result()

    await pool.delete(key := f"relay-actors:progress:{relay.namespace}:s")
    await pool.zadd(key, {f"{when} UTC": tick - 1})  # as a scheduler that started at the same time has read it
    await scheduler(schedule("s", when, brief, catch_up=600))(1)

    assert await invoked(relay) == [None]


async def test_a_tick_that_was_fired_with_other_input_counts_as_fired(relay, notes, scheduler, missed, caplog):
    when, tick = await missed()
    await relay.invoke(notes.action, 1, idempotency_key=f"s@{datetime.fromtimestamp(tick, UTC):%Y-%m-%dT%H:%M:%SZ}")

    await scheduler(schedule("s", when, notes.action, 2, catch_up=600))(1)

    assert await invoked(relay) == [1]
    assert "Conflict" not in caplog.text


async def test_a_tick_that_is_refused_for_now_is_tried_again(relay, scheduler, missed, caplog):
    full = relay.action("full")
    blocker = await relay.invoke(full, "blocker")
    when, _ = await missed()
    scheduler(schedule("s", when, full, "tick", catch_up=600), settings=Settings(max_mailbox=1))
    await until(lambda: "will try again" in caplog.text)

    await blocker.cancel()

    await relay.once(full.invoked().where(lambda event: event.input == "tick"), timeout=60, after="oldest")


async def test_a_schedule_outside_host_says_what_is_missing(settings, run_arq, notes, caplog):
    run_arq(settings | {"cron_jobs": [schedule("s", "* * * * * *", notes.action, 1)]})

    await until(lambda: "give arq host(settings)" in caplog.text)


@pytest.mark.parametrize("moment", ["before", "after"])
async def test_a_scheduler_killed_as_it_fires_loses_and_doubles_nothing(
    relay, notes, scheduler, launch, effects, missed, moment
):
    when, tick = await missed("ticks")
    launch("scheduler", DIE=moment, WHEN=when, CATCH_UP="600")
    await effects.wait_for("died")

    await scheduler(schedule("ticks", when, notes.action, seconds, catch_up=600))(1)

    assert await invoked(relay) == [tick]


async def test_a_clock_that_is_seconds_fast_fires_nothing_early(notes, launch):
    launch("scheduler", SKEW="3")

    await until(lambda: len(notes) >= 2)

    assert notes.early == []


async def test_a_clock_that_is_an_hour_fast_fires_nothing_early(relay, launch, effects):
    launch("scheduler", SKEW="3600")

    await effects.wait_for("job ended")

    assert await invoked(relay) == []


async def test_a_clock_that_is_minutes_slow_fires_nothing_again(relay, notes, scheduler, missed, pool):
    when, tick = await missed(ago=200)
    await scheduler(schedule("s", when, notes.action, seconds))(1)

    slow = schedule("s", when, notes.action, seconds)
    with time_machine.travel(tick - 1):
        await slow.resume({"redis": pool, "relay": relay})

    assert slow.next_run > datetime.now(UTC)


async def test_a_tick_that_was_missed_days_ago_fires_once_for_good(relay, notes, scheduler, missed, pool, namespace):
    when, tick = await missed(ago=3 * 86400)
    stops = [scheduler(schedule("s", when, notes.action, seconds)) for _ in range(3)]
    await until(lambda: notes)
    for stop in stops:
        await stop(0)
    assert await invoked(relay) == [tick]

    await pool.delete(*await pool.keys(f"relay-actors:fired:{namespace}:*"))  # as after a day
    restarted = schedule("s", when, notes.action, seconds)
    await restarted.resume({"redis": pool, "relay": relay})
    assert restarted.next_run > datetime.now(UTC)


@pytest.mark.parametrize("catch_up", [None, 600])
@pytest.mark.parametrize("name", ["new", "changed"])
async def test_a_new_or_changed_schedule_fires_nothing_from_the_past(notes, scheduler, missed, name, catch_up):
    await missed("changed", ago=500)
    started = time.time()

    scheduler(schedule(name, "* * * * * *", notes.action, seconds, catch_up=catch_up))

    await until(lambda: notes)
    assert min(notes) > started


@pytest.mark.parametrize("own_pool", [False, True])
async def test_a_scheduler_unpickles_nothing(settings, notes, scheduler, missed, pool, tmp_path, caplog, own_pool):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "unpickled"),)

    if own_pool:
        settings.update(redis_settings=None, redis_pool=pool)
    await pool.enqueue_job("schedule:s", MakesAFolder())
    when, tick = await missed()

    scheduler(schedule("s", when, notes.action, seconds))

    await until(lambda: notes == [tick] and "deserializing job" in caplog.text)
    assert not (tmp_path / "unpickled").exists()
