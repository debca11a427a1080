import asyncio
import threading
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

import anyio.to_thread
import pytest

from relay_actors import InvalidInput, StepFailed, step_id
from tests.agents.support import World, idle, log_of, stop


@dataclass
class Quote:
    price: Decimal
    at: datetime


async def test_a_value_comes_back_as_the_functions_return_type_live_and_on_replay(app, relay, serve):
    quote, seen = Quote(Decimal("1.10"), datetime(2020, 1, 1, tzinfo=UTC)), []

    async def typed() -> Quote:
        return quote

    async def untyped(*, pair):
        return tuple(pair)

    @app.agent("buyer")
    async def buyer(ctx):
        seen.append((await ctx.step("typed", typed), await ctx.step("untyped", untyped, pair=[1, 2])))
        await ctx.receive()

    await serve(linger=0)
    agent = await relay.spawn(buyer)
    await idle(agent)
    await agent.send("end")
    await agent.wait_for_exit()
    assert len(seen) > 1
    assert seen == [(quote, [1, 2])] * len(seen)


async def test_an_error_is_step_failed_live_and_on_replay(app, relay, serve):
    world, seen = World(failing=["bank"]), []

    @app.agent("payer")
    async def payer(ctx):
        try:
            await world.step(ctx, "bank")
        except StepFailed as error:
            seen.append((str(error), error.code, error.error_type, "in do" in error.traceback))
        await ctx.receive()

    await serve(linger=0)
    agent = await relay.spawn(payer)
    await idle(agent)
    await agent.send("end")
    await agent.wait_for_exit()
    assert len(seen) > 1
    assert set(seen) == {("the step 'bank' failed: OSError: bank is down", "step_failed", "OSError", True)}
    assert world.runs == {"bank": 1}


async def test_a_step_may_be_a_plain_function_a_lambda_or_a_generator(app, relay, serve):
    def in_thread() -> bool:
        return bool(step_id()) and threading.current_thread() is not threading.main_thread()

    async def counting():
        for number in (1, 2, 3):
            yield number

    @app.agent("mixed")
    async def mixed(ctx):
        return [
            await ctx.step("plain", in_thread),
            await ctx.step("lambda", lambda: asyncio.sleep(0, "awaited")),
            await ctx.step("generator", counting),
            await ctx.step("built in", len, "four"),
        ]

    await serve()
    agent = await relay.spawn(mixed)
    assert await agent.result() == [True, "awaited", 3, 4]
    assert [event.data for event in await log_of(agent, "agent.progress")] == [1, 2]


async def test_equal_steps_are_told_apart_by_their_count(app, relay, serve):
    numbers = iter(range(100))

    @app.agent("drawer")
    async def drawer(ctx):
        return [await ctx.step("draw", lambda: next(numbers)) for _ in range(3)]

    await serve()
    assert await (await relay.spawn(drawer)).result() == [0, 1, 2]


async def test_retries_share_one_step_id_and_record_one_outcome(app, relay, serve):
    ids = []

    async def flaky(succeeds_at):
        ids.append(step_id())
        if ids.count(ids[-1]) < succeeds_at:
            raise OSError("again")

    @app.agent("patient")
    async def patient(ctx):
        steps = ctx.options(retries=2, backoff=0.001)
        await steps.step("flaky", flaky, 3)
        await steps.step("flaky", flaky, 4)

    await serve()
    agent = await relay.spawn(patient)
    assert (await agent.wait_for_exit()).error_type == "StepFailed"
    assert ids == [ids[0]] * 3 + [ids[3]] * 3
    assert ids[0] != ids[3]
    assert [e.type for e in await log_of(agent, "step.completed", "step.failed")] == ["step.completed", "step.failed"]


async def test_a_timeout_cancels_each_attempt(app, relay, serve):
    world = World(shut=["hang"])

    @app.agent("hasty")
    async def hasty(ctx):
        with pytest.raises(StepFailed) as raised:
            await ctx.options(timeout=0.02, retries=1, backoff=0.001).step("hang", world.do, "hang")
        return raised.value.code

    await serve()
    assert await (await relay.spawn(hasty)).result() == "timeout"
    assert world.cancelled == {"hang": 2}


async def test_misuse_is_refused_with_what_to_do(app, relay, serve):
    @app.agent("clumsy")
    async def clumsy(ctx):
        async def nested():
            await ctx.step("inner", len, "")

        async def not_a_number() -> float:
            return float("nan")

        with pytest.raises(InvalidInput, match="through a closure or a bound method"):
            await ctx.step("pool", len, threading.Lock())
        with pytest.raises(TypeError, match="needs a name, a function and its arguments"):
            await ctx.step("value", 5)
        with pytest.raises(TypeError, match="needs a name, a function and its arguments"):
            await ctx.step(len, str)
        with pytest.raises(StepFailed, match="call the function itself"):
            await ctx.step("outer", nested)
        with pytest.raises(StepFailed, match="InvalidOutput"):
            await ctx.step("nan", not_a_number)
        with pytest.raises(StepFailed, match="only the agent's own function"):
            await ctx.step("exit", lambda: ctx.exit())
        with pytest.raises(RuntimeError, match="only inside"):
            step_id()
        with pytest.raises(RuntimeError, match=r"do that in ctx\.step"):
            await asyncio.to_thread(len, "")
        with pytest.raises(RuntimeError, match="do this in a step"):
            await ctx.relay.attach(ctx.name)
        return "refused"

    await serve()
    assert await (await relay.spawn(clumsy)).result() == "refused"


async def test_what_is_handed_to_anyios_threads_runs_in_line(app, relay, serve):
    @app.agent("framework")
    async def framework(ctx):
        size = await anyio.to_thread.run_sync(len, "four")
        return size + await ctx.step("more", len, "one")

    await serve(force_replay=True)
    assert await (await relay.spawn(framework)).result() == 7


async def test_a_drain_lets_the_running_step_finish_and_leaves_the_next_to_another_worker(app, relay, serve):
    world = World(shut=["first"])

    @app.agent("two steps")
    async def two_steps(ctx):
        return [await world.step(ctx, "first"), await world.step(ctx, "second")]

    worker = await serve(drain=60)
    agent = await relay.spawn(two_steps)
    await world.began("first")
    draining = asyncio.create_task(stop(worker))
    await agent.wait_for_exit(0.05)
    world.open("first")
    await draining
    assert world.runs == {"first": 1}

    await serve()
    assert await agent.result() == ["first", "second"]
    assert world.runs == {"first": 1, "second": 1}
    assert [event.reason for event in await log_of(agent, "agent.resumed")] == ["handover"]


async def test_a_step_that_was_cut_off_runs_again_under_the_same_id(app, relay, serve):
    world, ids = World(shut=["long"]), []

    async def long():
        ids.append(step_id())
        return await world.do("long")

    @app.agent("interrupted")
    async def interrupted(ctx):
        return [await world.step(ctx, "short"), await ctx.step("long", long)]

    worker = await serve()
    agent = await relay.spawn(interrupted)
    await world.began("long")
    await stop(worker)
    world.open("long")
    await serve()
    assert await agent.result() == ["short", "long"]
    assert world.runs == {"short": 1, "long": 2}
    assert ids[0] == ids[1]


async def test_a_step_whose_task_group_failed_is_tried_again_in_a_task_that_is_not_being_cancelled(app, relay, serve):
    cancelling = []

    async def broken():
        raise KeyError("lead")

    async def fan_out() -> int:
        cancelling.append(asyncio.current_task().cancelling())
        if len(cancelling) == 1:
            async with asyncio.TaskGroup() as group:
                group.create_task(broken())
        return len(cancelling)

    @app.agent("fanner")
    async def fanner(ctx) -> int:
        return await ctx.options(retries=1, backoff=0.01).step("fan-out", fan_out)

    await serve()

    assert await (await relay.spawn(fanner)).result(30) == 2
    assert cancelling == [0, 0]
