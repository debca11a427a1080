"""A primary and a replica under three real Sentinels, all with passwords."""

import asyncio

import pytest

from relay_actors import Action, Relay, Settings, Unavailable
from tests.faults.support import PATIENCE, eventually, with_settings
from tests.support.proxy import Proxy
from tests.support.sentinel import SERVICE, SentinelGroup


@pytest.fixture
def group(tmp_path):
    with SentinelGroup(tmp_path, password="data-secret", sentinel_password="sentinel-secret") as group:
        yield group


@pytest.fixture
def url(group):
    return group.url


def wait_for_the_replica(group):
    with group.primary.client(single_connection_client=True) as client:
        client.set("mark", 1)
        assert client.wait(1, PATIENCE * 1000) == 1


@with_settings(unavailable_after=PATIENCE)
async def test_work_goes_on_when_the_primary_and_a_sentinel_are_killed(group, relay, workload, logged):
    await workload.round()
    await workload.check()
    agent = await relay.spawn(workload.parent, 21)
    waiting = asyncio.ensure_future(agent.result())
    (question,) = await eventually(relay.questions)
    wait_for_the_replica(group)

    group.sentinels[0].kill()
    await asyncio.to_thread(group.kill_primary)

    await relay.answer(question, 7)
    await agent.send(None)
    assert await waiting == [42, 7]
    await workload.round()
    assert logged("Lost redis+sentinel://")
    assert not logged("secret")


async def test_after_a_planned_failover_nothing_is_written_to_the_old_primary(group, relay):
    await relay.cursor()
    wait_for_the_replica(group)
    primary = await asyncio.to_thread(group.fail_over)

    invocation = await relay.invoke(Action("anything"), 1)
    assert primary.ask("KEYS", f"*:call:{invocation.id}")


async def test_a_silent_sentinel_is_passed_over_and_a_wrong_service_is_named(tmp_path):
    with SentinelGroup(tmp_path, sentinels=1) as group, Proxy(group.sentinels[0].port) as silent:
        silent.swallow()
        addresses = [f"127.0.0.1:{port}" for port in (silent.port, group.sentinels[0].port)]
        for hosts in (addresses, addresses[::-1]):
            async with Relay(f"redis+sentinel://{','.join(hosts)}/{SERVICE}/3") as relay:
                await relay.invoke(Action("anything"), 1)
        assert list(group.primary.info("keyspace")) == ["db3"]

        with pytest.raises(Unavailable, match="no sentinel knows a service named 'other'"):
            await Relay(f"redis+sentinel://{addresses[1]}/other", settings=Settings(connect_timeout=0.2)).__aenter__()


async def test_a_replica_that_a_sentinel_names_is_not_used(tmp_path):
    with SentinelGroup(tmp_path, sentinels=1, down_after=60) as group:
        first, second = group.servers
        async with Relay(group.url):
            first.ask("REPLICAOF", "127.0.0.1", second.port)
        with pytest.raises(Unavailable, match=f"{first.port}, a replica"):
            await Relay(group.url, settings=Settings(connect_timeout=0.2)).__aenter__()
