"""Effects on their way: a shard that loses some gets them again, and one that is down holds up no other."""

import asyncio
import json

import pytest

from relay_actors.store.transport.link import Link
from tests.delivery.support import completed, define_collector, name_in, parked, prefix_of, results, stored
from tests.faults.support import dead_letters, eventually, with_settings
from tests.support.effects import until

DUMP_ALL = """
local dumps = redis.call("KEYS", ARGV[1])
for i, key in ipairs(dumps) do dumps[i] = {key, redis.call("PTTL", key), redis.call("DUMP", key)} end
return dumps
"""


@pytest.fixture
def shards():
    return 2


@pytest.fixture
def collector(app):
    return define_collector(app)


@pytest.fixture
def sender(app):
    @app.agent("sender")
    async def sender(ctx, to: str) -> None:
        for number in range(3):
            await ctx.send(to, number)

    return sender


def snapshot(server, prefix):
    """Gives a function that puts a shard back as it is now, as the promotion of a replica that lags would."""
    with server.client(decode_responses=False) as client:
        dumps = client.eval(DUMP_ALL, 0, prefix + "*")

    def restore():
        with server.client(decode_responses=False) as client, client.pipeline() as transaction:
            transaction.delete(*client.keys(prefix + "*"))
            for key, lifetime, dump in dumps:
                transaction.restore(key, max(0, lifetime), dump)
            transaction.execute()

    return restore


def outboxes_are_empty(server, namespace):
    return not any(
        server.ask("XLEN", key) for name in ("outbox", "broadcasts") for key in stored(server, namespace, name)
    )


async def received_three(relay, name):
    async def received():
        events = (await relay.attach(name)).events(follow=False)
        return [event.data async for event in events if event.type == "message.received"]

    return await eventually(received, lambda taken: len(taken) >= 3)


@pytest.mark.parametrize("route", ["direct", "channel"])
async def test_a_shard_that_has_lost_what_another_sent_it_gets_that_again(
    route, server, namespace, relay, serve, collector, sender
):
    target = await relay.spawn(collector, 4, name=name_in(1, 2))
    await (channel := relay.channel(name_in(0, 2, "#news"))).join(target)
    restore = snapshot(server, prefix_of(namespace, 1, 2))
    worker = await serve()
    to = target.name if route == "direct" else channel.name
    await completed(relay.spawn(sender, to, name=name_in(0, 2)))
    await received_three(relay, target.name)
    await target.send("end")
    assert await target.result() == [0, 1, 2, "end"]
    await worker.__aexit__()

    restore()
    await serve()
    await received_three(relay, target.name)
    await target.send("another end")
    assert await (await relay.attach(target.name)).result() == [0, 1, 2, "another end"]


@with_settings(call_retention=0.2)
async def test_outboxes_end_up_empty_and_a_loss_of_what_they_no_longer_have_is_a_dead_letter(
    server, namespace, relay, serve, collector, sender
):
    target = await relay.spawn(collector, 6, name=name_in(1, 2))
    restore = snapshot(server, prefix_of(namespace, 1, 2))
    worker = await serve()
    await completed(relay.spawn(sender, target.name, name=name_in(0, 2)))
    await until(lambda: outboxes_are_empty(server, namespace), "empty outboxes")
    await worker.__aexit__()

    restore()
    await serve()
    await completed(relay.spawn(sender, target.name, name=name_in(0, 2, "second")))
    assert [(letter.type, letter.code) for letter in await dead_letters(relay, 1)] == [("gap", "gap")]
    assert await received_three(relay, target.name) == [0, 1, 2]


@pytest.mark.parametrize("shards", [1, 2])
async def test_agents_go_on_when_the_whole_server_goes_back_under_a_running_worker(
    server, namespace, proxy, app, relay, connect, serve
):
    doubled = []

    @app.action("double")
    async def double(ctx, number: int) -> int:
        doubled.append(number)
        return 2 * number

    @app.agent("summer")
    async def summer(ctx) -> int:
        return sum([await ctx.call(double, number) for number in range(30)])

    agents = [await relay.spawn(summer) for _ in range(4)]
    await serve(relay=await connect(url=proxy.url))
    for progress in (10, 50):
        await until(lambda progress=progress: len(doubled) >= progress, every=0.001)
        restore, before = snapshot(server, namespace), len(doubled)
        await until(lambda before=before: len(doubled) >= before + 6, every=0.001)
        proxy.refuse()
        restore()
        proxy.heal()
    assert await results(agents) == [870] * 4


async def test_effects_for_a_dead_shard_wait_and_hold_up_neither_other_effects_nor_slots(
    cluster, namespace, app, connect, serve, collector, sender
):
    relay = await connect(url=cluster.url)
    await serve(relay=relay, concurrency=2)
    doomed = await relay.spawn(collector, 15, name=name_in(1, 2))
    spared = await relay.spawn(collector, 3, name=name_in(0, 2))
    await parked([doomed, spared])

    outage = cluster.migrating(cluster.slot_of(prefix_of(namespace, 1, 2)))
    await asyncio.to_thread(outage.__enter__)
    try:
        for number in range(5):
            await relay.spawn(sender, doomed.name, name=name_in(0, 2, f"stuck{number}"))
        await relay.spawn(sender, spared.name, name=name_in(0, 2, "free"))
        assert await spared.result() == [0, 1, 2]
    finally:
        await asyncio.to_thread(outage.__exit__, None, None, None)
    assert sorted(await doomed.result()) == [0] * 5 + [1] * 5 + [2] * 5


async def test_entries_of_a_replaced_primary_hide_none_of_its_successors(
    server, namespace, relay, serve, collector, sender
):
    target = await relay.spawn(collector, 6, name=name_in(1, 2))
    await serve()
    await (await relay.spawn(sender, target.name, name=name_in(0, 2))).wait_for_exit(30)
    # The old primary took writes for longer, and the last of its entries was delivered.
    ahead = int(server.ask("TIME")[0]) * 1000 + 50_000
    server.ask("HSET", prefix_of(namespace, 1, 2) + "delivered", "0", f"{ahead}-0")

    await relay.spawn(sender, target.name, name=name_in(0, 2, "second"))

    assert await target.result(30) == [0, 1, 2] * 2


@pytest.mark.parametrize("shards", [1])
async def test_a_claim_from_a_replaced_primary_ends_no_other_call_with_that_entry(app, server, namespace, relay, serve):
    began, go = asyncio.Event(), asyncio.Event()

    @app.action("echo")
    async def echo(ctx, text: str) -> str:
        began.set()
        await go.wait()
        return text

    await serve(concurrency=1)
    lost, kept = await relay.invoke(echo, "lost"), await relay.invoke(echo, "kept")
    await began.wait()
    mailbox, records = (prefix_of(namespace, 0, 1) + name for name in ("mailbox:echo", "call:"))
    with server.client() as redis, redis.pipeline() as successor:
        (entry, _), (_, fields) = redis.xrange(mailbox)
        successor.delete(mailbox, records + lost.id).xadd(mailbox, fields, entry).xgroup_create(mailbox, "workers", 0)
        successor.set(records + kept.id, json.dumps({"action": "echo", "entry": entry})).execute()
    go.set()

    assert await kept.result(30) == "kept"


@pytest.mark.parametrize("shards", [1])
async def test_work_is_put_back_again_if_the_server_goes_back_while_its_worker_leaves(
    app, server, namespace, relay, serve, monkeypatch
):
    began, go = asyncio.Event(), asyncio.Event()

    @app.action("held")
    async def held(ctx) -> str:
        began.set()
        await go.wait()
        return "done"

    worker = await serve(drain=0)
    call = await relay.invoke(held)
    await began.wait()
    failovers, run = [snapshot(server, prefix_of(namespace, 0, 1))], Link.run

    async def run_after_failover(link, calls, timeout):
        if failovers and any(name == "workers/retire" for name, *_ in calls):
            failovers.pop()()
        return await run(link, calls, timeout)

    monkeypatch.setattr(Link, "run", run_after_failover)
    await worker.__aexit__()
    go.set()
    await serve()

    assert not failovers
    assert await call.result(30) == "done"
