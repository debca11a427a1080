"""What the archive leaves in Redis, whether moving keeps up, and what waking from it costs."""

import asyncio
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import asyncpg

from tests.support.postgres import Postgres

from .machinery import private_redis
from .report import Finding
from .rig import many, rig, run_all, typical
from .subjects import stepper, writer

AGENTS = 20_000
AT_ONCE = {"archive_after": 0, "hibernate_after": 0}


@contextmanager
def new_archive(database):
    """Its URL. Both sync each transaction to disk."""
    if database == "PostgreSQL":
        with Postgres(durable=True) as server:
            yield server.url()
    else:
        with tempfile.TemporaryDirectory() as directory:
            yield f"sqlite:///{directory}/archive.db"


async def size_of(url):
    if url.startswith("sqlite"):
        return sum(file.stat().st_size for file in Path(url.removeprefix("sqlite:///")).parent.iterdir())
    connection = await asyncpg.connect(url)
    try:
        return await connection.fetchval("SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables")
    finally:
        await connection.close()


async def all_moved(made):
    """Nothing is listed as cooling, whether it is due or a worker has its turn at it."""
    while made.redis.exists("relay:{0}:cooling") or (await made.relay.archive()).unfiled:  # noqa: ASYNC110
        await asyncio.sleep(0.05)


async def small(made, number):
    await (await made.relay.spawn(stepper, 3)).result()


async def large(made, number):
    """Its log is 100 KB. Those with odd numbers stay parked."""
    await (await made.relay.spawn(writer, number, name=f"writer-{number}")).wait_for_idle()


async def memory(database, server):
    with new_archive(database) as url:
        async with rig(server, archive=url, settings=AT_ONCE, linger=0) as made:
            empty, backlogs = made.redis_bytes(), [0]

            async def one(number):
                await large(made, number)
                if number % 100 == 0:
                    backlogs.append(made.redis.zcard("relay:{0}:cooling"))

            await many(AGENTS, one, in_flight=64)
            await all_moved(made)
            if (counts := (await made.relay.overview()).agents)["parked"] != AGENTS / 2:
                raise AssertionError(f"half were to be parked: {counts}")
            left = (made.redis_bytes() - empty) / AGENTS
            yield Finding("Redis bytes left by each of 20,000 agents with 100 KB logs", left, at_most=3000)
            yield Finding("The most of those logs that waited to move at once", max(backlogs), at_most=AGENTS / 20)
            yield Finding("Archive bytes for each of those", await size_of(url) / AGENTS)


async def moving(database, server):
    """Agents run with nothing due to move, and then a worker whose settings make it all due does only that."""
    for logs, run, count in (("three steps", small, 5000), ("100 KB", large, 1000)):
        with new_archive(database) as url:
            async with rig(server, archive=url, linger=0) as made:
                empty = made.redis_bytes()
                running = await made.cost(many(count, partial(run, made), in_flight=128), time.perf_counter)
                made.workers.pop().terminate()
                await made.add_worker(archive=url, settings=AT_ONCE)
                moved = await made.cost(all_moved(made), time.perf_counter)
                yield Finding(f"Agents of {logs} moved a second, against those run", running / moved, at_least=1)
                if run is small:
                    yield Finding("Redis bytes left by each of three steps", (made.redis_bytes() - empty) / count)
                    yield Finding("Archive bytes for each of three steps", await size_of(url) / count)


async def waking(database, server, rounds):
    """Each is replayed from a log of 100 KB, which for the parked is in a second Redis with no archive."""
    each_turn, turns = 30, 5 * rounds

    async def wake(made, first, number):
        await (await made.relay.attach(f"writer-{2 * (first + number) + 1}")).request("wake")

    with new_archive(database) as url, private_redis() as other:
        async with rig(server, archive=url, settings=AT_ONCE, linger=0) as cold, rig(other, linger=0) as warm:
            for made in (cold, warm):
                await many(each_turn * turns, lambda number, made=made: large(made, 2 * number + 1), in_flight=16)
            ratios = []
            for first in range(0, each_turn * turns, each_turn):
                await all_moved(cold)
                ratios.append(await typical(each_turn, partial(wake, cold, first)))
                await all_moved(cold)
                ratios[-1] /= await typical(each_turn, partial(wake, warm, first))
    yield Finding("Waking a hibernated agent, against a parked one", median(ratios), at_most=3)


def on_both(measure, *arguments):
    async def measurement(server, _):
        for database in ("SQLite", "PostgreSQL"):
            async for finding in measure(database, server, *arguments):
                yield replace(finding, measure=f"{database}: {finding.measure}")

    measurement.__name__ = measure.__name__
    return measurement


def run(server, options):
    return run_all([on_both(memory), on_both(moving), on_both(waking, options.rounds)], server, options)
