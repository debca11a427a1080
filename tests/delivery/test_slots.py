"""A job that waits lends its slot to the work that it has started or woken, and not to the backlog."""

import asyncio

import pytest

from relay_actors import BlockingRelay, Limit
from tests.delivery.support import Nothing, one_and_four_shards, results

WAYS = ["call", "invoke", "outer relay", "blocking relay", "actor", "agent", "agent's call", "agent's child", "request"]


@one_and_four_shards
@pytest.mark.parametrize("way", WAYS)
async def test_a_full_worker_runs_nested_work_and_takes_no_more_of_its_backlog(way, backend, app, relay, serve):
    running, most = set(), []

    async def double(ctx, number: int) -> int:
        return 2 * number

    action = app.register_action("double", double)
    turn = app.actor("desk", state=Nothing).action("double")(double)
    agent = app.agent("doubler")(double)

    @app.agent("caller")
    async def caller(ctx, number: int) -> int:
        return await ctx.call(action, number)

    @app.agent("parent")
    async def parent(ctx, number: int) -> int:
        return await (await ctx.spawn(agent, number)).result()

    @app.agent("server")
    async def server(ctx) -> None:
        while True:
            message = await ctx.receive(int)
            await ctx.reply(message, await ctx.call(action, message.data))

    async def result_of(starting):
        return await (await starting).result()

    ways = {
        "call": lambda ctx, number: ctx.relay.call(action, number),
        "invoke": lambda ctx, number: result_of(ctx.relay.invoke(action, number)),
        "outer relay": lambda ctx, number: relay.call(action, number),
        "actor": lambda ctx, number: ctx.relay.call(turn.key("a"), number),
        "agent": lambda ctx, number: result_of(ctx.relay.spawn(agent, number)),
        "agent's call": lambda ctx, number: result_of(ctx.relay.spawn(caller, number)),
        "agent's child": lambda ctx, number: result_of(ctx.relay.spawn(parent, number)),
        "request": lambda ctx, number: serving.request(number),
    }

    async def outer(ctx, number: int) -> int:
        running.add(number)
        most.append(len(running))
        doubled = await ways[way](ctx, number)
        running.remove(number)
        return doubled

    def plain_outer(ctx, number: int) -> int:
        running.add(number)
        most.append(len(running))
        doubled = blocking.call(action, number)
        running.remove(number)
        return doubled

    with BlockingRelay(**backend) as blocking:
        await serve(concurrency=2)
        serving = await relay.spawn(server)
        await serving.wait_for_idle()
        entry = app.register_action("outer", plain_outer if way == "blocking relay" else outer)
        calls = await asyncio.gather(*(relay.invoke(entry, number) for number in range(12)))
        assert await results(calls) == list(range(0, 24, 2))
    assert max(most) <= 2


async def test_an_action_that_calls_itself_does_not_take_in_its_backlog(app, relay, serve):
    trace = []

    @app.action("down")
    async def down(ctx, depth: int) -> int:
        trace.append(depth)
        return depth and 1 + await ctx.relay.call(down, depth - 1)

    calls = [await relay.invoke(down, 3) for _ in range(5)]
    await serve(concurrency=1)
    assert await results(calls) == [3] * 5
    assert trace == [3, 2, 1, 0] * 5


@pytest.mark.parametrize("way", ["receive", "ask", "sleep"])
async def test_a_step_that_only_waits_lets_the_work_that_it_has_started_run(way, app, relay, serve):
    ping = app.register_action("ping", lambda ctx: "pong")

    @app.agent("waiter")
    async def waiter(ctx) -> None:
        async def wait() -> None:
            await ctx.relay.invoke(ping)
            await {"receive": ctx.receive, "ask": lambda: ctx.ask("well?"), "sleep": lambda: ctx.sleep(600)}[way]()

        await ctx.step("wait", wait)

    await serve(concurrency=1)
    agent = await relay.spawn(waiter)
    assert (await relay.once(ping.completed(), after="oldest")).output == "pong"
    assert (await agent.status()).state != "exited"


async def test_steps_under_their_kinds_own_limit_take_turns(app, relay, serve):
    limit, running, most = Limit("model", concurrency=1), [], []

    async def think(number: int) -> int:
        running.append(number)
        await asyncio.sleep(0.01)
        most.append(len(running))
        return running.pop()

    @app.agent("thinker", limit=limit)
    async def thinker(ctx) -> list[int]:
        return await asyncio.gather(*(ctx.options(limit=limit).step("think", think, number) for number in range(3)))

    await serve()
    assert await results([await relay.spawn(thinker) for _ in range(3)]) == [[0, 1, 2]] * 3
    assert most == [1] * 9


async def test_the_latest_numbers_of_a_steps_limit_count(app, relay, serve):
    running = []

    async def count_company() -> int:
        running.append(None)
        await full.wait()
        company = len(running)
        await full.wait()
        running.pop()
        return company

    @app.agent("tenant")
    async def tenant(ctx, quota: int) -> list[int]:
        steps = ctx.options(limit=Limit("quota", concurrency=quota))
        return await asyncio.gather(*(steps.step("count", count_company) for _ in range(6)))

    await serve()
    for quota in (1, 3, 2):
        full = asyncio.Barrier(quota)
        assert await (await relay.spawn(tenant, quota)).result() == [quota] * 6
