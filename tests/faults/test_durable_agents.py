import asyncio

import pytest

from relay_actors import Relay
from tests.agents.support import idle, log_of, logged
from tests.faults.durable_agents_app import fan, nested, reader, sleeper, spawner, tidy
from tests.support.processes import Workers


@pytest.fixture
def backend(server, namespace):
    return {"url": server.url, "namespace": namespace, "shards": 4}


@pytest.fixture
def workers(server, relay, tmp_path):
    """Fresh, because a replay must not depend on the hash seed of the process that recorded."""
    with Workers("tests.faults.durable_agents_app:app", server.url, relay.namespace, tmp_path, fresh=True) as workers:
        yield workers


async def test_with_one_slot_and_one_permit_a_parent_waits_on_a_child_that_waits_on_a_grandchild(relay, workers):
    await workers.start(concurrency=1)
    assert await (await relay.spawn(nested, 2)).result() == 2


async def test_gathered_branches_replay_after_a_kill_with_the_same_children_values_and_error(relay, workers):
    first = await workers.start(lease=1)
    agent = await relay.spawn(fan)
    await workers.effects.wait_for("holding")
    first.kill()
    workers.effects.open("finish")
    await workers.start(lease=1)

    result = await agent.result()
    seen = workers.effects.of("seen")
    assert len({effect.pid for effect in seen}) == 2
    assert [effect.value for effect in seen] == [result] * len(seen)
    assert "ValueError: drew 0." in dict(result)["failing"]
    assert workers.effects.counts("drew") == {"one": 1, "failing": 1, "other": 1}
    assert len(await relay.agents(parent=agent.name)) == 3
    assert [event.reason for event in await log_of(agent, "agent.resumed")][-1] == "crash"


async def test_a_release_before_during_or_after_a_spawn_gives_parent_and_child_one_exit_each(relay, workers):
    async def release(moment):
        parent = await relay.spawn(spawner)
        await idle(parent)
        if moment != "before":
            await parent.send("spawn")
        if moment == "after":
            await idle(parent)
        elif moment == "begun":
            await logged(parent, "operation.started")
        elif moment != "before":
            await asyncio.sleep(moment)
        await parent.release()
        assert len(await log_of(parent, "agent.exited")) == 1
        return parent.name if await log_of(parent, "operation.started") else None

    await workers.start()
    moments = ["before", "after", *["begun"] * 10, *(index / 2000 for index in range(20))]
    spawned = [await release(moment) for moment in moments]
    assert spawned[0] is None
    assert all(spawned[1:12])

    for name in filter(None, spawned):
        await relay.once(sleeper.exited().where(lambda event, name=name: event.parent == name), after="oldest")
        child = await relay.attach(f"{name}/child")
        assert [event.cause for event in await log_of(child, "agent.exited")] == ["released"]
    assert len(await relay.agents(kind=sleeper)) == len(list(filter(None, spawned)))


async def test_a_message_that_was_taken_is_not_delivered_again_after_everything_restarts(backend, workers):
    worker = await workers.start(lease=1)
    async with Relay(**backend) as relay:
        await (await relay.spawn(reader, name="reader")).request("first")
    worker.kill()

    await workers.start(lease=1)
    async with Relay(**backend) as relay:
        await (await relay.attach("reader")).request("second")
    assert workers.effects.values("delivered") == ["first", "second"]


async def test_an_owner_that_comes_back_from_a_pause_records_nothing_and_its_finally_does_nothing(relay, workers):
    paused = await workers.start(lease=1)
    agent = await relay.spawn(tidy)
    await workers.effects.wait_for("holding")
    paused.pause()
    successor = await workers.start(lease=1)
    workers.effects.open("finish")
    assert (await agent.wait_for_exit()).cause == "completed"

    paused.resume()
    await paused.logged("lost its lease")
    assert await paused.drain() == 0
    assert [effect.pid for effect in workers.effects.of("cleaned")] == [successor.pid]
    assert [event.name for event in await log_of(agent, "step.completed")] == ["hold", "clean up"]
