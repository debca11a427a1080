"""Which ticks start a run, in skipped time."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from relay_actors import Action, App

MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)
HOURLY = "0 * * * *"
NEW_YORK = ZoneInfo("America/New_York")


@pytest.fixture
def job(app):
    @app.agent("job")
    async def job(ctx, minutes: int) -> None:
        await ctx.sleep(minutes * MINUTE)

    return job


@pytest.fixture
async def bed(relay_testbed, app, job):
    """At ten past eleven at night, so that the next ticks are hours 0, 1, 2 and so on."""
    bed = await relay_testbed(app)
    await bed.skip((bed.now() + 24 * HOUR).replace(hour=23, minute=10, second=0) - bed.now())
    return bed


async def runs(bed):
    """The hour of each run's tick, with the time at which it really began."""
    agents = sorted(await bed.relay.agents(), key=lambda each: each.name)
    return [(datetime.fromisoformat(each.name.partition("@")[2]).hour, f"{each.spawned_at:%H:%M}") for each in agents]


async def downtime(bed, length):
    await bed.settle()
    await bed._stop_worker()
    bed._world.advance(length.total_seconds())
    await bed._start()
    await bed.settle()


async def test_each_tick_starts_one_run_with_its_name_and_none_is_from_the_past(bed, job):
    midnight = (bed.now() + HOUR).replace(minute=0, second=0, microsecond=0)
    await bed.relay.schedule("sync", HOURLY, job, 0)
    await bed.skip(2 * HOUR)

    assert await runs(bed) == [(0, "00:00"), (1, "01:00")]
    [listed] = await bed.relay.schedules()
    assert (listed.last_tick, listed.next_tick) == (midnight + HOUR, midnight + 2 * HOUR)
    assert listed.last_run == f"sync@{midnight:%Y-%m-%d}T01:00:00Z"
    assert (listed.type, listed.target, listed.input, listed.running, listed.skipped) == ("agent", "job", 0, False, 0)


@pytest.mark.parametrize(
    ("overlap", "expected", "waiting", "skipped"),
    [
        ("skip", [(0, "00:00"), (3, "03:00")], 0, 3),
        ("queue", [(0, "00:00"), (1, "02:30")], 1, 2),
        ("allow", [(hour, f"0{hour}:00") for hour in range(5)], 0, 0),
    ],
)
async def test_a_run_that_outlasts_the_interval(bed, job, overlap, expected, waiting, skipped):
    await bed.relay.schedule("slow", HOURLY, job, 150, overlap=overlap)
    await bed.skip(5 * HOUR)

    assert await runs(bed) == expected
    [listed] = await bed.relay.schedules()
    assert (listed.running, listed.waiting, listed.skipped) == (True, waiting, skipped)


async def test_calls_do_not_overlap_either_and_one_that_fails_is_a_dead_letter(bed, app):
    began = []

    @app.action("slow")
    async def slow(ctx) -> None:
        began.append(bed.now().hour)
        await bed.sleep(90 * MINUTE)
        raise KeyError("lost")

    await bed.relay.schedule("slow", HOURLY, slow)
    await bed.skip(3 * HOUR)

    assert began == [0, 2]
    assert [(each.type, each.name) for each in await bed.relay.dead_letters()] == [("call", "slow")]


async def test_a_call_that_is_refused_is_a_dead_letter_and_holds_up_no_later_tick(bed, app):
    gone = app.register_action("gone", lambda ctx: None)
    await bed.relay.schedule("s", HOURLY, gone)
    await gone.unregister()
    await bed.skip(2 * HOUR)

    letters = list(await bed.relay.dead_letters())
    assert [each.code for each in letters] == ["action_not_found"] * 2
    app.register_action("gone", lambda ctx: "back")
    assert await (await bed.relay.redrive(letters[0])).result() == "back"


@pytest.mark.parametrize(
    ("options", "expected", "skipped"),
    [
        ({}, [(4, "04:10")], 4),
        ({"catch_up": 0}, [], 5),
        ({"catch_up": 3 * HOUR}, [(2, "04:10"), (3, "04:15"), (4, "04:20")], 2),
        ({"catch_up": 3 * HOUR, "overlap": "allow"}, [(2, "04:10"), (3, "04:10"), (4, "04:10")], 2),
    ],
)
async def test_what_fires_after_downtime(bed, job, options, expected, skipped):
    await bed.relay.schedule("s", HOURLY, job, 5, **options)
    await downtime(bed, 5 * HOUR)
    await bed.skip(55 * MINUTE)

    assert await runs(bed) == [*expected, (5, "05:00")]
    assert (await bed.relay.schedules())[0].skipped == skipped


async def test_a_year_of_missed_seconds_is_not_gone_through(bed, job):
    await bed.relay.schedule("s", "* * * * * *", job, 5)
    await downtime(bed, timedelta(days=365))

    [listed] = await bed.relay.schedules()
    assert len(await runs(bed)) == 1
    assert bed.now() - listed.last_tick < MINUTE


async def test_a_pause_outlasts_an_update_and_its_ticks_never_fire(bed, job):
    await bed.relay.schedule("s", HOURLY, job, 0)
    await bed.relay.schedule("s", paused=True)
    await bed.skip(HOUR)
    await bed.relay.schedule("s", HOURLY, job, 1)
    await bed.skip(HOUR)
    [listed] = await bed.relay.schedules()
    assert (listed.paused, listed.next_tick, listed.input) == (True, None, 1)

    await bed.relay.schedule("s", paused=False)
    await bed.skip(HOUR)
    assert await runs(bed) == [(2, "02:00")]


async def test_an_update_keeps_a_missed_tick_unless_it_changes_the_times(bed, job):
    await bed.relay.schedule("same", HOURLY, job, 0)
    await bed.relay.schedule("moved", HOURLY, job, 0)
    await bed._stop_worker()
    bed._world.advance(HOUR.total_seconds())
    await bed.relay.schedule("same", HOURLY, job, 1)
    await bed.relay.schedule("moved", "5 * * * *", job, 1)
    await bed._start()
    await bed.settle()

    assert [each.name.partition("@")[0] for each in await bed.relay.agents()] == ["same"]


async def test_a_removed_schedule_fires_no_more_and_its_run_goes_on(bed, job):
    await bed.relay.schedule("s", HOURLY, job, 90, overlap="queue")
    await bed.skip(2 * HOUR)
    assert [await bed.relay.unschedule("s"), await bed.relay.unschedule("s")] == [True, False]
    await bed.skip(3 * HOUR)

    assert [each.cause for each in await bed.relay.agents()] == ["completed"]
    assert await bed.relay.schedules() == []


async def test_a_starting_worker_writes_only_what_has_changed(relay_testbed):
    def release(when):
        app = App()
        app.schedule("s", when, Action("sync"), {"full": True})
        return app

    bed = await relay_testbed(release(HOURLY))
    await bed.relay.schedule("s", "7 7 * * *", Action("sync"), paused=True)

    await bed.deploy(release(HOURLY))
    assert [(each.when, each.paused, each.declared) for each in await bed.relay.schedules()] == [
        ("7 7 * * *", True, True)
    ]
    await bed.deploy(release("5 * * * *"))
    assert [(each.when, each.input, each.paused) for each in await bed.relay.schedules()] == [
        ("5 * * * *", {"full": True}, True)
    ]


def next_change(now, month):
    """The midnight, in UTC, that begins the day on which New York's clocks next change in that month."""
    day = now.replace(hour=0, minute=0, second=0, microsecond=0) + 24 * HOUR
    while day.month != month or day.astimezone(NEW_YORK).dst() == (day + 24 * HOUR).astimezone(NEW_YORK).dst():
        day += 24 * HOUR
    return day


@pytest.mark.parametrize(
    ("month", "fixed", "expected"), [(3, "30 2 * * *", "07:00"), (11, "30 1 * * *", "05:30")], ids=["spring", "autumn"]
)
async def test_a_change_of_the_clocks(bed, job, month, fixed, expected):
    await bed.skip(next_change(bed.now(), month) + 5 * HOUR - bed.now())
    await bed.relay.schedule("fixed", fixed, job, 0, timezone=NEW_YORK)
    await bed.relay.schedule("hourly", "30 * * * *", job, 0, timezone="America/New_York")
    for _ in range(3):
        await bed.skip(HOUR)
        await bed.crash()

    fired = sorted((each.name[0], f"{each.spawned_at.astimezone(UTC):%H:%M}") for each in await bed.relay.agents())
    assert fired == [("f", expected), ("h", "05:30"), ("h", "06:30"), ("h", "07:30")]
