"""A real Cluster of three primaries, each with a replica."""

import asyncio
from collections import Counter

import pytest

from relay_actors import Relay, Unavailable, messages
from tests.faults.support import PATIENCE, with_settings
from tests.support.cluster import Cluster
from tests.support.effects import until

PASSWORD = "cluster-secret"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), replicas=1, password=PASSWORD) as cluster:
        yield cluster


@pytest.fixture
def backend(cluster, namespace, settings):
    return {"url": cluster.url, "namespace": namespace, "settings": settings}


@pytest.fixture
def busy_slot(cluster, namespace, workload):
    """Gives the slot of the workload's actor, which every round uses."""
    return lambda: next(
        cluster.slot_of(key) for node in cluster.primaries for key in node.ask("KEYS", f"{namespace}:*:agent:total/all")
    )


async def test_every_kind_of_work_runs_with_four_shards_on_each_primary(cluster, namespace, workload, logged):
    await asyncio.gather(*(workload.round() for _ in range(20)))
    await workload.check()

    assert [len(node.ask("KEYS", f"{namespace}:*:workers")) for node in cluster.primaries] == [4, 4, 4]
    assert not logged()


async def test_braces_in_names_do_not_move_keys_out_of_their_slot(app, relay, serve):
    @app.action("{a}")
    async def echo(ctx, text: str) -> str:
        return text

    @app.agent("}{b}")
    async def relayer(ctx) -> str:
        return await ctx.call(echo, (await ctx.receive()).data)

    await serve()
    agent = await relay.spawn(relayer, name="{c}{}", channels=["{d}"])
    await relay.send("#{d}", "hello", idempotency_key="{e}")
    assert await agent.result(PATIENCE) == "hello"


async def test_work_goes_on_through_the_migration_of_a_slot(cluster, relay, workload, busy_slot, logged):
    async def fault():
        migration = cluster.migrating(busy_slot())
        await asyncio.to_thread(migration.__enter__)
        try:
            await until(lambda: not relay.healthy, "the half-moved slot to be refused")
        finally:
            await asyncio.to_thread(migration.__exit__, None, None, None)

    await workload.through(fault)
    # A script gets ASK if none of its keys is left on the old node, and TRYAGAIN if some are: that is up to chance.
    refusals = {name for node in cluster.primaries for name in node.info("errorstats")}
    assert refusals & {"errorstat_TRYAGAIN", "errorstat_ASK"}
    assert not logged("starts afresh")


async def test_work_goes_on_through_a_planned_failover(cluster, workload, busy_slot):
    await workload.through(lambda: asyncio.to_thread(cluster.fail_over, cluster.primary_of(busy_slot())))


@with_settings(wait_for_replicas=1, unavailable_after=PATIENCE)
async def test_with_wait_for_replicas_nothing_is_lost_when_a_primary_is_killed(cluster, workload, busy_slot):
    def fault():
        primary = cluster.primary_of(busy_slot())
        cluster.set_node_timeout(2)
        cluster.kill_primary(primary)
        cluster.set_node_timeout(15)
        cluster.revive(primary)

    await workload.through(lambda: asyncio.to_thread(fault))


async def test_the_node_in_the_url_need_not_stay(cluster, namespace, connect, app, serve):
    @app.action("echo")
    async def echo(ctx, number: int) -> int:
        return number

    seed = cluster.replica_of(cluster.primaries[0])
    relay = await connect(url=seed.url)
    await serve(relay=relay)
    seed.kill()
    try:
        for node in cluster.live_nodes:
            node.ask("CLIENT", "KILL", "TYPE", "normal")
        assert await asyncio.gather(*(relay.call(echo, number) for number in range(50))) == list(range(50))
    finally:
        await asyncio.to_thread(cluster.revive, seed)


@pytest.mark.parametrize("index", range(3))
async def test_an_evicting_policy_on_any_primary_is_warned_of(index, cluster, connect, logged):
    node = cluster.primaries[index]
    node.ask("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
    try:
        await connect()
    finally:
        node.ask("CONFIG", "SET", "maxmemory-policy", "noeviction")
    assert len(logged("maxmemory-policy allkeys-lru")) == 1


async def test_a_user_who_may_not_read_the_slots_is_told_so(cluster):
    node = cluster.primaries[0]
    node.ask("ACL", "SETUSER", "blind", "on", ">pw", "~*", "&*", "+@all", "-cluster")
    with pytest.raises(Unavailable, match=r"refused the connection.*cluster\|slots"):
        await Relay(f"redis://blind:pw@127.0.0.1:{node.port}").__aenter__()


async def test_a_dead_shard_holds_back_no_events_of_the_others(cluster, namespace, app, relay, serve):
    durable, local = [], []

    @app.listener("message.created", group="all")
    async def note(ctx, event) -> None:
        durable.append(event.data)
        if event.data == "last before":  # So its acknowledgement finds the shard gone.
            await asyncio.to_thread(outage.__enter__)

    await serve()
    await relay.add_listener("message.created", lambda event: local.append(event.data))
    await relay.send("#doomed", "first")
    (feed,) = (
        key for node in cluster.primaries for key in node.ask("KEYS", f"{namespace}:*:feed") if node.ask("XLEN", key)
    )
    outage, cursor = cluster.migrating(cluster.slot_of(feed)), await relay.cursor()
    await relay.send("#doomed", "last before")
    try:
        await until(lambda: not relay.healthy, "the half-moved slot to be refused")
        for number in range(3):
            await relay.send("#spared", number)
            await until(lambda number=number: number in durable and number in local, timeout=PATIENCE)
        late = messages(int).where(lambda event: event.data == 3)
        waiting = asyncio.create_task(relay.once(late, PATIENCE, after=cursor))
        await relay.send("#spared", 3)
        await waiting
    finally:
        await asyncio.to_thread(outage.__exit__, None, None, None)

    await relay.send("#doomed", "after")
    await until(lambda: "after" in durable and "after" in local)
    assert durable == ["first", "last before", 0, 1, 2, 3, "after"]
    assert Counter(local) == Counter(durable)
