"""A limit on tokens holds by the reservations that budgets use."""

import asyncio

import pytest

from relay_actors import App, Limit, Usage, Wait
from relay_actors.llm import llm_agent
from relay_actors.testing import ScriptedModel
from tests.agents.support import eventually

PATIENCE = 60


async def reaches(relay, waiting, name="api", **numbers):
    """That many agents wait for the limit, whose last row has those numbers."""

    async def read():
        row = [each for each in await relay.limits() if each.name == name][-1:]
        count = sum(Wait("limit", name) in each.waiting_on for each in await relay.agents())
        return count, {field: getattr(each, field) for each in row for field in numbers}

    await eventually(read, (waiting, numbers))


def define(app, limit, *, reserve, use):
    began = []

    @app.agent("user")
    async def user(ctx) -> None:
        async def work() -> None:
            began.append((ctx.tenant, asyncio.get_running_loop().time()))
            await ctx.spend(Usage(input_tokens=use))

        await ctx.options(limit=limit, reserve=reserve and Usage(input_tokens=reserve)).step("work", work)

    return user, began


@pytest.mark.parametrize("where", ["limit", "request_limit"])
async def test_model_requests_on_two_workers_stop_at_the_limit_and_go_on_when_it_is_raised(where, app, relay, serve):
    model = ScriptedModel(otherwise=["ok", Usage(input_tokens=900, output_tokens=100)])
    member = llm_agent(app, "member", adapter=model, **{where: Limit("api", tokens="12k/hour")})
    await serve()
    await serve()
    runs = [await relay.spawn(member, number) for number in range(10)]
    # Each reserves a little over 8,192 and uses 1,000, so a fifth would not fit.
    await reaches(relay, 6, tokens="12k/hour", tokens_used=4000)
    assert len(model.requests) == 4

    await relay.set_limit("api", tokens="1.5M/hour")
    assert [await run.result(timeout=PATIENCE) for run in runs] == ["ok"] * 10
    await reaches(relay, 0, tokens="1.5M/hour", tokens_used=10_000, is_set=True)


@pytest.mark.parametrize("backend", ["four-shards"], indirect=True)
async def test_no_window_has_more_than_the_limit(app, relay, serve):
    user, began = define(app, Limit("api", tokens="300/0.5s"), reserve=100, use=100)
    await serve()
    await serve()
    start = asyncio.get_running_loop().time()
    for run in await asyncio.gather(*(relay.spawn(user) for _ in range(9))):
        await run.wait_for_exit(PATIENCE)
    assert all(at - start >= number // 3 * 0.49 for number, (_, at) in enumerate(began))


@pytest.mark.parametrize(
    ("reserve", "use", "pass_", "counted"),
    [
        pytest.param(100, 600, 2, 1200, id="more than it reserved"),
        pytest.param(5000, 10, 1, 10, id="larger than the limit"),
        pytest.param(400, 0, 2, 800, id="reports nothing"),
        pytest.param(None, 500, 2, 1000, id="reserves nothing"),
    ],
)
async def test_what_is_counted(reserve, use, pass_, counted, app, relay, serve):
    user, began = define(app, Limit("api", tokens="1000/hour"), reserve=reserve, use=use)
    await serve()
    for _ in range(pass_):
        await (await relay.spawn(user)).wait_for_exit(PATIENCE)
    await reaches(relay, 0, tokens_used=counted)
    await relay.spawn(user)
    await reaches(relay, 1, tokens_used=counted)
    assert len(began) == pass_


async def test_a_tenant_at_its_limit_keeps_no_permit_or_slot_from_another(app, relay, serve):
    limits = [Limit("api", tokens="100/hour", per_tenant=True), Limit("one", concurrency=1)]
    user, began = define(app, limits, reserve=100, use=100)
    await serve(concurrency=1)
    for _ in range(3):
        await relay.spawn(user, tenant="a")
    await reaches(relay, 2, tenant="a", tokens_used=100)
    await (await relay.spawn(user, tenant="b")).wait_for_exit(PATIENCE)
    assert [tenant for tenant, _ in began] == ["a", "b"]


async def test_requests_inside_a_step_count_against_tokens_that_only_set_limit_gave(app, relay, serve):
    sent = []

    @app.agent("looper", limit=Limit("api", concurrency=5))
    async def looper(ctx) -> None:
        async def work() -> None:
            for number in range(3):
                async with ctx.meter("m", "", max_output_tokens=100) as meter:
                    sent.append(number)
                    meter.report(Usage(output_tokens=90))

        await ctx.options(reserve=Usage(output_tokens=150)).step("work", work)
        await ctx.spend(Usage(input_tokens=7))

    await serve()
    await relay.set_limit("api", tokens=0)
    await asyncio.sleep(0.3)  # Nothing tells when a worker has read it.
    run = await relay.spawn(looper)
    await reaches(relay, 1, tokens_used=0)
    assert not sent
    await relay.set_limit("api", tokens="200/hour")
    await reaches(relay, 1, tokens_used=180)
    await relay.set_limit("api", tokens="1k/hour")
    await run.wait_for_exit(PATIENCE)
    await reaches(relay, 0, tokens_used=277)


@pytest.mark.parametrize("tokens", ["2M", "2G/min", "0/min", "1.5/min", "-1k/min", "2,000/min", 2_000_000])
def test_tokens_that_are_no_rate_are_refused(tokens):
    with pytest.raises(ValueError, match='tokens must be a rate like "2M/min"'):
        Limit("api", tokens=tokens)


def test_an_action_refuses_a_limit_that_it_could_not_keep():
    async def ask(ctx) -> None: ...

    with pytest.raises(ValueError, match="reports no usage"):
        App().action("ask", limit=Limit("api", tokens="2M/min"))(ask)
