import asyncio

import pytest

from relay_actors import Budget, Conflict, Usage, step_id
from tests.agents.support import World, idle, log_of, logged


async def retried(relay, agent, world, **options):
    """The next generation, once this one has failed and the world is mended."""
    assert (await agent.wait_for_exit()).cause == "failed"
    world.failing.clear()
    return await relay.retry(agent.name, **options)


async def test_a_retry_keeps_what_succeeded_and_runs_what_failed(app, relay, serve):
    world, drawn, ids = World(failing=["flaky"]), set(), set()

    @app.action("paid")
    async def paid(ctx, label: str) -> str:
        return await world.do(label)

    async def flaky():
        ids.add(step_id())
        return await world.do("flaky")

    @app.agent("buyer")
    async def buyer(ctx):
        done = [await world.step(ctx, "step"), await ctx.call(paid, "call")]
        done.append(await (await ctx.invoke(paid, "invoke")).result())
        drawn.add((await ctx.now(), await ctx.uuid()))
        await ctx.spend(Usage(input_tokens=5))
        return [*done, await ctx.step("flaky", flaky)]

    await serve()
    old = await relay.spawn(buyer)
    assert (await old.wait_for_exit()).cause == "failed"
    new = await retried(relay, await relay.retry(old.name), world)

    assert await new.result() == ["step", "call", "invoke", "flaky"]
    assert world.runs == {"step": 1, "call": 1, "invoke": 1, "flaky": 3}
    assert len(drawn) == len(ids) == 1
    assert (await new.status()).usage.tokens == 5
    assert (await old.wait_for_result()).cause == "failed"


async def test_a_retry_keeps_messages_replies_and_answers_and_the_rest_of_the_inbox(app, relay, serve):
    world = World(failing=["flaky"])

    @app.agent("clerk")
    async def clerk(ctx):
        request = await ctx.receive()
        await ctx.reply(request, "noted")
        await ctx.send("#office", "once")
        approved = await ctx.ask("Sure?")
        await world.step(ctx, "flaky")
        return [request.data, approved, (await ctx.receive()).data]

    await serve()
    agent = await relay.spawn(clerk)
    assert await agent.request("first") == "noted"
    await agent.send("second")
    await relay.answer((await logged(agent, "question.asked")).question_id, True)

    assert await (await retried(relay, agent, world)).result() == ["first", True, "second"]
    assert [message.data for message in await relay.channel("office").history()] == ["once"]


@pytest.mark.parametrize("patience", ["timeout", "sleep", "asyncio.timeout"])
async def test_a_retry_gets_its_messages_in_the_old_order_past_a_wait_that_ran_out(app, relay, serve, patience):
    world = World(failing=["flaky"])

    @app.agent("poller")
    async def poller(ctx):
        if patience == "sleep":
            assert (await ctx.first(ctx.receive(), ctx.sleep(0.01)))[0] == 1
        else:
            with pytest.raises(TimeoutError):
                await (ctx.receive(timeout=0.01) if patience == "timeout" else asyncio.wait_for(ctx.receive(), 0.01))
        await ctx.progress("ran out")
        first, _ = await ctx.receive(int), await ctx.receive(str)
        await world.step(ctx, "flaky")
        return [first.data, (await ctx.receive()).data]

    await serve()
    agent = await relay.spawn(poller)
    await logged(agent, "agent.progress")
    for data in (1, 2, "go"):
        await agent.send(data)
    assert await (await retried(relay, agent, world)).result() == [1, 2]


async def test_a_retry_waits_again_where_running_out_of_time_was_the_failure(app, relay, serve):
    @app.agent("waiter")
    async def waiter(ctx):
        return (await ctx.receive(timeout=0.01 if ctx.generation == first.generation else 1000)).data

    first = await relay.spawn(waiter)
    await serve()
    second = await retried(relay, first, World())
    await second.send("in time")
    assert await second.result() == "in time"


async def test_a_retried_parent_keeps_finished_children_and_the_others_go_on(app, relay, serve):
    world = World(failing=["failing"], shut=["released"])

    @app.agent("child")
    async def child(ctx, label: str) -> str:
        await world.step(ctx, f"before {label}")
        await ctx.progress("half")
        return await world.step(ctx, label)

    @app.agent("parent")
    async def parent(ctx):
        finished = await (await ctx.spawn(child, "finished")).result()
        released = await ctx.spawn(child, "released")
        await ctx.step("until it is half way", world.began, "released")
        return [finished, await (await ctx.spawn(child, "failing")).result(), await released.result()]

    await serve()
    agent = await retried(relay, await relay.spawn(parent, name="p"), world)
    world.open("released")

    assert await agent.result() == ["finished", "failing", "released"]
    assert [world.runs[f"before {label}"] for label in ("finished", "failing", "released")] == [1, 1, 1]
    assert (world.runs["finished"], world.runs["failing"]) == (1, 2)
    assert len(await relay.agents(parent="p")) == 3


async def test_a_retry_begins_at_the_last_continue_as_new(app, relay, serve):
    world = World(failing=["flaky"])

    @app.agent("lapper")
    async def lapper(ctx, lap: int) -> int:
        await world.step(ctx, "each lap")
        if lap < 2:
            await ctx.continue_as_new(lap + 1)
        await world.step(ctx, "flaky")
        return lap

    await serve()
    assert await (await retried(relay, await relay.spawn(lapper, 0), world)).result() == 2
    assert world.runs == {"each lap": 3, "flaky": 2}


async def test_a_retry_can_raise_the_budget_that_ended_the_agent(app, relay, serve):
    @app.agent("spender")
    async def spender(ctx) -> str:
        for _ in range(3):
            await ctx.spend(Usage(input_tokens=10))
        return "done"

    await serve()
    agent = await relay.spawn(spender, budget=Budget(tokens=15))
    assert (await agent.wait_for_exit()).cause == "budget"
    agent = await relay.retry(agent.name, spender, budget=Budget(tokens=30))
    assert await agent.result() == "done"
    assert (await agent.status()).usage.tokens == 30


async def test_only_an_agent_that_ended_early_can_be_retried(app, relay, serve):
    @app.agent("sleeper")
    async def sleeper(ctx):
        await ctx.receive()

    await serve()
    agent = await relay.spawn(sleeper)
    await idle(agent)
    with pytest.raises(Conflict, match="is parked"):
        await relay.retry(agent.name)
    await agent.release()

    agent = await relay.retry(agent.name)
    await agent.send("end")
    await agent.wait_for_exit()
    with pytest.raises(Conflict, match="has completed"):
        await relay.retry(agent.name)


async def test_a_spawn_that_retries_starts_afresh_if_the_input_was_corrected(app, relay, serve):
    world = World()

    @app.agent("divider")
    async def divider(ctx, number: int) -> float:
        await world.step(ctx, "prepare")
        return 1 / number

    async def outcome(number):
        agent = await relay.spawn(divider, number, name="row", if_exists="retry")
        await agent.wait_for_exit()
        return agent.created, [event.data for event in await log_of(agent, "agent.result")], world.runs["prepare"]

    await serve()
    assert [await outcome(number) for number in (0, 0, 2, 2)] == [
        (True, [], 1),
        (True, [], 1),
        (True, [0.5], 2),
        (False, [0.5], 2),
    ]
    with pytest.raises(Conflict):
        await outcome(4)


async def test_a_child_that_a_client_spawns_again_keeps_its_parent(app, relay, serve):
    @app.agent("child")
    async def child(ctx):
        raise KeyError("lead")

    @app.agent("parent")
    async def parent(ctx):
        await (await ctx.spawn(child, name="child")).wait_for_exit()

    await serve()
    await (await relay.spawn(parent, name="parent")).wait_for_exit(30)
    again = await relay.spawn(child, name="child", if_exists="retry")

    assert again.created
    assert {event.parent async for event in again.events()} == {"parent"}
