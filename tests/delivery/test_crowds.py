"""Many waiters on one thing, and one waiter on many: all are served, at a cost that grows no faster than they do."""

import asyncio

import pytest

from relay_actors import Agent
from tests.delivery.support import parked, results, stored
from tests.support.effects import until

FEW, MANY = 30, 300  # More than a page


@pytest.fixture
def server(start_server):
    """One of its own, since the counts are the whole server's."""
    return start_server("--appendonly", "yes", "--appendfsync", "no", "--auto-aof-rewrite-percentage", "0")


@pytest.fixture
def check_growth(server, namespace):
    """Runs a scenario at both sizes, and compares the commands that Redis ran and the bytes that it moved and wrote."""

    def counts():
        stats = server.info("stats")
        moved = stats["total_net_input_bytes"] + stats["total_net_output_bytes"]
        return stats["total_commands_processed"], moved, server.info("persistence")["aof_current_size"]

    async def check(scenario):
        await scenario(1)  # Which loads the scripts
        costs = []
        for size in (FEW, MANY):
            before = counts()
            await scenario(size)
            costs.append([(after - start) / size for after, start in zip(counts(), before, strict=True)])
        assert all(many < 2 * few for few, many in zip(*costs, strict=True)), costs
        await until(lambda: not stored(server, namespace, "open"), "nothing to be left open")

    return check


@pytest.mark.parametrize("wait", ["result", "exit", "keyed call"])
async def test_many_agents_that_wait_for_one_thing(wait, check_growth, app, relay, serve):
    go_on, runs = asyncio.Event(), []

    @app.agent("star")
    async def star(ctx) -> int:
        return (await ctx.receive(int)).data

    @app.action("once")
    async def once(ctx, size: int) -> int:
        runs.append(size)
        await go_on.wait()
        return size

    @app.agent("fan")
    async def fan(ctx, size: int) -> int | str:
        if wait == "keyed call":
            return await ctx.call(once, size, idempotency_key=str(size))
        handle = await ctx.spawn(star, name=f"star-{size}", detach=True)
        return await handle.result() if wait == "result" else (await handle.wait_for_exit()).cause

    async def scenario(size):
        go_on.clear()
        handle = await relay.spawn(star, name=f"star-{size}")
        fans = await asyncio.gather(*(relay.spawn(fan, size) for _ in range(size)))
        await parked(fans)
        await handle.send(size)
        go_on.set()
        assert await results(fans) == ["completed" if wait == "exit" else size] * size

    await serve()
    await check_growth(scenario)
    assert runs == ([1, FEW, MANY] if wait == "keyed call" else [])


@pytest.mark.parametrize("end", ["answered", "released"])
async def test_one_agent_with_many_questions_and_timers(end, check_growth, server, namespace, app, relay, serve):
    @app.agent("asker")
    async def asker(ctx, size: int) -> list[int]:
        return await asyncio.gather(*(ctx.ask(str(number), type=int, timeout=600) for number in range(size)))

    async def scenario(size):
        agent = await relay.spawn(asker, size)
        await agent.wait_for_idle()
        questions = await relay.questions(agent=agent)
        assert len(questions) == size
        if end == "released":
            await agent.release()
        else:
            await asyncio.gather(*(relay.answer(each, int(each.question)) for each in questions))
            assert await agent.result() == list(range(size))

    await serve()
    await check_growth(scenario)
    assert await relay.questions() == []
    assert stored(server, namespace, "asked") == []
    (timers,) = stored(server, namespace, "timers")
    assert server.ask("ZCARD", timers) == 3  # The three agents' retention


async def test_a_spawn_costs_the_same_however_many_kinds_there_are(server, app, relay, serve):
    async def echo(ctx) -> int:
        return (await ctx.receive(int)).data

    async def bytes_sent():
        before = server.info("stats")["total_net_input_bytes"]
        for number in range(20):
            agent = await relay.spawn(kind)
            await relay.send(agent.name, number)
            assert await agent.result() == number
        return server.info("stats")["total_net_input_bytes"] - before

    kind = app.agent("echo")(echo)
    await serve()
    await bytes_sent()  # Which loads the scripts
    alone = await bytes_sent()
    await asyncio.gather(*(relay.spawn(Agent(f"other-{number}")) for number in range(MANY)))
    assert await bytes_sent() < 2 * alone
