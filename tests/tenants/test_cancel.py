"""`cancel` raises in an agent once, after its children, and lets it clean up."""

import asyncio

import pytest

from relay_actors import ActionFailed, Agent
from relay_actors.testing import Testbed
from tests.support.effects import until


@pytest.mark.parametrize("force_replay", [False, True])
async def test_children_clean_up_first_and_each_does_so_once(app, relay, serve, force_replay):
    done = []

    @app.agent("node")
    async def node(ctx, depth: int):
        try:
            child = await ctx.spawn(node, depth - 1) if depth else None
            await ctx.step("book", done.append, f"book {depth}")
            await (child.result() if child else ctx.receive())
        except BaseException:
            await ctx.step("undo", done.append, f"undo {depth}")
            await ctx.sleep(0.01)
            raise

    await serve(force_replay=force_replay)
    root = await relay.spawn(node, 2)
    await until(lambda: len(done) == 3)

    assert await root.cancel("changed my mind")
    exited = await root.wait_for_exit(30)

    assert done[3:] == ["undo 0", "undo 1", "undo 2"]
    assert (exited.cause, exited.error) == ("released", "changed my mind")
    assert [event.type async for event in root.events()].count("agent.cancelled") == 1
    assert not await root.cancel()


async def test_steps_and_awaited_calls_are_cancelled_unless_they_have_a_key(app, relay, serve):
    began, stopped, gate = [], [], asyncio.Event()

    async def hang(what):
        began.append(what)
        try:
            await gate.wait()
        except asyncio.CancelledError:
            stopped.append(what)
            raise

    @app.action("slow")
    async def slow(ctx, what: str):
        ids[what] = ctx.id
        await hang(what)

    @app.agent("busy")
    async def busy(ctx):
        await asyncio.gather(
            ctx.step("hang", hang, "step"), ctx.call(slow, "plain"), ctx.call(slow, "keyed", idempotency_key="shared")
        )

    ids = {}
    await serve()
    agent = await relay.spawn(busy)
    await until(lambda: len(began) == 3)

    await agent.cancel()
    assert (await agent.wait_for_exit(30)).cause == "released"
    with pytest.raises(ActionFailed, match="cancelled"):
        await relay.invocation(ids["plain"]).result(30)
    await until(lambda: len(stopped) == 2)
    gate.set()

    assert await relay.invocation(ids["keyed"]).result(30) is None
    assert sorted(stopped) == ["plain", "step"]


async def test_clean_up_is_cut_short_after_its_grace(app):
    @app.agent("stubborn")
    async def stubborn(ctx):
        try:
            await ctx.receive()
        finally:
            await ctx.sleep(3600)

    async with Testbed(app) as bed:
        agent = await bed.relay.spawn(stubborn)
        await bed.settle()
        await agent.cancel(grace=100)
        await bed.skip(90)
        assert (await agent.status()).state == "parked"
        await bed.skip(11)

        exited = await agent.wait_for_exit(0)
        assert exited.cause == "released"
        assert "cut short" in exited.error


async def test_clean_up_outlives_a_crash(app):
    done = []

    @app.agent("tidy")
    async def tidy(ctx):
        try:
            await ctx.receive()
        except asyncio.CancelledError:
            await ctx.step("first", done.append, "first")
            await ctx.step("second", done.append, "second")
            raise

    async with Testbed(app) as bed:
        agent = await bed.relay.spawn(tidy)
        await bed.settle()
        async with bed.crashing(after_commit="first"):
            await agent.cancel(grace=600)

        assert (await agent.wait_for_exit(30)).cause == "released"
        assert done == ["first", "second"]


async def test_one_that_never_began_is_released_at_once(relay):
    agent = await relay.spawn(Agent("nobodys"))

    assert await agent.cancel()

    assert (await agent.wait_for_exit(0)).cause == "released"


@pytest.mark.parametrize(("undoes", "expected"), [(True, ["book", "undo", "book"]), (False, ["book"])])
async def test_a_retry_starts_afresh_if_the_clean_up_ran_a_step(app, relay, serve, undoes, expected):
    done = []

    @app.agent("trip")
    async def trip(ctx):
        await ctx.step("book", done.append, "book")
        try:
            await ctx.receive()
        except asyncio.CancelledError:
            if undoes:
                await ctx.step("undo", done.append, "undo")
            raise

    await serve()
    agent = await relay.spawn(trip)
    await agent.wait_for_idle(30)
    await agent.cancel()
    await agent.wait_for_exit(30)

    again = await relay.retry(agent.name)
    await again.send("go on")

    assert (await again.wait_for_exit(30)).cause == "completed"
    assert done == expected
