"""What happens to the cost of each thing when there are ten times as many, and what doing nothing costs."""

import asyncio
import compileall
import subprocess
import sys
import time
from statistics import median

from relay_actors import Action, Agent
from relay_actors.store.transport.signals import RECHECK

from .machinery import ROOT
from .report import Finding
from .rig import growth, many, rig, run_all
from .subjects import echo, stepper
from .trial import cpu_of

CALLS = 20_000


def calls_on(made, count, actions=(echo,)):
    return many(count, lambda number: made.relay.call(actions[number % len(actions)], number))


async def calls(server, rounds):
    async def each(count):
        async with rig(server) as made:
            return await made.cost(calls_on(made, count)) / count

    yield Finding("10 times the calls: CPU for each", await growth(rounds, each, 10_000, 100_000), at_most=1.3)


async def waiters(server, rounds):
    async def each(in_flight):
        async with rig(server) as made:
            return await made.cost(many(CALLS, lambda number: made.relay.call(echo, number), in_flight))

    yield Finding("10 times the waiters: CPU for each", await growth(rounds, each, 500, 5000), at_most=1.3)


async def actions(server, rounds):
    async def each(count, busy):
        async with rig(server, actions=count) as made:
            handles = [Action(f"echo-{number}", input=int, output=int) for number in range(busy or count)]
            return await made.cost(calls_on(made, CALLS, handles))

    served = await growth(rounds, lambda count: each(count, 5), 10, 100)
    yield Finding("10 times the actions served: CPU for each call", served, at_most=1.3)
    busy = await growth(rounds, lambda count: each(count, None), 2, 20)
    yield Finding("10 times the actions that the calls are spread over: CPU for each call", busy, at_most=1.3)


async def heard_by(made, listeners):
    """Starts listeners on a feed that holds `CALLS` calls; gives the seconds and the CPU until all have heard all."""
    events = made.relay.events(echo.invoked(), after=await made.relay.cursor())
    worker = await made.add_worker(listeners=listeners, events=CALLS)
    began, cpu = time.perf_counter(), made.cpu()
    for _ in range(listeners):
        await anext(events)
    await events.aclose()
    spent = time.perf_counter() - began, made.cpu() - cpu
    worker.kill()
    return spent


async def listeners(server, rounds):
    async def each(count):
        async with rig(server) as made:
            await calls_on(made, CALLS)
            return (await heard_by(made, count))[1] / count

    yield Finding("10 times the listeners: CPU for each", await growth(rounds, each, 1, 10), at_most=1.3)

    async def headroom():
        async with rig(server) as made:
            produced = await made.cost(calls_on(made, CALLS), time.perf_counter)
            return produced / (await heard_by(made, 1))[0]

    ratio = median([await headroom() for _ in range(rounds)])
    yield Finding("Events a second through one durable listener, against the call path", ratio, at_least=1)


async def log_length(server, rounds):
    async def each_step(steps):
        async with rig(server) as made:

            async def one(_):
                await (await made.relay.spawn(stepper, steps)).result()

            return await made.cost(many(20_000 // steps, one, in_flight=10))

    async def each_wait(steps):
        async with rig(server) as made:
            agent = await made.relay.spawn(stepper, steps)
            await agent.result()
            return await made.cost(many(CALLS, lambda _: agent.result()))

    yield Finding("10 times the log length: CPU for each step", await growth(rounds, each_step, 200, 2000), at_most=1.3)
    yield Finding("10 times the log length: CPU for each wait", await growth(rounds, each_wait, 200, 2000), at_most=1.3)


async def tenants(server, rounds):
    async def each(count):
        async with rig(server) as made:
            calls = many(
                3 * CALLS, lambda number: made.relay.call(echo, number, tenant=f"t{number % count}"), CALLS // 2
            )
            return await made.cost(calls)

    yield Finding(
        "10,000 active tenants against 10: CPU for each call", await growth(rounds, each, 10, 10_000), at_most=1.3
    )


async def finding(server, rounds):
    async def each(count):
        async with rig(server) as made:

            def spawn(number):
                labels = {"customer": "wanted" if number % (count // 10) == 0 else f"c{number % 500}", "plan": "pro"}
                return made.relay.spawn(Agent("unhosted"), labels=labels)

            async def find(_):
                assert len(await made.relay.agents(labels={"customer": "wanted", "plan": "pro"})) == 10

            await many(count, spawn)
            return await made.cost(many(1000, find, in_flight=10))

    ratio = await growth(rounds, each, 1000, 100_000)
    yield Finding("Finding 10 agents by label among 100,000, against 1,000: CPU", ratio, at_most=2)


async def crowd(server, rounds):
    async def each(count):
        async with rig(server) as made:
            for _ in range(count - 1):
                await made.add_worker()
            for _ in range(count):
                await made.add_client()
            return await made.cost(calls_on(made, 2 * CALLS), made.redis_cpu)

    ratio = await growth(rounds, each, 1, 8)
    yield Finding("Redis CPU a call with 8 idle clients and 8 workers, against one of each", ratio, at_most=1.3)


async def idle(server, rounds):
    seconds = 20
    async with rig(server, actions=20) as made:
        await asyncio.sleep(RECHECK + 1)  # A new worker may look at every queue once more, at its first recheck.
        commands, cpu = made.redis.info("stats")["total_commands_processed"], cpu_of(made.workers[0].pid)
        await asyncio.sleep(seconds)
        commands = made.redis.info("stats")["total_commands_processed"] - commands
        yield Finding("An idle worker: % of a core", (cpu_of(made.workers[0].pid) - cpu) / seconds * 100, at_most=1)
        yield Finding("An idle worker: Redis commands a second, those in scripts too", commands / seconds, at_most=10)


async def importing(server, rounds):
    compileall.compile_dir(ROOT / "relay_actors", quiet=1)  # As installing it does.

    async def seconds(modules):
        code = f"import time; began = time.perf_counter(); import {modules}; print(time.perf_counter() - began)"
        return float(await asyncio.to_thread(subprocess.check_output, [sys.executable, "-c", code]))

    ratio = await growth(5 * rounds, seconds, "redis.asyncio, msgspec, pydantic", "relay_actors")
    yield Finding("`import relay_actors`, against redis.asyncio, msgspec and pydantic", ratio, at_most=1.3)


def run(server, options):
    return run_all(
        [calls, waiters, actions, listeners, log_length, tenants, finding, crowd, idle, importing], server, options
    )
