"""Concurrent code gets its own records back, and what cannot replay is refused with the cure."""

import asyncio
import threading
from collections import defaultdict

import pytest

from tests.changes.support import PATIENCE, finish, log_of, next_event, pause, paused


async def test_every_event_of_an_operation_carries_its_id(relay, deploy, world):
    async def child(ctx):
        return 1

    async def main(ctx):
        await ctx.step("step", world.work, "a")
        await ctx.call("act", "b")
        await (await ctx.spawn("child")).result()
        await ctx.sleep(0.001)
        await ctx.now()
        await ctx.uuid()
        await ctx.reply(await ctx.receive(), "here")
        await ctx.progress(1)
        await ctx.emit("custom.thing", 1)
        return await ctx.ask("Sure?")

    await deploy(main, child=child)
    agent = await relay.spawn("main")
    await agent.request(0, PATIENCE)
    await next_event(agent, "question.asked")
    await relay.answer((await relay.questions())[0], True)
    await agent.wait_for_exit(PATIENCE)
    by_id = defaultdict(list)
    for event in await log_of(agent):
        by_id[event.op].append(event.type)
    assert set(by_id.pop(None)) <= {f"agent.{each}" for each in ("spawned", "ready", "idle", "result", "exited")}
    assert by_id[next(id for id in by_id if id.startswith("call"))] == ["operation.started", "operation.completed"]
    assert by_id[next(id for id in by_id if id.startswith("ask"))][:2] == ["question.asked", "question.answered"]


async def test_as_completed_and_wait_replay_in_the_order_that_they_ran(relay, deploy, world):
    runs = []

    async def main(ctx):
        async def one(number, _not_a_payload):
            return [number, await ctx.step("same", world.work, "same"), str(await ctx.uuid())]

        order = [await each for each in asyncio.as_completed([one(n, object()) for n in range(8)])]
        done, _ = await asyncio.wait([asyncio.create_task(one(n, None)) for n in range(8)])
        runs.append([order, [task.result() for task in done]])
        await pause(ctx)
        return runs[-1]

    await deploy(main)
    agent = await paused(relay)
    await deploy(main)
    assert (await finish(agent), len(runs) > 1, len(world.ran)) == (runs[0], True, 16)


async def test_branches_get_their_own_records_in_whatever_order_they_start(relay, deploy):
    def version(slow):
        async def main(ctx):
            async def branch(name):
                for _ in range(3 * (name == slow)):
                    await asyncio.sleep(0)
                return str(await ctx.uuid())

            ids = await asyncio.gather(branch("left"), branch("right"))
            await ctx.reply(await ctx.receive(int), ids)
            await ctx.receive(str)
            return ids

        return main

    await deploy(version(slow="left"))
    agent = await relay.spawn("main")
    ids = await agent.request(0, PATIENCE)
    await deploy(version(slow="right"))
    assert await finish(agent) == ids


async def test_a_thread_is_refused_with_the_cure(relay, deploy):
    async def main(ctx):
        loop = asyncio.get_running_loop()
        done = loop.create_future()
        threading.Thread(target=loop.call_soon_threadsafe, args=(done.set_result, 1)).start()
        await done

    await deploy(main)
    ending = await (await relay.spawn("main")).wait_for_exit(PATIENCE)
    assert (ending.cause, "step" in ending.error) == ("failed", True)


@pytest.mark.parametrize("shared", [asyncio.Lock, asyncio.Semaphore])
async def test_a_lock_that_agents_share_is_refused_with_the_cure(relay, deploy, shared):
    lock = shared()

    async def hold() -> None:
        await asyncio.Event().wait()

    async def main(ctx):
        async with lock:
            await ctx.step("hold", hold)

    await deploy(main)
    agents = [await relay.spawn("main") for _ in range(3)]
    endings = [asyncio.ensure_future(agent.wait_for_exit(PATIENCE)) for agent in agents]
    done, rest = await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
    for task in rest:
        task.cancel()
    assert "concurrency" in done.pop().result().error


@pytest.mark.parametrize("make", [asyncio.Lock, asyncio.Semaphore])
async def test_an_agent_may_park_holding_its_own_lock_and_not_a_shared_one(relay, deploy, make):
    shared = make()

    async def main(ctx, is_shared: bool):
        async with shared if is_shared else make():
            await ctx.sleep(0.01)
        return "done"

    await deploy(main)
    assert await (await relay.spawn("main", False)).result(PATIENCE) == "done"
    assert "concurrency" in (await (await relay.spawn("main", True)).wait_for_exit(PATIENCE)).error
