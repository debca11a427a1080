"""Handlers that wait for other work, on a worker with no slot to spare."""

import asyncio
from contextlib import aclosing

import pytest

from tests.behaviour.support import Hold, echo
from tests.support.effects import until


async def test_a_handler_that_waits_for_an_event_lets_its_cause_run(app, relay, serve):
    inner = app.register_action("inner", echo)

    @app.action("outer")
    async def outer(ctx, n: int) -> int:
        before = await ctx.relay.cursor()
        await ctx.relay.invoke(inner, n)
        return (await ctx.relay.once("action.completed", after=before)).output

    await serve(concurrency=1)

    assert await relay.call(outer, 7, timeout=20) == 7


async def test_a_handler_may_wait_for_an_event_of_its_own_action(app, relay, serve):
    @app.action("countdown")
    async def countdown(ctx, n: int) -> int:
        if n == 0:
            return 0
        await ctx.relay.invoke(countdown, n - 1)
        next_lower = countdown.completed().where(lambda event: event.input == n - 1)
        async with aclosing(ctx.relay.events(next_lower, "oldest")) as events:
            return (await anext(events)).output + 1

    await serve(concurrency=1)

    assert await relay.call(countdown, 3, timeout=20) == 3


async def test_a_handler_that_follows_a_tree_of_agents_lets_them_run(app, relay, serve):
    child = app.agent("child")(echo)

    @app.action("outer")
    async def outer(ctx) -> str:
        agent = await ctx.relay.spawn(child, 1)
        return [event.type async for event in agent.events(children=True)][-1]

    await serve(concurrency=1)

    assert await relay.call(outer, timeout=20) == "agent.exited"


@pytest.mark.parametrize("force_replay", [False, True])
@pytest.mark.parametrize("agents", [1, 2])
async def test_an_action_may_come_back_to_itself_through_agents(app, relay, serve, agents, force_replay):
    @app.agent("last")
    async def last(ctx, n: int) -> int:
        return await ctx.call(countdown, n)

    @app.agent("first")
    async def first(ctx, n: int) -> int:
        return await (await ctx.spawn(last, n)).result()

    @app.action("countdown")
    async def countdown(ctx, n: int) -> int:
        return n and 1 + await (await ctx.relay.spawn(last if agents == 1 else first, n - 1)).result()

    await serve(concurrency=1, force_replay=force_replay)

    assert await asyncio.gather(*(relay.call(countdown, n, timeout=30) for n in range(3))) == [0, 1, 2]


async def test_handlers_that_wait_for_an_event_do_not_take_in_their_backlog(app, relay, serve):
    waiting, hold = [], Hold()
    other = app.register_action("other", hold)

    @app.action("waiter")
    async def waiter(ctx):
        waiting.append(ctx.id)
        await ctx.relay.once(other.completed(), after="oldest")

    backlog = [await relay.invoke(waiter) for _ in range(10)]
    await serve(concurrency=2)
    await until(lambda: len(waiting) >= 2)
    await relay.invoke(other)
    await asyncio.wait_for(hold.began.wait(), 20)

    assert len(waiting) == 2
    hold.go.set()
    await asyncio.gather(*(each.result(30) for each in backlog))
