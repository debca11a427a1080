"""The names of steps' limits may come from data, so those that nobody uses must not pile up."""

import asyncio
import gc
import json
import re
import time

import pytest

from relay_actors import App, Limit, NotFound
from relay_actors.runtime.capacity import limiters
from tests.delivery.support import completed, one_and_four_shards, prefix_of, stored
from tests.faults.support import eventually
from tests.support.effects import until

DAY_MS = 86_400_000


@pytest.fixture(autouse=True)
def quick_upkeep(monkeypatch):
    monkeypatch.setattr(limiters, "_RENEW", 0.03)
    monkeypatch.setattr(limiters, "_SWEEP", 0.03)


@pytest.fixture
def age(server, namespace, shards):
    """Moves each limit's last use back by so many days."""

    def age(days):
        key = prefix_of(namespace, 0, shards) + "limits"
        with server.client() as redis:
            for name, text in redis.hgetall(key).items():
                redis.hset(key, name, re.sub(r'(?<="used_at":)\d+', lambda at: str(int(at[0]) - days * DAY_MS), text))

    return age


@pytest.fixture
def fetch(app):
    @app.agent("fetch")
    async def fetch(ctx, limits: list[Limit]) -> None:
        await asyncio.gather(*(ctx.options(limit=limit).step(limit.name, fetch.gate.wait) for limit in limits))

    fetch.__dict__.update(gate=asyncio.Event())
    fetch.gate.set()
    return fetch


async def listed(relay, *names):
    await eventually(relay.limits, lambda rows: {row.name for row in rows} == set(names))


@one_and_four_shards
async def test_unused_names_leave_redis_and_the_worker(fetch, age, server, namespace, relay, serve):
    def is_in_memory():
        gc.collect()
        return any(isinstance(each, Limit) and each.name.startswith("host-") for each in gc.get_objects())

    await serve(linger=0)
    hosts = [{"name": f"host-{number}", "concurrency": 1, "rate": "9/0.05s", "per_tenant": True} for number in range(3)]
    await completed(relay.spawn(fetch, hosts, tenant="acme"))
    await listed(relay, "host-0", "host-1", "host-2")
    await until(lambda: not is_in_memory(), "the worker to forget them", every=0.1)
    await until(lambda: not server.ask("PUBSUB", "CHANNELS", f"{namespace}:*host-*"))

    for key in stored(server, namespace, "counted:host-0"):  # What a worker that is killed in a step leaves
        server.ask("ZADD", key, "+inf", "permits\tacme")
        server.ask("HSET", key.replace("counted:", "permits:") + "\tacme", "killed", 1)
    await until(lambda: not stored(server, namespace, "starts:*"))
    age(9)
    await listed(relay)
    assert not stored(server, namespace, "*host-*")
    with pytest.raises(NotFound):
        await relay.set_limit("host-0", concurrency=2)

    await completed(relay.spawn(fetch, hosts[:1]))
    await relay.set_limit("host-0", concurrency=2)


async def test_a_name_stays_while_it_is_set_announced_held_or_counted(fetch, age, server, namespace, app, relay, serve):
    earlier = App()
    earlier.include(app)
    earlier.action("idle", concurrency=1)(lambda ctx: None)
    worker = await serve(earlier)
    limits = [Limit(name, concurrency=1) for name in ("unused", "set", "set-for-one")]
    await completed(relay.spawn(fetch, [*limits, Limit("monthly", rate="5/30days")]))
    await relay.set_limit("set", concurrency=0)
    await relay.set_limit("set-for-one", tenant="acme", concurrency=7)
    await worker.__aexit__()
    age(9)

    fetch.gate.clear()
    await serve()
    holder = await relay.spawn(fetch, [Limit("held", concurrency=1)])
    kept = {"action:idle", "set", "set-for-one", "monthly", "held"}
    await listed(relay, *kept)
    assert {row.name: row.concurrency for row in await relay.limits() if row.is_set} == {"set": 0, "set-for-one": 7}

    age(5)
    key, yesterday = prefix_of(namespace, 0, 1) + "limits", time.time() * 1000 - DAY_MS
    await until(lambda: json.loads(server.ask("HGET", key, "held"))["used_at"] > yesterday, "its renewal")
    age(5)
    await listed(relay, *kept)
    fetch.gate.set()
    await holder.wait_for_exit()
