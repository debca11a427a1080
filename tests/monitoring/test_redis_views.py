"""What `CLIENT LIST`, `XINFO` and `XPENDING` tell an operator."""

import asyncio

import pytest

from relay_actors import Relay, Worker
from tests.support.effects import until
from tests.support.servers import RedisServer


@pytest.fixture
async def relay(server, namespace):
    async with Relay(server.url, namespace=namespace) as relay:
        yield relay


@pytest.fixture
def redis(server):
    with server.client() as client:
        yield client


class Held:
    """An action whose calls end when the test says."""

    def __init__(self, app, redis, namespace):
        self._redis, self.key = redis, f"{namespace}:{{0}}:mailbox:held"
        self.began, self.gates = asyncio.Queue(), [asyncio.Event() for _ in range(8)]

        @app.action("held")
        async def action(ctx, number: int) -> None:
            self.began.put_nowait(number)
            await self.gates[number].wait()

        self.action = action

    async def begins(self, *numbers):
        assert tuple([await self.began.get() for _ in numbers]) == numbers

    def lag_and_pending(self):
        (group,) = self._redis.xinfo_groups(self.key)
        return group["lag"], group["pending"]


@pytest.fixture
def held(app, redis, namespace):
    return Held(app, redis, namespace)


async def test_lag_is_what_waits_and_pending_is_what_runs_and_where(relay, serve, redis, held):
    worker = await serve(concurrency=2)
    calls = [await relay.invoke(held.action, number) for number in range(6)]
    await held.begins(0, 1)
    assert held.lag_and_pending() == (4, 2)
    assert redis.xpending(held.key, "workers")["consumers"] == [{"name": worker.id, "pending": 2}]

    held.gates[1].set()  # Out of order, which leaves a gap in the stream.
    await held.begins(2)
    gives_no_lag_past_a_gap = not redis.info("server")["redis_version"].startswith("7.0.")
    assert held.lag_and_pending() in ((3, 2), (None, 2) if gives_no_lag_past_a_gap else (3, 2))
    assert redis.xlen(held.key) == 3 + 2

    await worker.__aexit__()
    assert held.lag_and_pending() == (3, 0)
    assert redis.xlen(held.key.replace("mailbox:", "returned:mailbox:")) == 2
    assert redis.xinfo_consumers(held.key, "workers") == []

    await serve()
    for gate in held.gates:
        gate.set()
    await asyncio.gather(*(call.result() for call in calls))
    assert held.lag_and_pending() == (0, 0)


async def test_a_call_that_is_cancelled_as_it_waits_leaves_the_lag(relay, serve, held):
    await serve(concurrency=1)
    calls = [await relay.invoke(held.action, number) for number in range(5)]
    await held.begins(0)
    for call in (calls.pop(4), calls.pop(2)):
        await call.cancel()
    assert held.lag_and_pending() == (2, 1)

    for gate in held.gates:
        gate.set()
    await asyncio.gather(*(call.result() for call in calls))
    assert held.lag_and_pending() == (0, 0)

    await relay.invoke(held.action, 7, delay=60)
    assert held.lag_and_pending() == (0, 0)


async def test_a_listeners_lag_and_pending_add_up_to_what_it_has_not_handled(app, relay, serve, redis, namespace):
    began, go = asyncio.Event(), asyncio.Event()

    @app.listener("action.invoked", group="audit")
    async def audit(ctx, event):
        began.set()
        await go.wait()

    def lag_and_pending():
        (group,) = redis.xinfo_groups(f"{namespace}:{{0}}:feed")
        return group["lag"], group["pending"]

    worker = await serve()
    for _ in range(4):
        await relay.invoke(relay.action("anything"))
        await began.wait()
    assert lag_and_pending() == (3, 1)
    go.set()
    await worker.catch_up()
    assert lag_and_pending() == (0, 0)


async def test_every_connection_is_named_for_its_client_process_and_purpose(app, tmp_path):
    with RedisServer(tmp_path) as server, server.client(client_name="test") as redis:
        async with Relay(server.url, name="billing: é", shards=2) as relay, Worker(app, relay, lease=2) as worker:
            process = worker.id.rpartition("-")[0]
            purposes = ("shard-0", "shard-1", "signals", "presence", "lease-0", "lease-1")
            names = {"test", *(f"relay-actors:relay:billing---:{process}:{each}" for each in purposes)}
            await until(lambda: {each["name"] for each in redis.client_list()} == names, f"the names {names}")


async def test_it_works_where_the_commands_for_operators_are_forbidden(app, tmp_path):
    @app.action("ping")
    async def ping(ctx) -> str:
        return "pong"

    with RedisServer(tmp_path) as server:
        server.ask("ACL", "SETUSER", "default", "-client", "-xinfo", "-xsetid")
        async with Relay(server.url) as relay:
            assert await (await relay.invoke(ping)).cancel()
            async with Worker(app, relay):
                assert await relay.call(ping) == "pong"
