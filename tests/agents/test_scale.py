"""Many children, many events, and what is left of them. One real backend is enough for these."""

import asyncio
import json
import sys

import pytest

from tests.agents.support import idle, log_of, logged, stop
from tests.support.effects import until

CHILDREN = 300

LATE_READER = """
import asyncio, json, sys
from relay_actors import Relay

async def main():
    async with Relay(sys.argv[1], namespace=sys.argv[2]) as relay:
        agent = await relay.attach("early")
        print(json.dumps([repr(await agent.wait_for_result(0, final=final)) for final in (False, True)]))

asyncio.run(main())
"""


@pytest.fixture
def backend(server, namespace):
    return {"url": server.url, "namespace": namespace, "shards": 4}


@pytest.fixture
def worker_options():
    return {}


async def test_hundreds_of_children_are_replayed_woven_in_order_and_all_released(app, relay, serve):
    @app.agent("sleeper")
    async def sleeper(ctx, number: int):
        await ctx.receive()

    @app.agent("parent")
    async def parent(ctx):
        await asyncio.gather(*(ctx.spawn(sleeper, number) for number in range(CHILDREN)))
        await ctx.progress("spawned")
        await ctx.receive()

    worker = await serve()
    agent = await relay.spawn(parent)
    await logged(agent, "agent.progress")
    await idle(agent)
    await stop(worker)
    await serve()
    await agent.send("end")

    events = [event async for event in agent.events(children=True)]
    exits = [event.cause for event in events if event.type == "agent.exited"]
    assert exits == ["completed"] + ["released"] * CHILDREN
    assert [event.at for event in events] == sorted(event.at for event in events)
    assert events == await log_of(agent, children=True)
    assert len(await relay.agents(kind=sleeper, limit=1000)) == CHILDREN


@pytest.mark.slow
async def test_a_result_is_the_same_live_in_a_new_process_and_after_100_000_other_events(app, relay, serve, backend):
    @app.agent("early")
    async def early(ctx) -> str:
        await ctx.submit_result("draft", final=False, metadata={"try": 1})
        return "final"

    @app.agent("noisy")
    async def noisy(ctx):
        async def shout(times):
            for _ in range(times):
                await ctx.emit("noise", 0, public=True)

        await ctx.step("noise", lambda: gathered(shout(100) for _ in range(250)))

    async def gathered(coroutines):
        await asyncio.gather(*coroutines)

    async def answers():
        return await asyncio.gather(*(agent.wait_for_result(final=final) for final in (False, True)))

    agent = await relay.spawn(early, name="early")
    waiting = asyncio.create_task(answers())
    await serve()
    live = await waiting
    assert [result.data for result in live] == ["draft", "final"]

    for other in [await relay.spawn(noisy) for _ in range(4)]:
        assert (await other.wait_for_exit()).cause == "completed"
    assert await answers() == live
    reader = await asyncio.create_subprocess_exec(
        sys.executable, "-c", LATE_READER, backend["url"], backend["namespace"], stdout=asyncio.subprocess.PIPE
    )
    assert json.loads((await reader.communicate())[0]) == list(map(repr, live))


async def test_released_agents_leave_nothing_behind_once_they_expire(app, relay, serve, server):
    @app.agent("sleeper", retention=0.01, deadline=100_000)
    async def sleeper(ctx, depth: int):
        await ctx.sleep(0.001)
        waits = [ctx.sleep(100_000), ctx.ask("Sure?", timeout=100_000)]
        if depth:
            child = await ctx.spawn(sleeper, depth - 1, name="child")
            waits.append(child.result(100_000))
        await asyncio.gather(*waits)

    await serve()
    agent = await relay.spawn(sleeper, 1)
    await logged(agent, "question.asked")
    await logged(await relay.attach("child"), "question.asked")
    await agent.release()

    with server.client() as redis:
        patterns = [f"{relay.namespace}:*:{name}" for name in ("timers", "asked", "agents", "*child", "*sleeper-*")]
        await until(lambda: not any(map(redis.keys, patterns)), "their keys to go", every=0.1)
