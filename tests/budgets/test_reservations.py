"""A budget holds over a whole tree, to within one request."""

import asyncio

import pytest

from relay_actors import Budget, Limit, StepFailed, Usage, Wait
from relay_actors.cli.diagnosis.agents import explain
from relay_actors.llm import Text, llm_agent
from relay_actors.llm.adapters import Finish
from tests.agents.support import eventually, log_of

PATIENCE = 60
UNIT = Usage(input_tokens=100)


class Model:
    """Reports its input at once, and the rest when its `gate` is open."""

    model, prefill = "m", False

    def __init__(self, max_tokens=None):
        self.max_tokens, self.requests, self.running, self.most = max_tokens, [], 0, 0
        self.gate, self.began = asyncio.Event(), asyncio.Event()

    async def stream(self, request):
        self.requests.append(request)
        self.running += 1
        self.most = max(self.most, self.running)
        try:
            yield Usage(input_tokens=10)
            self.began.set()
            await self.gate.wait()
            yield Text("ok")
            yield Usage(input_tokens=10, output_tokens=990)
            yield Finish("stop")
        finally:
            self.running -= 1


def tokens_of(agent):
    async def read():
        return (await agent.status()).usage.tokens

    return read


def waits_of(agent):
    async def read():
        return (await agent.status()).waiting_on

    return read


@pytest.fixture
def crew(app):
    """`crew(kind)` defines an agent that spawns that many of the kind, and waits for them."""

    def define(kind, name="crew", **options):
        @app.agent(name)
        async def boss(ctx, size: int) -> None:
            members = await asyncio.gather(*(ctx.spawn(kind, number, **options) for number in range(size)))
            await asyncio.gather(*(member.wait_for_exit() for member in members))

        return boss

    return define


@pytest.fixture
def holder(app):
    """Reserves and spends 100 tokens, in a step that lasts until its `gate` is open."""
    began, gate = [], asyncio.Event()

    @app.agent("holder")
    async def holder(ctx, number: int) -> None:
        async def work() -> None:
            began.append(ctx.name)
            await gate.wait()
            await ctx.spend(UNIT)

        await ctx.options(reserve=UNIT).step("work", work)

    return holder, began, gate


async def count_reaches(items, count):
    async def read():
        return len(items)

    await eventually(read, count)


@pytest.mark.parametrize("backend", ["one-shard", "four-shards"], indirect=True)
async def test_200_model_agents_run_side_by_side_and_pass_their_budget_by_one_request(app, relay, serve, crew):
    model = Model(max_tokens=990)
    boss = crew(llm_agent(app, "member", adapter=model, price=lambda usage: usage.tokens / 1000))
    await serve()
    run = await relay.spawn(boss, 200, budget=Budget(usd=30.5))
    await count_reaches(model.requests, 28)
    model.gate.set()

    exited = await run.wait_for_exit(PATIENCE)
    assert (exited.cause, exited.error) == ("budget", "it spent $31 of a budget of $30.5")
    assert len(model.requests) == 31
    assert (await log_of(run, "agent.exited"))[0].usage == Usage(input_tokens=310, output_tokens=30_690, usd=31)


async def test_every_budget_above_holds_and_one_with_nothing_left_is_passed(relay, serve, crew, holder):
    kind, began, gate = holder
    team = crew(kind, "team")
    top = crew(team, "top", budget=Budget(tokens=200))  # Its teams have 0 to 5 members.
    gate.set()
    await serve()

    rich = await relay.spawn(top, 6, budget=Budget(tokens=5000))
    assert (await rich.wait_for_exit(PATIENCE)).cause == "completed"
    assert len(began) == 0 + 1 + 2 + 2 + 2 + 2
    poor = await relay.spawn(top, 6, budget=Budget(tokens=500))
    assert (await poor.wait_for_exit(PATIENCE)).error == "it spent 500 tokens of a budget of 500"
    assert len(began) == 9 + 5


async def test_a_wait_for_room_is_named_and_holds_no_slot(app, relay, serve, crew, holder):
    kind, began, gate = holder
    boss = crew(kind)

    @app.action("neighbour")
    async def neighbour(ctx) -> str:
        return "served"

    await serve(concurrency=2)
    run = await relay.spawn(boss, 4, name="run", budget=Budget(tokens=150))
    await count_reaches(began, 1)

    async def waiting():
        return sum(each.waiting_on == (Wait("budget", "run"),) for each in await relay.agents(parent="run"))

    await eventually(waiting, 3)
    assert await relay.call(neighbour, timeout=PATIENCE) == "served"
    reasons = [each for each in await explain(relay, "run") if each.type == "budget"]
    assert reasons
    assert all("the budget of run" in each.summary for each in reasons)
    gate.set()
    assert (await run.wait_for_exit(PATIENCE)).cause == "budget"
    assert len(began) == 2


@pytest.mark.parametrize("budget", [None, Budget(tokens=5000)], ids=["no budget", "budget"])
async def test_what_a_provider_reported_is_counted_when_the_agent_is_released(budget, app, relay, serve, crew):
    model = Model()
    boss = crew(llm_agent(app, "member", adapter=model))
    await serve()
    run = await relay.spawn(boss, 1, budget=budget)
    await model.began.wait()
    await run.release()
    await eventually(tokens_of(run), 10)
    assert model.requests[0].max_tokens == (budget and 8192)

    # The request fills the budget, so the next can go only if its reservation has been freed.
    model.gate.set()
    again = await relay.retry(run.name)
    assert (await again.wait_for_exit(PATIENCE)).cause == "completed"
    assert (await again.status()).usage.tokens == 1010


async def test_the_reply_that_passes_a_budget_is_kept_for_a_retry(app, relay, serve):
    model = Model()
    model.gate.set()
    kind = llm_agent(app, "asker", adapter=model)
    await serve()
    run = await relay.spawn(kind, "Go.", budget=Budget(tokens=500))
    assert (await run.wait_for_exit(PATIENCE)).cause == "budget"
    again = await relay.retry(run.name, budget=Budget(tokens=1000))
    assert await again.result(PATIENCE) == "ok"
    assert (len(model.requests), (await again.status()).usage.tokens) == (1, 1000)


async def test_each_attempt_reserves_and_a_replay_does_not(app, relay, serve):
    @app.agent("flaky")
    async def flaky(ctx) -> int:
        async def work() -> None:
            await ctx.spend(UNIT)
            raise ConnectionError

        with pytest.raises(StepFailed):
            await ctx.options(reserve=UNIT, retries=2, backoff=0).step("work", work)
        await ctx.sleep(0.01)  # Nothing is left now, so a replay that reserved would end it.
        return (await ctx.usage()).tokens

    await serve(force_replay=True)
    assert await (await relay.spawn(flaky, budget=Budget(tokens=300))).result(PATIENCE) == 300
    short = await relay.spawn(flaky, budget=Budget(tokens=200))
    assert (await short.wait_for_exit(PATIENCE)).error == "it spent 200 tokens of a budget of 200"


@pytest.mark.parametrize("inner", ["request", "child"])
@pytest.mark.parametrize("reserved", [60, 250], ids=["too little", "enough"])
async def test_work_inside_steps_that_fill_the_budget_draws_on_them(inner, reserved, app, relay, serve, crew, holder):
    kind, _, gate = holder
    gate.set()
    everyone = asyncio.Barrier(2)

    @app.agent("outer")
    async def outer(ctx, number: int) -> None:
        async def request() -> None:
            async with ctx.meter("m", "", max_output_tokens=99) as meter:
                meter.report(Usage(output_tokens=50))

        async def work() -> None:
            await everyone.wait()
            await (request() if inner == "request" else (await ctx.spawn(kind, 0)).wait_for_exit())

        await ctx.options(reserve=Usage(input_tokens=reserved)).step("work", work)

    boss = crew(outer)
    await serve()
    run = await relay.spawn(boss, 2, budget=Budget(tokens=2 * reserved))
    exited, spent = await run.wait_for_exit(PATIENCE), 100 if inner == "request" else 200
    assert exited.cause == ("completed" if spent <= 2 * reserved else "budget")
    assert (await run.status()).usage.tokens == spent


async def test_requests_inside_one_step_take_turns_and_stop_at_the_budget(app, relay, serve):
    sent = []

    @app.agent("tool")
    async def tool(ctx) -> None:
        async def request() -> None:
            async with ctx.meter("m", "", max_output_tokens=99) as meter:
                sent.append(meter.report(UNIT))

        async def work() -> None:
            await asyncio.gather(*(request() for _ in range(20)))

        await ctx.step("work", work)

    await serve()
    run = await relay.spawn(tool, budget=Budget(tokens=250))
    assert (await run.wait_for_exit(PATIENCE)).error == "it spent 300 tokens of a budget of 250"
    assert len(sent) == 3


async def test_a_step_that_waits_for_a_permit_keeps_no_room_from_the_permits_holder(app, relay, serve):
    limit, inside = Limit("one", concurrency=1), asyncio.Event()

    @app.agent("both")
    async def both(ctx) -> str:
        async def late_request() -> None:
            inside.set()
            await eventually(waits_of(run), (Wait("step", "holds"), Wait("permit", "reserves"), Wait("limit", "one")))
            async with ctx.meter("m", "", max_output_tokens=99):
                pass

        holding = asyncio.ensure_future(ctx.options(limit=limit).step("holds", late_request))
        await ctx.step("pause", inside.wait)
        await ctx.options(limit=limit, reserve=UNIT).step("reserves", lambda: None)
        await holding
        return "done"

    run = await relay.spawn(both, budget=Budget(tokens=150))
    await serve()
    assert await run.result(PATIENCE) == "done"


async def test_only_usage_or_a_meter_can_be_reserved(app, relay, serve):
    @app.agent("wrong")
    async def wrong(ctx) -> None:
        ctx.options(reserve=Budget(tokens=5))

    await serve()
    assert "reserve takes a Usage" in (await (await relay.spawn(wrong)).wait_for_exit(PATIENCE)).error
