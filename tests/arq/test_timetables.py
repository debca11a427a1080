"""When ticks fall, as arq's worker asks for them."""

from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from relay_actors import Action, InvalidInput, Relay
from relay_actors.integrations.arq import host, schedule

NOTE = Action("note")


def ticks(when, start, count, catch_up=0, **options):
    """In UTC."""
    job, moment, found = schedule("s", when, NOTE, catch_up=catch_up, **options), datetime.fromisoformat(start), []
    with time_machine.travel(moment.timestamp(), tick=False):
        for _ in range(count):
            job.calculate_next(moment)
            moment = job.next_run
            found.append(f"{moment.astimezone(UTC):%d %H:%M}")
    return found


@pytest.mark.parametrize(
    ("when", "start", "expected"),
    [
        pytest.param("0 9 * * *", "2030-03-09T00:00Z", ["09 14:00", "10 13:00"], id="keeps local time"),
        pytest.param(
            "30 2 * * *", "2030-03-10T00:00Z", ["10 07:00", "11 06:30"], id="a skipped time fires at the jump"
        ),
        pytest.param("30 1 * * *", "2030-11-03T00:00Z", ["03 05:30", "04 06:30"], id="a repeated time fires once"),
        pytest.param("30 1 * * *", "2030-11-03T06:10Z", ["04 06:30"], id="nor again for a start in the repeat"),
        pytest.param("30 * * * *", "2030-11-03T05:00Z", ["03 05:30", "03 06:30", "03 07:30"], id="hourly in autumn"),
        pytest.param("30 * * * *", "2030-03-10T06:00Z", ["10 06:30", "10 07:30", "10 08:30"], id="hourly in spring"),
    ],
)
def test_a_change_of_the_clocks(when, start, expected):
    assert ticks(when, start, len(expected), timezone="America/New_York") == expected


def test_the_zone_is_utc_whatever_the_workers_is():
    assert ticks("0 9 * * *", "2030-01-01T00:00+05:30", 1) == ["01 09:00"]


@pytest.mark.parametrize(
    ("when", "catch_up", "expected"),
    [
        ("0 * * * *", None, ["01 12:00:00", "01 13:00:00"]),
        ("0 9 * * sun", None, ["30 09:00:00", "06 09:00:00"]),
        ("*/30 * * * * *", None, ["01 12:09:30", "01 12:10:00", "01 12:10:30"]),
        ("0 * * * *", timedelta(hours=2), ["01 11:00:00", "01 12:00:00", "01 13:00:00"]),
        ("0 * * * *", 0, ["01 13:00:00"]),
    ],
)
def test_what_fires_after_a_year_of_downtime(when, catch_up, expected):
    job, moment, found = schedule("s", when, NOTE, catch_up=catch_up), datetime(2029, 1, 1, tzinfo=UTC), []
    with time_machine.travel(datetime(2030, 1, 1, 12, 10, 5, tzinfo=UTC), tick=False):
        for _ in expected:
            job.calculate_next(moment)
            found.append(f"{(moment := job.next_run):%d %H:%M:%S}")
    assert found == expected


def test_after_a_long_pause_older_ticks_are_skipped_with_a_warning(caplog):
    job = schedule("s", "* * * * *", NOTE, catch_up=90)
    with time_machine.travel(datetime(2030, 1, 1, 12, tzinfo=UTC), tick=False) as clock:
        job.calculate_next(datetime.now(UTC))
        clock.shift(timedelta(hours=5))
        job.calculate_next(job.next_run)

    assert job.next_run == datetime(2030, 1, 1, 16, 59, tzinfo=UTC)
    assert "skips schedule:s" in caplog.text


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        ({"when": "0 25 * * *"}, ValueError, "bad hour"),
        ({"when": "0 0 30 2 *"}, ValueError, "bad day-of-month"),
        ({"when": "daily"}, ValueError, "not a cron expression"),
        ({"when": 60}, TypeError, "expected a cron expression"),
        ({"timezone": "Paris"}, ValueError, "Europe/Paris"),
        ({"catch_up": -1}, ValueError, "catch_up"),
        ({"name": "#s"}, ValueError, "name"),
        ({"target": "note"}, TypeError, "needs a handle"),
        ({"target": Action("note", input=int), "input": "one"}, InvalidInput, "the schedule 's'"),
    ],
)
def test_a_mistake_is_refused_where_the_schedule_is_written(mistake, error, message):
    with pytest.raises(error, match=message):
        schedule(**{"name": "s", "when": "* * * * *", "target": NOTE} | mistake)


def test_two_schedules_cannot_share_a_name():
    twins = [schedule("s", "0 1 * * *", NOTE), schedule("s", "0 2 * * *", NOTE)]
    with pytest.raises(ValueError, match="2 schedules are named 's'"):
        host({"cron_jobs": twins}, relay=Relay("memory://"))
