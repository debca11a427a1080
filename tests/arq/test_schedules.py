"""Real arq workers firing schedules."""

import asyncio
import time
from datetime import UTC, datetime

import pytest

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


def just_now(ago=1):
    """An expression whose one tick in the year has just passed, and that tick."""
    tick = int(time.time()) - ago
    return f"{datetime.fromtimestamp(tick, UTC):%S %M %H %d %m} *", tick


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
    await until(lambda: len(spawned) > 20 and max(notes, default=0) > started and notes.are_each_once_with_no_gap())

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


async def test_a_tick_is_not_fired_again_when_its_call_has_expired(app, relay, serve, scheduler):
    brief = app.register_action("brief", lambda ctx: None, retention=0.01)
    await serve()
    when, _ = just_now()
    await scheduler(schedule("s", when, brief, catch_up=600))(1)
    ended = await relay.once(brief.completed(), timeout=60, after="oldest")
    await asyncio.sleep(0.05)
    with pytest.raises(NotFound):
        await relay.invocation(ended.invocation_id).result()

    await scheduler(schedule("s", when, brief, catch_up=600))(1)

    assert await invoked(relay) == [None]


async def test_a_tick_that_was_fired_with_other_input_counts_as_fired(relay, notes, scheduler, caplog):
    when, tick = just_now()
    await relay.invoke(notes.action, 1, idempotency_key=f"s@{datetime.fromtimestamp(tick, UTC):%Y-%m-%dT%H:%M:%SZ}")

    await scheduler(schedule("s", when, notes.action, 2, catch_up=600))(1)

    assert await invoked(relay) == [1]
    assert "Conflict" not in caplog.text


async def test_a_tick_that_is_refused_for_now_is_tried_again(relay, scheduler, caplog):
    full = relay.action("full")
    blocker = await relay.invoke(full, "blocker")
    scheduler(schedule("s", just_now()[0], full, "tick", catch_up=600), settings=Settings(max_mailbox=1))
    await until(lambda: "will try again" in caplog.text)

    await blocker.cancel()

    await relay.once(full.invoked().where(lambda event: event.input == "tick"), timeout=60, after="oldest")


async def test_a_schedule_outside_host_says_what_is_missing(settings, run_arq, notes, caplog):
    run_arq(settings | {"cron_jobs": [schedule("s", just_now()[0], notes.action, 1, catch_up=600)]})

    await until(lambda: "give arq host(settings)" in caplog.text)


@pytest.mark.parametrize("moment", ["before", "after"])
async def test_a_scheduler_killed_as_it_fires_loses_and_doubles_nothing(
    relay, notes, scheduler, launch, effects, moment
):
    when, tick = just_now()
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


async def test_a_clock_that_is_minutes_slow_fires_nothing_again(relay, notes, scheduler, launch, effects):
    when, tick = just_now(ago=200)
    await scheduler(schedule("ticks", when, notes.action, seconds, catch_up=600))(1)

    launch("scheduler", SKEW="-200", WHEN=when, CATCH_UP="600")
    await effects.wait_for("job ended")

    assert await invoked(relay) == [tick]
