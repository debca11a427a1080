"""A budget that pauses its tree, and the resume that gives it more."""

import asyncio

import pytest

from relay_actors import Budget, Conflict, Limit, Usage, Wait
from relay_actors.llm import llm_agent
from relay_actors.testing import ScriptedModel
from tests.agents.support import eventually, log_of

PATIENCE = 60
UNIT = Usage(input_tokens=100)


def pausing(tokens):
    return Budget(tokens=tokens, on_exceeded="pause")


async def at_rest(relay, count, **filters):
    """That many are paused, and no worker has any of them."""

    async def read():
        return sum(not each.worker for each in await relay.agents(status="paused", limit=1000, **filters)) >= count

    await eventually(read, True)


@pytest.mark.parametrize("backend", ["four-shards"], indirect=True)
async def test_200_children_pause_within_one_request_and_go_on_without_paying_twice(app, relay, serve):
    model = ScriptedModel(otherwise=["ok", Usage(input_tokens=900, output_tokens=100)])
    member = llm_agent(app, "member", adapter=model)

    @app.agent("crew")
    async def crew(ctx) -> list[str]:
        members = await asyncio.gather(*(ctx.spawn(member, number) for number in range(200)))
        return [(await each.wait_for_exit()).cause for each in members]

    await serve()
    run = await relay.spawn(crew, name="run", budget=pausing(30_500))
    for spent, more in ((31, 60_500), (61, 10**7)):
        await at_rest(relay, 1, kind="crew")
        assert await run.pause(PATIENCE)
        status = await run.status()
        assert (len(model.requests), status.usage.tokens) == (spent, spent * 1000)
        assert status.waiting_on[0] == Wait("larger_budget", "run")
        assert await relay.resume("run", budget=Budget(tokens=more))
    assert await run.result(timeout=PATIENCE) == ["completed"] * 200
    assert len(model.requests) == 200
    events = await log_of(run, "agent.paused", "agent.unpaused")
    assert [event.type for event in events] == ["agent.paused", "agent.unpaused"] * 2


@pytest.fixture
def spender(app):
    """Spends 100 tokens that many times, with no reservation, and gives each budget that its code saw."""
    paid = []

    @app.agent("spender")
    async def spender(ctx, times: int) -> int | None:
        async def pay(number: int, cap: int | None) -> None:
            paid.append(number)

        cap = ctx.budget and ctx.budget.tokens
        for number in range(times):
            await ctx.step("pay", pay, number, cap)
            await ctx.spend(UNIT)
        return cap

    return spender, paid


async def test_a_resume_needs_a_larger_total_and_the_replay_sees_the_first(relay, serve, spender):
    kind, paid = spender
    await serve()
    run = await relay.spawn(kind, 6, name="run", budget=pausing(150))
    await at_rest(relay, 1)
    for budget in (None, Budget(tokens=200), Budget(on_exceeded="exit")):
        with pytest.raises(Conflict, match="needs a larger budget to be resumed: it spent 200 tokens"):
            await relay.resume("run", budget=budget)
    with pytest.raises(Conflict, match="no budget of its own in usd"):
        await relay.resume("run", budget=Budget(tokens=1000, usd=1))
    assert paid == [0, 1]

    assert await relay.resume("run", budget=Budget(tokens=350, on_exceeded="exit"))
    assert (await run.wait_for_exit(PATIENCE)).error == "it spent 400 tokens of a budget of 350"
    with pytest.raises(Conflict, match="retry it"):
        await relay.resume("run", budget=Budget(tokens=1000))
    assert paid == [0, 1, 2, 3]


async def test_a_total_can_be_raised_in_time_and_a_fork_pauses_as_its_source_would(relay, serve, spender):
    kind, _ = spender
    run = await relay.spawn(kind, 3, name="run", budget=pausing(50))
    assert not await relay.resume("run", budget=Budget(tokens=1000))
    await serve()
    assert await run.result(timeout=PATIENCE) == 50
    await relay.fork("run", "pay", name="fork", budget=Budget(tokens=50))
    await at_rest(relay, 1)


@pytest.mark.parametrize("then", ["resume", "resume after its exit", "retry", "replace"])
async def test_detached_descendants_pause_with_the_budget_and_are_not_left_behind(then, app, relay, serve, spender):
    kind, paid = spender

    @app.agent("starter")
    async def starter(ctx, is_first: bool) -> None:
        if is_first:
            await ctx.spawn(kind, 30, name="loose", detach=True)
            await ctx.receive()

    await serve()
    run = await relay.spawn(starter, True, name="run", budget=pausing(150))
    await at_rest(relay, 2)
    loose = await relay.attach("loose")
    assert (await loose.status()).waiting_on[0] == Wait("larger_budget", "run")
    with pytest.raises(Conflict, match="paused by the budget of 'run'"):
        await relay.resume("loose")
    assert len(paid) < 30

    if then != "resume":
        await run.release()
    if then == "replace":
        await relay.spawn(starter, False, name="run", if_exists="replace")
    else:
        assert await (relay.retry if then == "retry" else relay.resume)("run", budget=Budget(tokens=10_000))
    assert (await loose.wait_for_exit(PATIENCE)).cause == "completed"
    assert paid == list(range(30))


async def test_a_chain_of_detached_agents_cannot_outrun_the_pause(app, relay, serve):
    links = []

    @app.agent("link")
    async def link(ctx, number: int) -> None:
        links.append(number)
        await ctx.spend(UNIT)
        await ctx.spawn("link", number + 1, detach=True)

    await serve()
    await relay.spawn(link, 0, budget=pausing(250))
    await at_rest(relay, 1)
    assert max(links) <= 4


async def test_a_paused_tree_keeps_no_permit_and_no_part_of_an_outer_budget(app, relay, serve):
    one, gate, began = Limit("one", concurrency=1), asyncio.Event(), []

    @app.agent("user")
    async def user(ctx) -> None:
        async def work() -> None:
            began.append(ctx.name)
            await gate.wait()
            await ctx.spend(Usage(input_tokens=1000))

        await ctx.options(limit=one, reserve=UNIT).step("work", work)

    @app.agent("looper", concurrency=1)
    async def looper(ctx) -> int:
        async def work() -> int:
            for _ in range(2):
                async with ctx.meter("m", "", max_output_tokens=5000) as meter:
                    meter.report(Usage(output_tokens=200))
            return len(began)

        return await ctx.step("work", work)

    @app.agent("team")
    async def team(ctx) -> None:
        for member in [await ctx.spawn(user) for _ in range(3)]:
            await member.wait_for_exit()

    @app.agent("top")
    async def top(ctx) -> None:
        await ctx.spawn(looper, name="looper", budget=pausing(100))
        await ctx.spawn(team, name="team", budget=pausing(500))
        await ctx.receive()
        await (await ctx.spawn(user, name="neighbour")).wait_for_exit()
        await ctx.submit_result(None)
        await ctx.receive()

    await serve()
    run = await relay.spawn(top, budget=Budget(tokens=5000))

    async def wait_for_the_permit():
        return [wait.type for each in await relay.agents(kind="user") for wait in each.waiting_on].count("permit")

    await eventually(wait_for_the_permit, 2)
    await asyncio.sleep(1.1)  # Those that wait for the permit give their reservations back after a second.
    gate.set()
    await at_rest(relay, 1, kind="team")
    await run.send("go")
    await run.result(timeout=PATIENCE)
    assert began[1:] == ["neighbour"]
    assert await (await relay.spawn(looper)).result(timeout=PATIENCE) == 2
    assert await relay.resume("looper", budget=Budget(tokens=1000))
    assert await (await relay.attach("looper")).result(timeout=PATIENCE) == 2


def test_on_exceeded_is_checked():
    with pytest.raises(ValueError, match='"exit" or "pause"'):
        Budget(tokens=1, on_exceeded="stop")
