import asyncio
import os
from datetime import timedelta

import pytest

from relay_actors import Agent, AgentExited, Conflict, Exited, InvalidInput, NotFound, Ready, TimedOut, Wait
from tests.agents.support import World, eventually, idle, log_of, logged, stop
from tests.support.effects import until


@pytest.fixture
def echo(app):
    @app.agent("echo")
    async def echo(ctx, prefix: str) -> str:
        return prefix + (await ctx.receive(str)).data

    return echo


async def test_the_same_name_and_input_attach_and_anything_else_conflicts(relay, serve, echo):
    first = await relay.spawn(echo, "a", name="one")
    again = await relay.spawn(echo, "a", name="one")
    assert (first.created, again.created, again.generation) == (True, False, first.generation)
    with pytest.raises(Conflict, match="with other input"):
        await relay.spawn(echo, "b", name="one")
    with pytest.raises(Conflict, match="of the kind 'echo'"):
        await relay.spawn(Agent("other"), "a", name="one")
    with pytest.raises(Conflict, match="of the kind 'echo'"):
        await relay.attach("one", "other")

    await serve()
    await first.send("!")
    assert await again.result() == "a!"
    assert await (await relay.spawn(echo, "a", name="one")).result() == "a!"


async def test_of_many_spawns_of_one_name_at_once_one_creates_it(relay, echo):
    handles = await asyncio.gather(*(relay.spawn(echo, "a", name="one") for _ in range(20)))
    assert sum(handle.created for handle in handles) == 1


async def test_unknown_names_and_bad_spawns_are_refused(relay, serve, echo):
    for attempt in (relay.attach("nobody"), relay.retry("nobody"), relay.resume("nobody"), relay.spawn("echo", "a")):
        with pytest.raises(NotFound):
            await attempt
    with pytest.raises(InvalidInput):
        await relay.spawn(echo, 5)
    with pytest.raises(ValueError, match="if_exists"):
        await relay.spawn(echo, "a", if_exists="ignore")

    await serve()
    assert (await (await relay.spawn("echo", 5)).wait_for_exit()).error_type == "InvalidInput"


async def test_replace_starts_a_generation_that_the_old_handle_does_not_see(relay, serve, echo):
    worker = await serve()
    old = await relay.spawn(echo, "old", name="one")
    await old.send(404)
    await idle(old)
    await stop(worker)

    new = await relay.spawn(echo, "new", name="one", if_exists="replace")
    assert new.created
    assert await new.wait_for_ready(0.01) == await new.wait_for_exit(0.01) == TimedOut()
    assert not await old.release()
    with pytest.raises(AgentExited):
        await old.send("late")

    await serve()
    await relay.send("one", "!")
    assert await new.result() == await (await relay.attach("one")).result() == "new!"
    assert await old.wait_for_result() == Exited("released", "replaced by a new generation")
    assert ((await old.status()).cause, (await new.status()).cause) == ("released", "completed")
    for handle, input in ((old, "old"), (new, "new")):
        events = [event async for event in handle.events()]
        assert (events[0].input, events[-1].type) == (input, "agent.exited")
        assert len(await log_of(handle, "agent.exited")) == 1


async def test_replace_cancels_the_old_generations_step(app, relay, serve):
    world = World(shut=["old"])

    @app.agent("worker")
    async def worker(ctx, label: str) -> str:
        return await world.step(ctx, label)

    await serve()
    await relay.spawn(worker, "old", name="one")
    await world.began("old")
    assert await (await relay.spawn(worker, "new", name="one", if_exists="replace")).result() == "new"
    await until(lambda: world.cancelled == {"old": 1})


async def test_ready_names_the_worker_then_and_later(relay, serve, echo):
    agent = await relay.spawn(echo, "a")
    assert await agent.wait_for_ready(0.01) == TimedOut()
    worker = await serve()
    assert await agent.wait_for_ready() == Ready(worker.id, os.getpid())
    await agent.release()
    assert await agent.wait_for_ready() == Ready(worker.id, os.getpid())


async def test_a_release_ends_every_wait_with_its_reason(relay, echo):
    agent = await relay.spawn(echo, "a")
    methods = (agent.wait_for_result, agent.wait_for_ready, agent.wait_for_idle, agent.wait_for_exit)
    waiting = asyncio.gather(*(method() for method in methods))
    assert await agent.wait_for_exit(0.01) == TimedOut()

    assert await agent.release("not needed")
    assert await waiting == [await method() for method in methods] == [Exited("released", "not needed")] * 4
    assert not await agent.release("again")


async def test_idle_is_a_present_state_that_a_message_ends(app, relay, serve):
    world = World(shut=["work"])

    @app.agent("servant")
    async def servant(ctx):
        while True:
            await world.step(ctx, (await ctx.receive()).data)

    await serve()
    agent = await relay.spawn(servant)
    first = await agent.wait_for_idle()
    assert await agent.wait_for_idle() == first

    await agent.send("work")
    assert await agent.wait_for_idle(0.01) == TimedOut()
    world.open("work")
    assert (await agent.wait_for_idle()).since > first.since
    assert world.runs == {"work": 1}


async def test_status_tells_a_queue_from_a_step_from_a_wait(app, relay, serve):
    world = World(shut=["research"])

    @app.agent("scorer")
    async def scorer(ctx):
        await world.step(ctx, "research")
        await ctx.first(ctx.ask("Send it?"), ctx.receive(int), ctx.sleep(timedelta(days=1)))

    async def shown():
        status = await agent.status()
        return status.state, status.waiting_on

    agent = await relay.spawn(scorer)
    assert await shown() == ("queued", (Wait("worker", "scorer"),))
    await serve()
    await eventually(shown, ("running", (Wait("step", "research"),)))
    world.open("research")
    await idle(agent)
    assert await shown() == ("parked", (Wait("question", "Send it?"), Wait("message", "int"), Wait("timer", "86400 s")))

    await agent.send(1)
    await agent.wait_for_exit()
    assert await shown() == ("exited", ())
    assert (await agent.status()).last_activity_at == (await log_of(agent))[-1].at


async def test_parked_agents_hold_no_slot(relay, serve, echo):
    await serve(concurrency=1)
    agents = [await relay.spawn(echo, str(number)) for number in range(5)]
    for agent in agents:
        await idle(agent)
    for agent in agents:
        await agent.send("!")
    assert [await agent.result() for agent in agents] == ["0!", "1!", "2!", "3!", "4!"]


async def test_a_deadline_ends_a_parked_agent_and_a_running_one(app, relay, serve, echo):
    world = World(shut=["forever"])

    @app.agent("stuck", deadline=0.2)
    async def stuck(ctx):
        await world.step(ctx, "forever")

    await serve()
    agents = [await relay.spawn(echo, "a", deadline=0.2), await relay.spawn(stuck), await relay.spawn("stuck")]
    for agent in agents:
        assert await agent.wait_for_result() == Exited("deadline", "its deadline of 0.2 s passed")
    await until(lambda: world.runs == world.cancelled)


async def test_a_deadline_ends_a_wait_when_no_worker_runs(relay, echo):
    agent = await relay.spawn(echo, "a", deadline=0.1)
    assert (await agent.wait_for_result(3)).reason == "exited"


async def test_exit_ends_the_agent_with_a_code_and_a_signal(app, relay, serve):
    world = World()

    @app.agent("process")
    async def process(ctx, error: str | None):
        try:
            await ctx.exit(error, code=137 if error else 0, signal=error and "SIGKILL")
        finally:
            await world.step(ctx, "after the end")

    await serve()
    assert await (await relay.spawn(process, "killed")).wait_for_result() == Exited("failed", "killed", 137, "SIGKILL")
    assert await (await relay.spawn(process, None)).wait_for_exit() == Exited("completed", code=0)
    assert not world.runs


async def test_an_exited_agent_expires_and_frees_its_name(app, relay, serve):
    @app.agent("brief", retention=0.05)
    async def brief(ctx, number: int):
        await ctx.receive()

    async def is_known():
        return isinstance((await asyncio.gather(relay.attach("one"), return_exceptions=True))[0], type(old))

    await serve()
    old = await relay.spawn(brief, 1, name="one")
    await old.send("end")
    await eventually(is_known, False)
    assert (await relay.spawn(brief, 2, name="one")).created
    with pytest.raises(NotFound):
        await old.wait_for_result()


async def test_continue_as_new_keeps_the_name_the_inbox_and_the_children(app, relay, serve, echo):
    world, starts = World(), []

    @app.agent("counter")
    async def counter(ctx, total: int) -> str:
        starts.append(total)
        await world.step(ctx, "each lap")
        child = await ctx.spawn(echo, "total ", name="child")
        if amount := (await ctx.receive(int)).data:
            await ctx.continue_as_new(total + amount)
        await child.send(str(total))
        return await child.result()

    agent = await relay.spawn(counter, 0, result_schema={"pattern": "^total"})
    for amount in (1, 2):
        await agent.send(amount)
    worker = await serve()
    await logged(agent, "agent.continued", 2)
    await idle(agent)
    await stop(worker)

    starts.clear()
    await serve()
    await agent.send(0)
    assert await agent.result() == "total 3"
    assert set(starts) == {3}
    assert world.runs == {"each lap": 3}
    laps = await log_of(agent, "agent.continued")
    assert [(lap.input, lap.result_schema) for lap in laps] == [(total, {"pattern": "^total"}) for total in (1, 3)]


async def test_continue_as_new_checks_its_input_and_withdraws_the_laps_questions(app, relay, serve):
    @app.agent("asker")
    async def asker(ctx, lap: int):
        if lap:
            await ctx.receive()
        asking = asyncio.create_task(ctx.ask("Still there?"))
        await ctx.receive()
        with pytest.raises(InvalidInput):
            await ctx.continue_as_new(str(asking))
        await ctx.continue_as_new(1)

    await serve()
    agent = await relay.spawn(asker, 0)
    await logged(agent, "question.asked")
    await agent.send("next")
    await logged(agent, "agent.continued")
    assert await relay.questions() == []
