"""A worker that has just finished its only job is handed the next one, with no claim."""

import asyncio
from collections import Counter

import pytest

from relay_actors import Relay
from tests.support.processes import Workers


@pytest.fixture
def backend(url, namespace):
    return {"url": url, "namespace": namespace}


@pytest.fixture(params=["call", "agent"])
def work(request, app, relay):
    """`work(number)` starts a call or an agent. `work.ran` counts how often each really ran."""

    async def note(number: int) -> int:
        start.ran[number] += 1
        return number

    @app.action("note")
    async def as_call(ctx, number: int) -> int:
        return await note(number)

    @app.agent("note")
    async def as_agent(ctx, number: int) -> int:
        return await ctx.step("note", note, number)

    def start(number):
        return relay.invoke(as_call, number) if request.param == "call" else relay.spawn(as_agent, number)

    start.ran = Counter()
    return start


def holders(server, namespace):
    with server.client() as redis:
        queues = (f"{namespace}:{{0}}:{queue}:note" for queue in ("mailbox", "ready"))
        return [each["name"] for queue in queues for each in redis.xpending(queue, "workers")["consumers"]]


async def test_work_whose_hint_is_lost_runs_once(work, server, namespace, proxy, connect, serve):
    worker = await serve(relay=await connect(url=proxy.url))
    for number in range(0, 200, 2):  # Until this machine is quick enough for an offer to be taken.
        await (await work(number)).result(30)
        proxy.swallow()
        started = await work(number + 1)
        was_handed = holders(server, namespace) == [worker.id]
        proxy.heal()
        proxy.cut()
        assert await started.result(30) == number + 1
        if was_handed:
            break

    assert was_handed
    assert set(work.ran.values()) == {1}


async def test_a_worker_that_has_begun_to_drain_passes_it_on(work, connect, serve):
    for number in range(0, 10, 2):
        worker = await serve(relay=await connect(), drain=30)
        await (await work(number)).result(30)
        _, started = await asyncio.gather(worker.__aexit__(), work(number + 1))
    await serve()

    assert await started.result(30) == 9
    await (await work(10)).result(30)
    assert work.ran == dict.fromkeys(range(11), 1)


async def test_an_offer_lapses_so_a_worker_that_has_stalled_since_is_handed_nothing(server, namespace, tmp_path):
    with Workers("tests.faults.delivery_app:app", server.url, namespace, tmp_path) as workers:
        async with Relay(server.url, namespace=namespace) as relay:
            stalled = await workers.start(lease=300)
            await relay.call("echo", 1)
            stalled.pause()
            await asyncio.sleep(0.3)  # The passing of time is what is tested.
            call = await relay.invoke("echo", 2)
            await workers.start()

            assert await call.result(30) == 2
