"""Budgets hold when workers die and replies are lost."""

import asyncio
from functools import partial

import pytest

from relay_actors import Budget, Limit, Relay, Usage
from relay_actors.llm import llm_agent
from relay_actors.testing import ScriptedModel
from tests.agents.support import eventually
from tests.budgets.crew_app import boss
from tests.faults.support import calls_of
from tests.support.processes import Workers
from tests.support.proxy import Proxy


async def test_200_children_on_four_shards_stay_within_the_budget_when_a_worker_is_killed(server, namespace, tmp_path):
    async with Relay(server.url, namespace=namespace, shards=4) as relay:
        with Workers("tests.budgets.crew_app:app", server.url, namespace, tmp_path) as workers:
            crew = await workers.start_together(2, lease=3)
            run = await relay.spawn(boss, 200, budget=Budget(tokens=20_500))
            holders = await workers.effects.wait_for("began", 20)
            victim = next(each for each in crew if each.pid == holders[0].pid)
            victim.kill()
            workers.effects.open("reply")

            exited = await run.wait_for_exit(60)
            assert (exited.cause, exited.error) == ("budget", "it spent 21000 tokens of a budget of 20500")
            cut_off = [each for each in workers.effects.of("began") if each.pid == victim.pid]
            assert len(workers.effects.of("paid")) == len(workers.effects.of("began")) - len(cut_off) == 21


@pytest.fixture
def proxy(server):
    with Proxy(server.port) as proxy:
        yield proxy


@pytest.fixture
def backend(proxy, namespace):
    return {"url": proxy.url, "namespace": namespace, "shards": 2}


@pytest.mark.parametrize("lost", ["reserve", "commit", "last commit", "settle"])
async def test_a_command_that_is_sent_twice_reserves_and_counts_once(lost, app, relay, serve, server, proxy):
    dropped, reported = [], asyncio.Event()
    with server.client() as redis:  # Or the reply that is lost may only say that Redis lacks the script.
        for script in ("reserve", "settle", "commit"):
            redis.script_load(calls_of(script)[1])

    @app.agent("asker")
    async def asker(ctx, hangs: bool) -> None:
        meter = ctx.meter("m", "", max_output_tokens=100)

        async def ask() -> None:
            meter.report(Usage(output_tokens=60))
            if hangs:
                reported.set()
                await asyncio.Event().wait()
            if "commit" in lost and not dropped:
                dropped.append(proxy.drop_reply(b'"charge"'))

        await ctx.options(reserve=meter).step("ask", ask)

    @app.agent("top")
    async def top(ctx) -> int:
        own = Budget(tokens=50) if lost == "last commit" else None
        await (await ctx.spawn(asker, lost == "settle", name="first", budget=own)).wait_for_exit()
        await (await ctx.spawn(asker, False)).wait_for_exit()  # It has room only if nothing is still held.
        return (await ctx.usage()).tokens

    await serve()
    if lost in ("reserve", "settle"):
        dropped.append(proxy.drop_reply(*calls_of(lost)))
    run = await relay.spawn(top, budget=Budget(tokens=150))
    if lost == "settle":
        await reported.wait()
        await (await relay.attach("first")).release()
    assert await run.result(30) == 120
    assert dropped[0].is_set()


async def test_with_no_budget_a_model_agent_sends_no_reservation(app, relay, serve, proxy):
    model = ScriptedModel(otherwise=["Hello.", Usage(input_tokens=5)])
    asker = llm_agent(app, "asker", adapter=model)
    await serve()
    seen = proxy.drop_reply(*calls_of("reserve"), *calls_of("settle"))
    await (await relay.spawn(asker, "Go.")).wait_for_exit(30)
    assert not seen.is_set()
    await (await relay.spawn(asker, "Go.", budget=Budget(tokens=10))).wait_for_exit(30)
    assert seen.is_set()


@pytest.mark.parametrize("lost", [b'"wanted"', b'"kept"', b'"added"'])
async def test_a_limit_counts_tokens_once_when_a_command_is_sent_twice(lost, app, relay, serve, server, proxy):
    with server.client() as redis:
        redis.script_load(calls_of("tokens")[1])

    @app.agent("user")
    async def user(ctx) -> str:
        limit = Limit("api", tokens="1000/hour")
        for used in (60, 130):
            spend = partial(ctx.spend, Usage(input_tokens=used))
            await ctx.options(limit=limit, reserve=Usage(input_tokens=100)).step("work", spend)
        return "done"

    async def counted():
        return [each.tokens_used for each in await relay.limits()]

    await serve()
    dropped = proxy.drop_reply(lost)
    assert await (await relay.spawn(user)).result(30) == "done"
    assert await asyncio.to_thread(dropped.wait, 30)
    await eventually(counted, [190])
