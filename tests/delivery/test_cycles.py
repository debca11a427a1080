"""Jobs that wait for each other end in one `Conflict`, and those that only wait for long never do."""

import asyncio

import pytest

from relay_actors import App, Conflict, Limit
from tests.delivery.support import Nothing, completed, results


@pytest.fixture
def shards():
    return 4


async def outcome(waiting):
    try:
        await waiting
    except Conflict as conflict:
        assert "would never end" in str(conflict)  # noqa: PT017
        return "conflict"
    return "done"


@pytest.mark.parametrize("size", [2, 3])
async def test_a_ring_of_actors_on_separate_workers(size, relay, serve):
    all_in_turn, pings, crossings = asyncio.Barrier(size), [], []
    for number in range(size):
        actor = (app := App()).actor(f"desk{number}", state=Nothing)
        pings.append(actor.action("ping")(lambda ctx: None).key("a"))

        @actor.action("cross")
        async def cross(ctx, other: int) -> str:
            await all_in_turn.wait()
            return await outcome(ctx.call(pings[other]))

        crossings.append(cross.key("a"))
        await serve(app)

    ends = await asyncio.gather(*(relay.call(each, (place + 1) % size) for place, each in enumerate(crossings)))
    assert sorted(ends) == ["conflict"] + ["done"] * (size - 1)


async def test_a_turn_that_waits_for_an_agent_that_calls_the_actor(app, relay, serve):
    desk, agents = app.actor("desk", state=Nothing), App()
    ping = desk.action("ping")(lambda ctx: "pong").key("a")

    @agents.agent("helper")
    async def helper(ctx) -> str:
        return await ctx.call(ping)

    @desk.action("delegate")
    async def delegate(ctx) -> str:
        return await outcome(completed(ctx.relay.spawn(helper, name="helper")))

    await serve()
    await serve(agents)
    assert await relay.call(delegate.key("a")) == "conflict"
    assert await (await relay.attach("helper")).result() == "pong"


@pytest.mark.parametrize("inner_is", ["action", "agent", "step"])
async def test_holders_of_all_the_permits_that_wait_for_work_under_the_same_limit(inner_is, app, relay, serve):
    limit, both_hold = Limit("model", concurrency=2), asyncio.Barrier(2)

    async def nothing(ctx=None) -> None:
        pass

    action = app.register_action("inner", nothing, limit=limit)
    agent = app.agent("inner", limit=limit)(nothing)

    @app.agent("stepper")
    async def stepper(ctx) -> None:
        await ctx.options(limit=limit).step("inner", nothing)

    @app.action("outer", limit=limit)
    async def outer(ctx) -> str:
        await both_hold.wait()
        if inner_is == "action":
            return await outcome(ctx.relay.call(action))
        return await outcome(completed(ctx.relay.spawn(agent if inner_is == "agent" else stepper)))

    await serve(concurrency=1)
    await serve(concurrency=1)
    assert sorted(await asyncio.gather(relay.call(outer), relay.call(outer))) == ["conflict", "done"]


async def test_long_waits_that_are_no_cycles_outlast_the_search_that_ends_one(app, relay, serve):
    desk, go_on, waiting = app.actor("desk", state=Nothing), asyncio.Event(), asyncio.Barrier(6)
    pair, single = Limit("pair", concurrency=2), Limit("single", concurrency=1)

    async def slow(ctx) -> None:
        await go_on.wait()

    slow_turn, slow_holder = desk.action("slow")(slow), app.register_action("slow", slow, limit=pair)
    under_pair = app.register_action("under_pair", lambda ctx: None, limit=pair)
    under_single = app.register_action("under_single", lambda ctx: None, limit=single)

    @app.agent("patient")
    async def patient(ctx) -> None:
        await ctx.receive()

    @app.agent("go_between")
    async def go_between(ctx) -> None:
        await ctx.call(slow_turn.key("busy"))

    @desk.action("wait")
    async def wait(ctx, way: str) -> str:
        await waiting.wait()
        if way in ("patient", "go_between"):
            return await outcome(completed(ctx.relay.spawn(way, name=way)))
        return await outcome(ctx.call(slow_turn.key("busy") if way == "actor" else under_pair))

    @app.action("shares", limit=pair)
    async def shares(ctx) -> str:
        await waiting.wait()
        return await outcome(ctx.relay.call(under_pair))

    @app.action("stuck", limit=single)
    async def stuck(ctx) -> str:
        return await outcome(ctx.relay.call(under_single))

    await serve()
    await serve()
    await relay.invoke(slow_holder)
    innocent = [await relay.invoke(wait.key(way), way) for way in ("actor", "limit", "patient", "go_between")]
    innocent.append(await relay.invoke(shares))
    await waiting.wait()
    assert [await relay.call(stuck) for _ in range(2)] == ["conflict"] * 2

    go_on.set()
    await relay.send("patient", None)
    assert await results(innocent) == ["done"] * 5
