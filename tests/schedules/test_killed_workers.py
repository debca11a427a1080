"""Real workers are killed while the clocks change. The zones are the test's own, so that they change within seconds."""

import asyncio
import itertools
import os
import random
import struct
import time
import zoneinfo
from datetime import UTC, datetime

import pytest

from relay_actors import Relay
from tests.schedules import ticking_app
from tests.schedules.ticking_app import call, run
from tests.support.processes import Workers

SECONDS = int(os.environ.get("RELAY_TEST_SECONDS", 12))
HOUR, DAY = 3600, 86400


def write_zone(path, change, shows, jump):
    """A TZif file. At the time `change`, its clocks show that many seconds past midnight, and `jump`."""
    before = (shows - change + DAY // 2) % DAY - DAY // 2
    counts = struct.pack(">6l", 0, 0, 0, 2, 2, 4)
    changes = struct.pack(">2l2B", 0, change, 0, 1)
    offsets = struct.pack(">lBBlBB", before, 0, 0, before + jump, 0, 0)
    path.write_bytes(b"TZif" + bytes(16) + counts + changes + offsets + b"TST\0")


@pytest.fixture
def zones(tmp_path):
    zoneinfo.reset_tzpath([tmp_path])
    yield tmp_path
    zoneinfo.reset_tzpath()


def name_of(schedule, second):
    return f"{schedule}@{datetime.fromtimestamp(second, UTC):%Y-%m-%dT%H:%M:%SZ}"


@pytest.mark.timeout(120 + SECONDS)
async def test_each_tick_fires_once(server, namespace, zones):
    def launch():
        return workers.launch(lease=1, env={"PYTHONTZPATH": str(zones)})

    async with Relay(server.url, namespace=namespace, shards=4) as relay:
        with Workers(f"{ticking_app.__name__}:app", server.url, namespace, zones) as workers:
            fleet = await asyncio.gather(*(launch().ready() for _ in range(3)))
            change = int(time.time()) + SECONDS // 2
            write_zone(zones / "Spring", change, 2 * HOUR, HOUR)  # 02:00 becomes 03:00
            write_zone(zones / "Autumn", change, 2 * HOUR, -HOUR)  # 02:00 becomes 01:00
            write_zone(zones / "Brief", change, 2 * HOUR + 2, -4)  # 02:00:00 comes again, 4 s after the first time
            start, options = await relay.cursor(), {"overlap": "allow", "catch_up": HOUR}
            await relay.schedule("spring", "* * * * * *", run, timezone="Spring", **options)
            await relay.schedule("autumn", "* * * * * *", run, timezone="Autumn", **options)
            await relay.schedule("calls", "* * * * * *", call, timezone="Autumn", **options)
            await relay.schedule("skipped", "30 2 * * *", run, timezone="Spring")
            await relay.schedule("repeated", "0 2 * * *", run, timezone="Brief")
            end, pick = change + SECONDS // 2, random.Random(0)
            for turn in itertools.count():
                # Just after a second begins, workers are firing its ticks.
                await asyncio.sleep(1 - time.time() % 1 + pick.uniform(0, 0.015))
                fleet[turn % 3].kill()
                fleet[turn % 3] = await launch().ready()
                if time.time() > end:
                    break

            for each in await relay.schedules():
                await relay.schedule(each.name, paused=True)
            while any(each.running for each in await relay.schedules()):  # noqa: ASYNC110
                await asyncio.sleep(0.1)
            await asyncio.gather(*(worker.drain() for worker in fleet))
        listed = {each.name: each for each in await relay.schedules()}
        spawned = [each.agent async for each in relay.events(run.spawned(), start, follow=False)]
        invoked = [each.invocation_id async for each in relay.events(call.invoked(), start, follow=False)]

        def seconds(schedule):
            """From before the clocks changed to after, with none left out."""
            last = int(listed[schedule].last_tick.timestamp())
            count = len(invoked) if schedule == "calls" else sum(each.startswith(schedule) for each in spawned)
            assert last - count < change - 1 < change + 1 < last
            return range(last - count + 1, last + 1)

        expected = [name_of(name, second) for name in ("spring", "autumn") for second in seconds(name)]
        assert sorted(spawned) == sorted([*expected, name_of("skipped", change), name_of("repeated", change - 2)])
        again = [await relay.invoke(call, idempotency_key=name_of("calls", second)) for second in seconds("calls")]
        assert sorted(invoked) == sorted(each.id for each in again)
        assert [each.skipped for each in listed.values()] == [0] * 5
        assert list(await relay.dead_letters()) == []
        print(f"{turn + 1} kills, {len(spawned) + len(invoked)} ticks")
