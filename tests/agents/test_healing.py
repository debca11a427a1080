"""What a retry or a fork keeps when its branches do not run as they did before."""

import asyncio
from contextlib import suppress
from itertools import count

import pytest

from relay_actors import StepFailed
from tests.agents.support import PATIENCE, World, log_of, logged


@pytest.fixture
def retried(app, relay, serve):
    """Runs a function in an agent that then fails, heals the world, and gives what each of the two runs came to."""

    async def retried(world, function):
        values = {}

        @app.agent("twice")
        async def twice(ctx):
            values[ctx.generation] = await function(ctx)
            await world.step(ctx, "last")

        world.failing.add("last")
        await serve()
        agent = await relay.spawn(twice)
        assert (await agent.wait_for_exit(PATIENCE)).cause == "failed"
        world.failing.clear()
        assert (await (await relay.retry(agent.name)).wait_for_exit(PATIENCE)).cause == "completed"
        return list(values.values())

    return retried


async def test_a_race_has_the_winner_that_it_had(retried):
    world, has_won = World(), asyncio.Event()

    async def slow() -> None:
        await has_won.wait()

    async def race(ctx):
        async def long_way():
            await ctx.uuid()
            await ctx.progress("halfway")
            await ctx.now()

        racers = [asyncio.create_task(each) for each in (ctx.step("slow", slow), long_way())]
        done, _ = await asyncio.wait(racers, return_when=asyncio.FIRST_COMPLETED)
        has_won.set()
        await asyncio.wait(racers)
        return racers.index(done.pop())

    assert await retried(world, race) == [1, 1]


async def test_a_branch_keeps_its_step_while_it_redoes_what_had_failed(retried):
    world, draws = World(failing={"a", "b"}), count()

    def draw() -> int:
        return next(draws)

    async def both(ctx):
        async def careful():
            with suppress(StepFailed):
                await world.step(ctx, "a")
                for _ in range(5):
                    await world.step(ctx, "more")
            return await ctx.step("draw", draw)

        async def careless():
            await world.step(ctx, "b")
            return await ctx.step("draw", draw)

        values = await asyncio.gather(careful(), careless(), return_exceptions=True)
        return [value for value in values if isinstance(value, int)]

    assert await retried(world, both) == [[0], [0, 1]]


async def test_an_id_is_kept_though_an_invocation_ended_after_it(retried, app):
    world, has_id = World(failing={"a"}), asyncio.Event()

    @app.action("echo")
    async def echo(ctx) -> None:
        await has_id.wait()

    async def function(ctx):
        with suppress(StepFailed):
            await world.step(ctx, "a")
        invocation = await ctx.invoke(echo)
        id = await ctx.uuid()
        has_id.set()
        await invocation.result()
        return id

    first, second = await retried(world, function)
    assert first == second


async def test_a_new_step_with_an_id_leaves_the_record_of_its_namesake_alone(retried):
    world = World(failing={"a"})

    async def function(ctx):
        with suppress(StepFailed):
            await world.step(ctx, "a")
            await ctx.options(id="new").step("do", world.do, "new")
        await ctx.step("do", world.do, "old")

    await retried(world, function)
    assert world.runs["new"] == world.runs["old"] == 1


async def test_a_fork_keeps_the_ids_of_a_run_that_was_resumed(app, relay, serve):
    world = World(failing={"last"})

    @app.agent("ids", on_failure="block")
    async def ids(ctx) -> list[str]:
        ids = [str(await ctx.uuid()) for _ in range(3)]
        await world.step(ctx, "last")
        return ids

    await serve()
    agent = await relay.spawn(ids)
    await logged(agent, "agent.blocked")
    world.failing.clear()
    await relay.resume(agent.name)
    expected = await agent.result(PATIENCE)

    _, second_kept, _ = [event for event in await log_of(agent, "operation.completed") if event.kept]
    fork = await relay.fork(agent.name, second_kept)
    await logged(fork, "agent.blocked")  # The failure had ended before that place too.
    await relay.resume(fork.name)
    assert await fork.result(PATIENCE) == expected
