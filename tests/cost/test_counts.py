"""What each piece of work costs Redis, counted. Speed itself is for benchmarks/."""

import asyncio
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from relay_actors import Relay
from tests.support.servers import RedisServer

# A worker's own upkeep (its lease, the census, retention) goes on whatever else happens.
UPKEEP = SimpleNamespace(scripts=3, commands=12)


@pytest.fixture
def server(tmp_path):
    """One of its own, since the counts are the whole server's."""
    with RedisServer(tmp_path) as server:
        yield server


@pytest.fixture
def backend(server):
    return {"url": server.url}


@pytest.fixture
def echo(app):
    @app.action("echo")
    async def echo(ctx, number: int) -> int:
        return number

    return echo


@asynccontextmanager
async def counted(server, pieces):
    """Scripts, which are round trips, and the commands inside them, for each piece of work and less the upkeep."""
    cost, began = SimpleNamespace(), time.monotonic()
    with server.client() as redis:
        redis.config_resetstat()
        yield cost
        calls = {name.removeprefix("cmdstat_"): stat["calls"] for name, stat in redis.info("commandstats").items()}
    seconds = time.monotonic() - began + 1
    scripts = calls.pop("evalsha", 0) + calls.pop("eval", 0)
    cost.scripts = (scripts - UPKEEP.scripts * seconds) / pieces
    cost.commands = (sum(calls.values()) - UPKEEP.commands * seconds) / pieces


async def test_a_lone_call_takes_two_round_trips(server, relay, serve, echo):
    await serve()
    async with counted(server, 300) as cost:
        for number in range(300):
            await relay.call(echo, number)
    assert 1 < cost.scripts <= 2.3
    assert cost.commands <= 28


async def test_calls_made_together_share_their_round_trips(server, relay, serve, echo):
    await serve()
    async with counted(server, 5000) as cost:
        await asyncio.gather(*(relay.call(echo, number) for number in range(5000)))
    assert cost.scripts <= 0.1
    assert 4 < cost.commands <= 7


async def test_a_full_worker_claims_its_next_job_in_the_round_trip_that_ends_its_last(server, relay, serve, echo):
    calls = await asyncio.gather(*(relay.invoke(echo, number) for number in range(300)))
    with server.client() as redis:
        before = redis.info("stats")["total_reads_processed"]
        await serve(concurrency=1)
        assert await calls[-1].result() == 299
        assert 1 <= (redis.info("stats")["total_reads_processed"] - before) / len(calls) <= 1.4


async def test_a_lone_call_wakes_one_worker_and_no_idle_client(server, relay, serve, connect, echo):
    for _ in range(4):
        await serve(relay=await connect())
        await connect()
    async with counted(server, 300) as cost:
        for number in range(300):
            await relay.call(echo, number)
    assert cost.scripts <= 3.6


async def test_a_step_takes_one_round_trip(server, app, relay, serve):
    async def same(number: int) -> int:
        return number

    @app.agent("stepper")
    async def stepper(ctx) -> int:
        return sum([await ctx.step("step", same, number) for number in range(300)])

    await serve()
    async with counted(server, 300) as cost:
        await (await relay.spawn(stepper)).result()
    assert 0.5 < cost.scripts <= 1.1


async def test_agents_that_run_together_share_their_round_trips_and_push_their_results(server, app, relay, serve):
    @app.agent("brief")
    async def brief(ctx, number: int) -> int:
        return number

    async def run(number):
        return await (await relay.spawn(brief, number)).result()

    await serve()
    async with counted(server, 2000) as cost:
        assert await asyncio.gather(*map(run, range(2000))) == list(range(2000))
    assert cost.scripts <= 0.2
    assert 12 < cost.commands <= 28


async def test_a_quick_listener_shares_its_acknowledgements(server, app, relay, serve, echo):
    heard, all_heard = [], asyncio.Event()
    await asyncio.gather(*(relay.invoke(echo, number, delay=3600) for number in range(2000)))

    @app.listener(echo.invoked(), group="quick")
    async def quick(ctx, event):
        heard.append(event.input)
        if len(heard) == 2000:
            all_heard.set()

    async with counted(server, 2000) as cost:
        await serve()
        await all_heard.wait()
    assert heard == list(range(2000))
    assert cost.scripts <= 0.2


async def test_a_wait_on_a_finished_agent_takes_one_round_trip_however_long_its_log(server, app, relay, serve):
    @app.agent("talker")
    async def talker(ctx) -> int:
        await asyncio.gather(*(ctx.emit("word", number) for number in range(2000)))
        return 7

    await serve()
    agent = await relay.spawn(talker)
    await agent.wait_for_exit()
    async with Relay(server.url) as late, counted(server, 200) as cost:
        handle = await late.attach(agent.name)
        assert [await handle.result() for _ in range(200)] == [7] * 200
    assert 0.5 < cost.scripts <= 1.1
    assert cost.commands <= 4


def test_importing_the_package_loads_no_extra_and_nothing_slow():
    code = "import sys, relay_actors; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "msgspec" in loaded
    assert not loaded & {"anthropic", "arq", "click", "fakeredis", "jsonschema", "mcp", "openai", "pydantic", "rich"}
