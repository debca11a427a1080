"""Connections that are cut, refused, or left open and dead."""

import asyncio
import gc
import tracemalloc

import pytest

from relay_actors import Action, Relay, Settings, Unavailable
from tests.faults.support import PATIENCE, with_settings
from tests.support.effects import until

anything = Action("anything")


@pytest.fixture
def url(proxy):
    return proxy.url


@with_settings(reply_timeout=1)
async def test_work_goes_on_with_no_gap_through_three_cuts_and_a_silence(relay, proxy, workload):
    async def fault():
        for _ in range(3):
            proxy.cut()
            await asyncio.sleep(0.3)
        proxy.swallow()
        await until(lambda: not relay.healthy, "health to be false")
        proxy.heal()
        await until(lambda: relay.healthy, "health to be true")

    await workload.through(fault)


@with_settings(reply_timeout=0.5)
async def test_a_client_that_only_waits_notices_a_silence(server, app, relay, connect, serve, proxy):
    @app.action("echo")
    async def echo(ctx, text: str) -> str:
        return text

    invocation = await relay.invoke(echo, "hello")
    waiting = asyncio.ensure_future(invocation.result(PATIENCE))
    await relay.cursor()
    proxy.swallow()
    await serve(relay=await connect(url=server.url))
    await until(lambda: not relay.healthy, "health to be false")
    proxy.heal()

    assert await waiting == "hello"
    await until(lambda: relay.healthy, "health to be true")


async def test_an_outage_is_one_line_down_and_one_up(relay, proxy, workload, logged):
    await workload.round()
    proxy.refuse()
    await until(lambda: not relay.healthy, "health to be false")
    during = asyncio.ensure_future(workload.round())
    await asyncio.sleep(1)
    proxy.heal()
    await during
    await until(lambda: relay.healthy, "health to be true")

    down, up = logged(proxy.url)
    assert down.startswith(f"Lost {proxy.url}")
    assert up == f"{proxy.url} answers again"


@with_settings(unavailable_after=0.3)
@pytest.mark.parametrize("fault", ["refuse", "swallow"])
async def test_a_call_raises_unavailable_after_the_time_that_is_set(fault, relay, proxy):
    getattr(proxy, fault)()
    clock = asyncio.get_running_loop().time
    began = clock()
    with pytest.raises(Unavailable, match=f"no answer from {proxy.url}"):
        await relay.invoke(anything, 1)
    assert clock() - began >= 0.3


@with_settings(unavailable_after=0.2)
async def test_a_wait_that_has_begun_outlasts_an_outage_that_fails_new_calls(app, relay, serve, proxy):
    began, go_on = asyncio.Event(), asyncio.Event()

    @app.action("slow")
    async def slow(ctx) -> str:
        began.set()
        await go_on.wait()
        return "done"

    await serve()
    waiting = asyncio.ensure_future(relay.call(slow, timeout=PATIENCE))
    await began.wait()
    proxy.refuse()
    go_on.set()
    with pytest.raises(Unavailable):
        await relay.invoke(slow)
    proxy.heal()

    assert await waiting == "done"


async def test_opening_gives_up_after_connect_timeout(proxy):
    proxy.refuse()
    with pytest.raises(Unavailable, match="Is it running"):
        await Relay(proxy.url, settings=Settings(connect_timeout=0.2)).__aenter__()


async def test_closing_leaves_no_connection_and_no_task(proxy, backend):
    tasks = asyncio.all_tasks()
    async with Relay(**backend) as relay:
        await relay.invoke(anything, 1)
        proxy.cut()
        await relay.invoke(anything, 2)

    assert asyncio.all_tasks() == tasks
    await until(lambda: proxy.connections == 0, "every connection to close")


async def test_a_relay_closes_whenever_its_connections_fail_meanwhile(proxy, namespace):
    async def cut_after(turns):
        for _ in range(turns):
            await asyncio.sleep(0)
        proxy.cut()

    for turns in range(16):
        relay = await Relay(proxy.url, namespace=namespace).__aenter__()
        await asyncio.sleep(0.05)  # For its subscription, which nothing else waits for.
        _, hung = await asyncio.wait([*map(asyncio.create_task, [cut_after(turns), relay.__aexit__()])], timeout=10)
        assert not hung, f"with a cut after {turns} turns of the loop"


@with_settings(unavailable_after=0.2)
async def test_commands_that_an_outage_has_failed_are_not_kept(relay, proxy):
    async def invoke():
        with pytest.raises(Unavailable):
            await relay.invoke(anything, "x" * 200_000)

    proxy.refuse()
    tracemalloc.start()
    try:
        await asyncio.gather(*(invoke() for _ in range(100)))
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < 5_000_000
    finally:
        tracemalloc.stop()
