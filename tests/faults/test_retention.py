"""What is dropped and when, what never is, and that a steady load takes a steady amount of room."""

import asyncio
import gc
import sys
from typing import NamedTuple

import pytest

from relay_actors import App, NotFound
from tests.faults import crashing_apps
from tests.faults.support import PATIENCE, dead_letters, eventually, key_of, with_settings
from tests.faults.workload import Workload
from tests.support.effects import until
from tests.support.processes import Workers

ROUNDS = 400
SHORT = {"call_retention": 0.1, "feed_retention": 0.1, "agent_retention": 0.1}


@pytest.fixture
def own(start_server):
    return start_server()


@pytest.fixture
def backend(own, namespace, settings):
    return {"url": own.url, "namespace": namespace, "shards": 1, "settings": settings}


@pytest.fixture
def feed_length(own, namespace):
    return lambda: own.ask("XLEN", key_of(namespace, "feed"))


@pytest.fixture
def echo(app):
    @app.action("echo")
    async def echo(ctx, number: int) -> int:
        return number

    return echo


async def is_gone(lookup):
    try:
        await lookup
    except NotFound:
        return True
    return False


@with_settings(**SHORT)
async def test_what_has_ended_expires_and_what_is_waiting_does_not(app, relay, serve, echo):
    @app.action("keep", retention=3600)
    async def keep(ctx) -> int:
        return 1

    @app.agent("reader")
    async def reader(ctx) -> None:
        await ctx.receive()

    async def unserved(ctx) -> int:
        return 2

    waiting = await relay.invoke(App().register_action("unserved", unserved))
    await serve()
    kept = await relay.invoke(keep)
    await kept.result(PATIENCE)
    living, released = await relay.spawn(reader), await relay.spawn(reader, name="released")
    finished = await relay.invoke(echo, 1, idempotency_key="key")
    await released.release()

    await eventually(lambda: is_gone(finished.result(PATIENCE)))
    await eventually(lambda: is_gone(relay.attach("released")))
    assert await is_gone(released.wait_for_exit(PATIENCE))
    assert (await relay.invoke(echo, 2, idempotency_key="key")).created
    assert (await relay.spawn(reader, name="released")).created

    assert await kept.result() == 1
    app.register_action("unserved", unserved, retention=3600)
    assert await waiting.result(PATIENCE) == 2
    assert [event.type async for event in living.events(follow=False)][:1] == ["agent.spawned"]


@with_settings(max_finished_calls=5, max_feed_entries=7)
async def test_only_the_newest_calls_and_events_are_kept_when_there_are_too_many(relay, serve, echo, feed_length):
    worker = await serve()
    calls = []
    for number in range(20):
        calls.append(await relay.invoke(echo, number))
        await calls[-1].result(PATIENCE)
    await worker.__aexit__()
    await serve()  # A worker tidies as it starts, and then only every ten seconds.

    await eventually(lambda: is_gone(calls[14].result()))
    assert [await is_gone(call.result()) for call in calls] == [True] * 15 + [False] * 5
    assert feed_length() == 7


@pytest.fixture
def slow_listener(app, echo):
    """It stops at the output 0 until `go_on` is set."""

    class Slow:
        def __init__(self):
            self.heard, self.go_on = [], asyncio.Event()

    slow = Slow()

    @app.listener(echo.completed(), group="slow")
    async def listen(ctx, event):
        slow.heard.append(event.output)
        await slow.go_on.wait()

    return slow


@with_settings(feed_retention=0.1, max_feed_entries=5, listener_absence=0.1)
async def test_a_slow_listener_holds_the_feed_back_and_misses_nothing(
    own, relay, serve, echo, slow_listener, feed_length
):
    await serve()
    await relay.call(echo, 0)
    await until(lambda: slow_listener.heard, "the first event")
    await asyncio.gather(*(relay.call(echo, number) for number in range(1, 400)))
    await asyncio.sleep(0.2)
    trims = own.info("commandstats")["cmdstat_lrange"]["calls"]  # Each round of retention makes one.
    await until(lambda: own.info("commandstats")["cmdstat_lrange"]["calls"] > trims + 2, "retention to be applied")

    slow_listener.go_on.set()
    await until(lambda: feed_length() <= 1, "the feed to be trimmed")
    assert sorted(slow_listener.heard) == list(range(400))
    assert not await relay.dead_letters()


async def test_an_outside_trim_is_reported_as_a_gap_and_the_worker_lives(
    own, namespace, relay, serve, echo, slow_listener, logged
):
    worker = await serve()
    name = worker.id
    for number in range(5):
        await relay.call(echo, number)
        await until(lambda: slow_listener.heard, "the first event")
    own.ask("XTRIM", key_of(namespace, "feed"), "MAXLEN", 1)
    slow_listener.go_on.set()

    await until(lambda: slow_listener.heard == [0, 4], "the event that is left")
    assert [(letter.type, letter.name) for letter in await dead_letters(relay, 1)] == [("gap", "slow")]
    assert len(logged("has a gap")) == 1
    assert worker.id == name


@with_settings(feed_retention=0.1, listener_absence=0.2)
@pytest.mark.parametrize("has_read", [True, False])
async def test_an_absent_listener_stops_holding_the_feed_and_is_told_of_the_gap(
    has_read, relay, serve, echo, slow_listener, feed_length
):
    slow_listener.go_on.set()
    listening = await serve()
    if has_read:
        await relay.call(echo, 0)
        await until(lambda: slow_listener.heard, "the first event")
    await listening.__aexit__()
    await serve(App())
    await relay.send("#news", "missed")
    await until(lambda: feed_length() == 0, "the feed to be trimmed")

    await serve()
    await relay.call(echo, 1)
    await until(lambda: 1 in slow_listener.heard, "the listener to go on")
    assert [(letter.type, letter.name) for letter in await dead_letters(relay, 1)] == [("gap", "slow")]


class Footprint(NamedTuple):
    keys: int
    elements: int
    consumers: int
    redis_bytes: int
    python_objects: int


def footprint(server):
    """Leaves out the keys that Redis itself will expire within two minutes, as it does messages' receipts."""
    sizes = {"stream": "XLEN", "hash": "HLEN", "zset": "ZCARD", "set": "SCARD", "list": "LLEN", "string": "EXISTS"}
    with server.client() as client:
        lives = {key: client.pttl(key) for key in client.scan_iter(count=1000)}
        kinds = {key: client.type(key) for key, life in lives.items() if life == -1 or life > 120_000}
        lasting = [key for key, kind in kinds.items() if kind != "none"]
        elements = sum(client.execute_command(sizes[kinds[key]], key) for key in lasting)
        groups = [group for key in lasting if kinds[key] == "stream" for group in client.xinfo_groups(key)]
        redis_bytes = sum(client.memory_usage(key, samples=0) or 0 for key in lasting)
    del lives
    # The interpreter's cache of attribute look-ups holds on to up to 4,096 strings.
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    gc.collect()
    consumers = sum(group["consumers"] for group in groups)
    return Footprint(len(lasting), elements, consumers, redis_bytes, sys.getallocatedblocks())


@with_settings(call_retention=2, feed_retention=0.1, agent_retention=2, listener_absence=0.5)
@pytest.mark.slow
async def test_redis_and_the_worker_level_off_though_listeners_are_killed(own, namespace, tmp_path, app, relay, serve):
    workload = Workload(app, relay)
    worker = await serve(lease=2, linger=0)

    def at_rest():
        return (
            not any(own.ask("KEYS", pattern) for pattern in ("*:call:*", "*:agent:*", "*:finished", "*:answered:*"))
            and own.ask("XLEN", key_of(namespace, "feed")) <= 1
            and own.ask("ZRANGE", key_of(namespace, "workers"), 0, -1) == [worker.id]
        )

    async def footprint_after(rounds):
        with Workers(f"{crashing_apps.__name__}:holding", own.url, namespace, tmp_path) as workers:
            await workers.start(lease=0.5)
            await workload.round(actor=False)
            await workers.effects.wait_for("heard")
        for _ in range(rounds // 20):
            await asyncio.gather(*(workload.round(actor=False) for _ in range(20)))
        await until(at_rest, "all that has ended to expire", every=0.1)
        workload.steps.clear()
        workload.heard.clear()
        return footprint(own)

    first, later = await footprint_after(60), await footprint_after(ROUNDS)

    # Whatever leaked once in a round would show ROUNDS times. The listener that came back adds its gap's dead letter.
    assert later.keys <= first.keys + 2
    assert later.consumers == first.consumers
    assert later.elements <= first.elements + 20
    assert later.redis_bytes < first.redis_bytes + 40 * ROUNDS
    assert later.python_objects < first.python_objects + ROUNDS
