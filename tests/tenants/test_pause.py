"""A pause holds a tree, and loses nothing."""

import asyncio

import pytest

from relay_actors import Relay
from relay_actors.testing import Testbed
from tests.agents.support import eventually
from tests.support.processes import Workers
from tests.tenants.support import state_of, waits_of
from tests.tenants.tree_app import node


async def test_a_tree_of_500_is_paused_under_load_outlives_its_workers_and_goes_on(server, namespace, tmp_path):
    with Workers("tests.tenants.tree_app:app", server.url, namespace, tmp_path) as workers:
        async with Relay(server.url, namespace=namespace, shards=4) as relay:
            first = await workers.start_together(2, concurrency=8)
            root = await relay.spawn(node, [20, 24], tenant="acme")
            await workers.effects.wait_for("ran", 200)

            assert await root.pause(60)
            ran = len(workers.effects.of("ran"))
            for worker in first:
                worker.kill()
            await workers.start()
            assert await (await relay.spawn(node, [], tenant="acme")).result(30) == 3

            living = [each for each in await relay.agents(limit=1000) if each.state != "exited"]
            assert {(each.state, each.worker) for each in living} == {("paused", None)}
            assert len(workers.effects.of("ran")) == ran + 3 < 1440
            assert await relay.resume(root.name)
            assert await root.result(60) == 1440

        assert set(workers.effects.counts("ran").values()) == {1}
        assert len(workers.effects.of("ran")) == 1440 + 3


async def test_a_running_step_finishes_and_the_next_does_not_begin(app, relay, serve):
    began, gate, ran = asyncio.Event(), asyncio.Event(), []

    async def slow():
        began.set()
        await gate.wait()
        ran.append("slow")

    @app.agent("two")
    async def two(ctx):
        await ctx.step("slow", slow)
        await ctx.step("next", ran.append, "next")

    await serve()
    agent = await relay.spawn(two)
    await began.wait()

    assert not await agent.pause(0.05)
    assert (await agent.status()).state == "paused"
    gate.set()
    assert await agent.pause(30)
    assert ran == ["slow"]
    assert [each.name for each in await relay.agents(status="paused")] == [agent.name]

    assert await relay.resume(agent.name)
    await agent.wait_for_exit(30)
    assert ran == ["slow", "next"]
    told = [event.type async for event in agent.events() if "paused" in event.type]
    assert told == ["agent.paused", "agent.unpaused"]


async def test_what_comes_during_a_pause_is_given_afterwards_in_order(app):
    @app.agent("listener")
    async def listener(ctx) -> list[str]:
        order = []

        async def note(what, awaitable):
            await awaitable
            order.append(what)

        await asyncio.gather(
            note("timer", ctx.sleep(60)), note("message", ctx.receive()), note("answer", ctx.ask("Go?"))
        )
        return order

    async with Testbed(app) as bed:
        agent = await bed.relay.spawn(listener)
        await bed.settle()
        assert await agent.pause()
        await bed.relay.answer((await bed.relay.questions())[0], True)
        await bed.skip(61)
        await agent.send("hello")
        await bed.settle()
        assert (await agent.status()).state == "paused"

        await bed.relay.resume(agent.name)
        assert await agent.result(30) == ["answer", "timer", "message"]


async def test_a_deadline_runs_on(app):
    @app.agent("patient")
    async def patient(ctx):
        await ctx.receive()

    async with Testbed(app) as bed:
        agent = await bed.relay.spawn(patient, deadline=60)
        await agent.pause()
        assert (await bed.skip_until(agent.wait_for_exit())).cause == "deadline"


@pytest.fixture
async def family(app, relay, serve):
    @app.agent("member")
    async def member(ctx, is_parent: bool):
        if is_parent:
            await ctx.spawn(member, False, name="child")
            await ctx.spawn(member, False, name="stray", detach=True)
        await ctx.receive()

    await serve()
    await (await relay.spawn(member, True, name="parent")).wait_for_idle(30)

    async def count():
        return len(await relay.agents(status="parked"))

    await eventually(count, 3)
    return [await relay.attach(name) for name in ("parent", "child", "stray")]


async def test_each_agent_has_its_own_pause_and_a_detached_one_is_left_out(relay, family):
    parent, child, stray = family
    assert await parent.pause(30)

    assert (await waits_of(child)())[0] == ("pause", "parent")
    assert await state_of(stray)() == "parked"
    assert not await relay.resume("child")
    assert await child.pause(30)
    assert await relay.resume("parent")
    await eventually(state_of(parent), "parked")
    assert (await waits_of(child)())[0] == ("pause", "child")
    assert await relay.resume("child")
    await eventually(state_of(child), "parked")


@pytest.mark.parametrize("ending", ["cancel", "release"])
async def test_an_ending_overrides_a_pause(family, ending):
    parent, child, stray = family
    await parent.pause(30)

    assert await getattr(parent, ending)()

    assert [(await each.wait_for_exit(30)).cause for each in (parent, child)] == ["released"] * 2
    assert await state_of(stray)() == "parked"
