"""The same code, run again on its own log."""

import asyncio
import random
from datetime import UTC, datetime

import pytest

from relay_actors import StepFailed
from tests.agents.support import World, idle, log_of, logged, stop


@pytest.fixture
def replays(app, relay, serve):
    """Gives what `program(ctx)` returned, after checking that it returns the same on each of several replays."""

    async def run(program, meanwhile=None):
        returned, litter = [], []

        @app.agent("replayed")
        async def replayed(ctx):
            # Moves the addresses of tasks and coroutines, by which asyncio's sets are ordered.
            litter.extend(asyncio.get_running_loop().create_future() for _ in range(random.randrange(20)))
            value = await program(ctx)
            await ctx.emit("program.ended", None)
            returned.append(value)
            for _ in range(3):
                await ctx.receive(bool)

        await serve(linger=0)
        agent = await relay.spawn(replayed)
        if meanwhile:
            await meanwhile(agent)
        await logged(agent, "program.ended")
        for _ in range(3):
            await idle(agent)
            await agent.send(True)
        assert (await agent.wait_for_exit()).cause == "completed"
        assert len(returned) > 3
        assert returned == [returned[0]] * len(returned)
        return returned[0]

    return run


async def test_now_and_uuid_give_what_they_gave(replays):
    async def program(ctx):
        return await ctx.now(), await ctx.uuid(), await ctx.uuid()

    now, one, other = await replays(program)
    assert abs((datetime.now(UTC) - now).total_seconds()) < 120
    assert one != other


async def test_gathered_branches_interleave_as_they_ran(replays):
    world = World(shut="abc")

    async def program(ctx):
        order = []

        async def branch(label):
            order.append(await world.step(ctx, label))

        await asyncio.gather(*map(branch, "abc"))
        return order

    async def meanwhile(agent):
        for count, label in enumerate("cab", 1):
            world.open(label)
            await logged(agent, "step.completed", count)

    assert await replays(program, meanwhile) == ["c", "a", "b"]
    assert world.runs == {"a": 1, "b": 1, "c": 1}


async def test_as_completed_gives_each_coroutine_what_it_had(replays):
    async def program(ctx):
        async def branch(number):
            return number, await ctx.uuid()

        coroutines = [branch(number) for number in random.sample(range(8), 8)]
        return [await each for each in asyncio.as_completed(coroutines)]

    assert sorted(number for number, _ in await replays(program)) == list(range(8))


async def test_a_task_group_cancels_its_branches_in_the_same_order(replays):
    world = World(failing=["bad"])

    async def program(ctx):
        cleaned = []

        async def branch(number):
            try:
                await ctx.sleep(1000)
            finally:
                cleaned.append((number, await ctx.uuid()))

        try:
            async with asyncio.TaskGroup() as group:
                for number in range(8):
                    group.create_task(branch(number))
                group.create_task(world.step(ctx, "bad"))
        except* StepFailed:
            cleaned.append("failed")
        return cleaned

    assert len(await replays(program)) == 9


async def test_wait_gives_its_tasks_in_the_same_order(replays):
    async def program(ctx):
        done, _ = await asyncio.wait([asyncio.create_task(ctx.uuid()) for _ in range(8)])
        return [task.result() for task in done]

    assert len(set(await replays(program))) == 8


async def test_a_race_keeps_its_winner_and_the_losing_step_never_runs_again(replays):
    world = World(shut=["slow"])

    async def program(ctx):
        return await ctx.first(world.step(ctx, "slow"), world.step(ctx, "fast"))

    assert await replays(program) == (1, "fast")
    assert (world.runs, world.cancelled) == ({"slow": 1, "fast": 1}, {"slow": 1})


async def test_a_task_that_loses_a_race_goes_on_and_a_winners_error_is_raised(replays):
    world = World(failing=["bad"])

    async def program(ctx):
        task = asyncio.create_task(ctx.receive(str))
        with pytest.raises(StepFailed):
            await ctx.first(task, world.step(ctx, "bad"))
        await ctx.send(ctx.name, "still listening")
        return (await task).data

    assert await replays(program) == "still listening"


async def test_asyncios_timers_and_queues_replay(replays):
    async def program(ctx):
        queue = asyncio.Queue()

        async def produce():
            for number in range(2):
                await asyncio.sleep(0.01)
                queue.put_nowait(number)

        producer = asyncio.create_task(produce())
        taken = [await asyncio.wait_for(queue.get(), 1000) for _ in range(2)]
        await producer
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.01):
                await ctx.receive(str)
        return taken

    assert await replays(program) == [0, 1]


async def test_a_sleep_outlives_its_worker_and_lasts_its_time(app, relay, serve):
    @app.agent("sleeper")
    async def sleeper(ctx):
        await ctx.sleep(0.3)

    worker = await serve()
    agent = await relay.spawn(sleeper)
    began = await logged(agent, "operation.started")
    await stop(worker)
    await serve()
    ended = await logged(agent, "operation.completed")
    assert (ended.at - began.at).total_seconds() >= 0.29


async def test_a_question_that_loses_a_race_is_withdrawn(app, relay, serve):
    @app.agent("asker")
    async def asker(ctx):
        # The id is recorded in the same commit as the message, so a replay has not ended when the race does.
        await asyncio.gather(ctx.first(ctx.ask("Sure?"), ctx.receive()), ctx.uuid())
        await ctx.receive()

    agent = await relay.spawn(asker)
    await agent.send("never mind")
    await serve()
    await idle(agent)
    assert len(await log_of(agent, "question.asked")) == 1
    assert await relay.questions() == []


async def test_code_that_is_not_replaying_runs_once(app, relay, serve):
    said = []

    @app.agent("logger")
    async def logger(ctx):
        for _ in range(3):
            message = await ctx.receive()
            if not ctx.replaying:
                said.append(message.data)

    await serve(linger=0)
    agent = await relay.spawn(logger)
    for number in range(3):
        await agent.send(number)
    await agent.wait_for_exit()
    assert said == [0, 1, 2]


async def test_a_finally_block_takes_effect_once_at_the_true_end(app, relay, serve):
    world, entered = World(), []

    @app.agent("tidy")
    async def tidy(ctx):
        try:
            await ctx.receive()
        finally:
            entered.append(1)
            await asyncio.gather(world.step(ctx, "clean up"), ctx.send("#log", "cleaned"))

    worker = await serve(linger=0)
    agent = await relay.spawn(tidy)
    await idle(agent)
    await stop(worker)
    assert entered
    assert (world.runs, list(await relay.channel("log").history())) == ({}, [])

    await serve()
    await agent.send("end")
    assert (await agent.wait_for_exit()).cause == "completed"
    assert world.runs == {"clean up": 1}
    assert len(await relay.channel("log").history()) == 1


async def test_a_function_that_swallows_its_eviction_records_nothing(app, relay, serve):
    @app.agent("stubborn")
    async def stubborn(ctx):
        try:
            return (await ctx.receive()).data
        except asyncio.CancelledError:
            return "evicted"

    await serve(linger=0)
    agent = await relay.spawn(stubborn)
    await idle(agent)
    await agent.send("the real thing")
    assert await agent.result() == "the real thing"
