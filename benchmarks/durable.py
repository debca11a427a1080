"""What waiting costs: parked agents, wide fan-outs, long-lived actors, and whether storage levels off."""

import asyncio
import time
from statistics import median

from .machinery import private_redis
from .report import Finding
from .rig import growth, many, rig, run_all, typical
from .subjects import add, echo, parent, sleeper

PARKED = 100_000
LINGER = 2.5  # Long enough for the worker to have dropped every parked agent from memory.


async def parked(server, rounds):
    """The baseline is a second Redis with a worker of its own, so the two can be measured in turns."""
    with private_redis() as other:
        async with rig(server) as full, rig(other) as bare:

            async def park(made, first, count):
                async def one(number):
                    await (await made.relay.spawn(sleeper, number, name=f"sleeper-{first + number}")).wait_for_idle()

                await many(count, one)
                await asyncio.sleep(LINGER)

            async def wake(made, number):
                await (await made.relay.attach(f"sleeper-{number}")).request("wake")

            empty = full.redis_bytes()
            await park(full, 0, PARKED // 5)
            early = full.worker_bytes()
            await park(full, PARKED // 5, PARKED - PARKED // 5)
            yield Finding(
                "Redis bytes for each of 100,000 parked agents", (full.redis_bytes() - empty) / PARKED, at_most=8000
            )
            yield Finding(
                "The worker's memory at 100,000 parked, against 20,000", full.worker_bytes() / early, at_most=1.1
            )

            turns = 5 * rounds
            await park(bare, 0, 100 * turns)
            calls = await growth(
                turns, lambda made: typical(300, lambda number: made.relay.call(echo, number)), bare, full
            )
            yield Finding("A call with 100,000 agents parked, against 1,500", calls, at_most=1.2)
            ratios = []
            for turn in range(turns):
                few, all_of_them = [
                    await typical(100, lambda number, made=made, turn=turn: wake(made, 100 * turn + number))
                    for made in (bare, full)
                ]
                ratios.append(all_of_them / few)
            yield Finding("Waking one of 100,000 parked agents, against one of 1,500", median(ratios), at_most=1.2)


async def children(server, rounds):
    async def seconds(count):
        async with rig(server) as made:
            began = time.perf_counter()
            if await (await made.relay.spawn(parent, count)).result() != sum(range(count)):
                raise AssertionError("the children's results do not add up")
            return time.perf_counter() - began

    yield Finding(
        "A parent of 5,000 children, against one of 500", await growth(rounds, seconds, 500, 5000), at_most=12
    )


async def actors(server, rounds):
    async with rig(server, linger=0) as made:  # So every call wakes the actor from Redis.
        for key, events in (("young", 100), ("old", 100_000)):
            await many(events // 100, lambda _, key=key: made.relay.call(add.key(key), 100), in_flight=1)

        def waking(key):
            return typical(100, lambda _: made.relay.call(add.key(key), 0))

        ratio = await growth(5 * rounds, waking, "young", "old")
    yield Finding("Waking an actor with 100,000 events, against one with 100", ratio, at_most=1.1)


async def steady(server, rounds):
    """A fixed load with everything kept for 2 s. A figure is its peak in the last 20 s over that of the 20 s before."""
    retention = dict.fromkeys(("call_retention", "feed_retention", "agent_retention"), 2)
    async with rig(server, listeners=1, settings=retention) as made:

        async def family(_):
            await (await made.relay.spawn(parent, 3)).result()

        samples = []
        for _ in range(4 * 60):
            calls = many(250, lambda number: made.relay.call(echo, number))
            await asyncio.gather(calls, many(5, family), asyncio.sleep(0.25))
            samples.append((made.redis_bytes(), made.redis.dbsize(), made.worker_bytes()))
    for name, series in zip(("Redis's memory", "keys", "the worker's memory"), zip(*samples, strict=True), strict=True):
        yield Finding(
            f"Steady load, later against earlier: {name}", max(series[-80:]) / max(series[-160:-80]), at_most=1.1
        )


def run(server, options):
    return run_all([parked, children, actors, steady], server, options)
