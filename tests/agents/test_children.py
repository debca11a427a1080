import asyncio

import pytest

from relay_actors import (
    ActionFailed,
    ActionNotFound,
    AgentExited,
    Budget,
    Caller,
    Conflict,
    Exited,
    NotFound,
    TimedOut,
    Usage,
)
from tests.agents.support import World, eventually, log_of, logged


@pytest.fixture
def sleeper(app):
    @app.agent("sleeper")
    async def sleeper(ctx) -> str:
        return (await ctx.receive()).data

    return sleeper


async def test_calls_are_made_once_in_the_agents_name_and_errors_come_back_typed(app, relay, serve):
    callers = []

    @app.action("invert")
    async def invert(ctx, number: int) -> float:
        callers.append(ctx.caller)
        return 1 / number

    @app.agent("caller")
    async def caller(ctx):
        with pytest.raises(ActionFailed, match="ZeroDivisionError"):
            await ctx.call(invert, 0)
        with pytest.raises(ActionNotFound):
            await ctx.call("nothing")
        with pytest.raises(ActionNotFound):
            await ctx.invoke("nothing")
        started = await ctx.invoke(invert, 4)
        return [await ctx.call(invert, 2), await started.result(), await started.result()]

    await serve()
    assert await (await relay.spawn(caller, name="one")).result() == [0.5, 0.25, 0.25]
    assert callers == [Caller("one", "agent", "caller")] * 3


async def test_an_agent_can_stop_waiting_for_a_call_and_cancel_it(app, relay, serve):
    world = World(shut=["slow"])

    @app.action("slow")
    async def slow(ctx) -> str:
        return await world.do("slow")

    @app.agent("hasty")
    async def hasty(ctx):
        with pytest.raises(TimeoutError):
            await ctx.call(slow, timeout=0.01)
        started = await ctx.invoke(slow)
        with pytest.raises(TimeoutError):
            await started.result(0.01)
        assert await started.cancel()
        with pytest.raises(ActionFailed) as raised:
            await started.result()
        return raised.value.code

    await serve()
    assert await (await relay.spawn(hasty)).result() == "cancelled"


async def test_a_parent_has_every_method_of_its_childs_handle(app, relay, serve):
    @app.agent("child")
    async def child(ctx) -> str:
        await ctx.submit_result(f"child of {ctx.parent}", final=False)
        return (await ctx.receive()).data

    @app.agent("parent")
    async def parent(ctx):
        kid = await ctx.spawn(child)
        seen = [(await kid.wait_for_ready()).reason, (await kid.wait_for_idle()).reason, (await kid.status()).state]
        assert await kid.wait_for_exit(0.01) == TimedOut()
        async for result in kid.results():
            seen.append(result.data)
            if not result.final:
                await kid.send("done")
        seen += [(await kid.wait_for_result()).data, await kid.result(), await kid.release()]
        return [*seen, [event.type async for event in kid.events(children=True)][-1]]

    await serve()
    seen = await (await relay.spawn(parent, name="p")).result()
    assert seen == ["ready", "idle", "parked", "child of p", "done", "child of p", "done", False, "agent.exited"]
    assert len(await relay.agents(parent="p")) == 1


async def test_a_parent_hears_of_a_refused_spawn_and_of_a_failed_child(app, relay, serve, sleeper):
    @app.agent("broken")
    async def broken(ctx):
        raise ValueError("no good")

    @app.agent("parent")
    async def parent(ctx):
        with pytest.raises(NotFound):
            await ctx.spawn("unknown")
        with pytest.raises(NotFound):
            await ctx.attach("nobody")
        with pytest.raises(Conflict):
            await ctx.spawn(broken, name="taken")
        with pytest.raises(AgentExited) as raised:
            await (await ctx.spawn(broken)).result()
        return raised.value.exited.error

    await serve()
    await relay.spawn(sleeper, name="taken")
    assert await (await relay.spawn(parent)).result() == "no good"


@pytest.mark.parametrize("ending", ["completed", "failed", "released"])
async def test_an_exit_releases_descendants_but_not_detached_or_merely_attached_ones(
    app, relay, serve, sleeper, ending
):
    @app.agent("middle")
    async def middle(ctx):
        await ctx.spawn(sleeper, name="grandchild")
        await ctx.receive()

    @app.agent("top")
    async def top(ctx):
        await (await ctx.spawn(middle, name="child")).wait_for_idle()
        await ctx.spawn(sleeper, name="detached", detach=True)
        await ctx.spawn(sleeper, name="stranger")
        await ctx.progress("all there")
        assert (await ctx.receive()).data == "completed"

    await serve()
    await relay.spawn(sleeper, name="stranger")
    agent = await relay.spawn(top, name="top")
    await logged(agent, "agent.progress")
    await (agent.release() if ending == "released" else agent.send(ending))

    assert (await agent.wait_for_exit()).cause == ending
    for name, parent in (("child", "top"), ("grandchild", "child")):
        assert await (await relay.attach(name)).wait_for_exit() == Exited("released", f"its parent '{parent}' exited")
    for name in ("detached", "stranger"):
        await relay.send(name, "alive")
        assert await (await relay.attach(name)).result() == "alive"


async def test_a_childs_ending_outlives_its_log(app, relay, serve):
    @app.agent("brief", retention=0.01)
    async def brief(ctx) -> str:
        await ctx.submit_result("draft", final=False)
        return "final"

    @app.agent("parent")
    async def parent(ctx):
        kid = await ctx.spawn(brief)
        await ctx.progress("spawned")
        await ctx.receive()
        return [(await kid.wait_for_result()).data, await kid.result(), (await kid.wait_for_exit()).cause]

    async def children():
        return len(await relay.agents(kind=brief))

    await serve(linger=0)
    agent = await relay.spawn(parent)
    await logged(agent, "agent.progress")
    await eventually(children, 0)
    await agent.send("go")
    assert await agent.result() == ["draft", "final", "completed"]


async def test_an_invocations_output_outlives_its_record(app, relay, serve):
    @app.action("brief", retention=0.01)
    async def brief(ctx) -> str:
        return "kept"

    @app.agent("caller")
    async def caller(ctx):
        started = await ctx.invoke(brief)
        await ctx.progress(started.id)
        await ctx.receive()
        return await started.result()

    async def output():
        (outcome,) = await asyncio.gather(relay.invocation(id).result(), return_exceptions=True)
        return type(outcome)

    await serve(linger=0)
    agent = await relay.spawn(caller)
    id = (await logged(agent, "agent.progress")).data
    await eventually(output, NotFound)
    await agent.send("go")
    assert await agent.result() == "kept"


@pytest.fixture
def spender(app):
    @app.agent("spender")
    async def spender(ctx, times: int):
        for _ in range(times):
            await ctx.spend(Usage(input_tokens=30, output_tokens=20, cached_tokens=10, usd=0.1))
            await ctx.progress("went on")

    return spender


@pytest.mark.parametrize("budget", [Budget(tokens=150), Budget(usd=0.3)], ids=["tokens", "usd"])
async def test_an_agent_may_spend_its_whole_budget_and_ends_where_it_passes_it(relay, serve, spender, budget):
    await serve()
    within, beyond = await relay.spawn(spender, 3, budget=budget), await relay.spawn(spender, 9, budget=budget)
    assert (await within.wait_for_exit()).cause == "completed"
    assert (await beyond.wait_for_exit()).cause == "budget"
    assert (await beyond.status()).usage == Usage(input_tokens=120, output_tokens=80, cached_tokens=40, usd=0.4)
    assert len(await log_of(beyond, "agent.progress")) == 3


async def test_descendants_spend_from_their_ancestors_budgets(app, relay, serve, spender):
    @app.agent("manager")
    async def manager(ctx, depth: int):
        if depth:
            await (await ctx.spawn(manager, depth - 1, name=f"{ctx.name}/manager")).wait_for_exit()
        else:
            await ctx.spawn(spender, 2)
            await ctx.receive()

    async def tokens():
        return (await rich.status()).usage.tokens

    await serve()
    rich = await relay.spawn(manager, 1, budget=Budget(tokens=100))
    poor = await relay.spawn(manager, 1, name="poor", budget=Budget(tokens=99))
    assert await poor.wait_for_exit() == Exited("budget", "it spent 100 tokens of a budget of 99")
    assert (await (await relay.attach("poor/manager")).wait_for_exit()).cause == "released"
    await eventually(tokens, 100)
    assert (await rich.status()).cause is None


async def test_passing_the_budget_inside_a_step_stops_the_step(app, relay, serve):
    spent, ended = [], asyncio.Event()

    @app.agent("talker")
    async def talker(ctx):
        async def stream():
            try:
                while True:
                    await ctx.spend(Usage(output_tokens=1))
                    spent.append(1)
            finally:
                ended.set()

        await ctx.step("stream", stream)

    await serve()
    assert (await (await relay.spawn(talker, budget=Budget(tokens=3))).wait_for_exit()).cause == "budget"
    await ended.wait()
    assert len(spent) == 3


async def test_names_that_json_must_escape_come_back_as_they_were(app, relay, serve):
    odd = 'a/b\\c "d" \\u0041 %s é\u2028😀 {null}'

    @app.agent(f"child {odd}")
    async def child(ctx) -> str:
        return f"{ctx.parent}\t{(await ctx.receive()).data}"

    @app.agent("parent")
    async def parent(ctx) -> str:
        return await (await ctx.spawn(child, name=f"of {odd}")).result()

    await serve()
    agent = await relay.spawn(parent, name=odd)
    await relay.once(child.idle(), 30, after="oldest")
    status = await (await relay.attach(f"of {odd}")).status()
    result, _ = await asyncio.gather(agent.result(30), relay.send(f"of {odd}", "\n\0"))

    assert (status.kind, status.parent) == (f"child {odd}", odd)
    assert result == f"{odd}\t\n\0"
