"""Workers that are slow, killed, paused or stopped: real processes on a real Redis."""

import asyncio
from collections import Counter

import pytest

from relay_actors import ActionNotFound, Conflict, NotFound
from tests.behaviour.support import history, phases
from tests.faults import delivery_app as served
from tests.support.effects import until
from tests.support.processes import Workers

LEASE = 1
DOOMED = {"DOOMED": "1"}
MODULE = served.__name__


@pytest.fixture
def workers(relay, url, namespace, tmp_path):
    with Workers(f"{MODULE}:app", url, namespace, tmp_path) as workers:
        yield workers


@pytest.fixture
def effects(workers):
    return workers.effects


async def results(handles):
    return await asyncio.gather(*(each.result(timeout=90) for each in handles))


async def test_a_handler_that_runs_for_five_leases_starts_once(relay, workers, effects):
    await workers.start_together(2, lease=LEASE)
    invocation = await relay.invoke(served.gated, "long")
    (began,) = await effects.wait_for("began")

    await asyncio.sleep(5 * LEASE)
    effects.open("long")

    assert await invocation.result() == began.pid
    assert effects.of("began") == [began]


async def test_a_killed_workers_call_is_finished_by_a_new_one_with_nothing_else_sent(relay, workers, effects):
    first = await workers.start(lease=LEASE, env=DOOMED)
    waiter = asyncio.create_task(relay.call(served.stuck, 7))
    await effects.wait_for("began")

    first.kill()
    second = await workers.start(lease=LEASE)

    assert await waiter == 7
    assert [each.pid for each in effects.of("began")] == [first.pid, second.pid]
    assert await phases(relay) == ["invoked", "completed"]
    await second.logged(f"{first.id} stopped renewing its lease")


async def test_eight_workers_that_start_together_run_each_of_a_dead_ones_calls_once(relay, workers, effects):
    dead = await workers.start(lease=LEASE, concurrency=500, env=DOOMED)
    invocations = await asyncio.gather(*(relay.invoke(served.stuck, number) for number in range(500)))
    await effects.wait_for("began", 500)

    dead.kill()
    await workers.start_together(8, lease=2 * LEASE)

    assert await results(invocations) == list(range(500))
    assert effects.counts("began") == dict.fromkeys(range(500), 2)
    assert Counter(await phases(relay)) == {"invoked": 500, "completed": 500}


async def test_a_handler_that_blocks_the_loop_keeps_its_lease_and_is_named(relay, workers, effects):
    pair = await workers.start_together(2, lease=LEASE)

    await relay.call(served.blocking, 3 * LEASE)

    (began,) = effects.of("began")
    (blocked,) = (worker for worker in pair if worker.pid == began.pid)
    await blocked.logged(r"the action 'blocking' is blocking the event loop")
    assert await phases(relay) == ["invoked", "completed"]


async def test_a_paused_worker_records_nothing_when_it_goes_on_and_then_serves_again(relay, workers, effects):
    paused = await workers.start(lease=LEASE)
    finishing, endless = await relay.invoke(served.gated, "finishing"), await relay.invoke(served.gated, "endless")
    await effects.wait_for("began", 2)
    paused.pause()
    successor = await workers.start(lease=LEASE)
    await effects.wait_for("began", 4)

    # Only the old owner can see the gate open, so its outcome is the first to reach Redis.
    successor.pause()
    effects.open("finishing")
    paused.resume()
    await paused.logged("lost its lease while running the action 'gated'")
    await until(lambda: ("cancelled", "endless", paused.pid) in effects.of("cancelled"))

    successor.kill()
    effects.open("endless")
    assert await results([finishing, endless]) == [paused.pid] * 2
    assert effects.counts("began") == {"finishing": 3, "endless": 3}
    assert Counter(await phases(relay)) == {"invoked": 2, "completed": 2}


async def test_a_worker_that_loses_its_lease_while_draining_cancels_its_handlers_and_ends(relay, workers, effects):
    leaving = await workers.start(lease=LEASE, drain=600)
    await relay.invoke(served.gated, "endless")
    await effects.wait_for("began")
    draining = asyncio.create_task(leaving.drain())
    await leaving.logged("draining")

    leaving.pause()
    await workers.start(lease=LEASE)
    await effects.wait_for("began", 2)
    leaving.resume()

    assert await draining == 0
    assert [each.pid for each in effects.of("cancelled")] == [leaving.pid]


async def test_sigterm_finishes_the_short_call_and_hands_back_the_others_without_a_failure(relay, workers, effects):
    # Leases far longer than the test: nothing here can be a takeover.
    leaving = await workers.start(concurrency=2, drain=4, lease=600)
    successor = workers.launch(lease=600, held=True)
    short, long = await relay.invoke(served.gated, "short"), await relay.invoke(served.gated, "long")
    await effects.wait_for("began", 2)
    unstarted = await relay.invoke(served.gated, "unstarted")
    await successor.logged("held")

    draining = asyncio.create_task(leaving.drain())
    await leaving.logged("draining")
    effects.open("short")
    assert await short.result() == leaving.pid
    await successor.release()
    assert await draining == 0

    began = await effects.wait_for("began", 4)
    assert [(each.value, each.pid) for each in began[2:]] == [("unstarted", successor.pid), ("long", successor.pid)]
    assert effects.values("cancelled") == ["long"]
    effects.open("long")
    effects.open("unstarted")
    await results([long, unstarted])
    assert Counter(await phases(relay)) == {"invoked": 3, "completed": 3}


async def test_a_call_whose_action_was_unregistered_still_ends_when_its_worker_is_killed(relay, workers, effects):
    first = await workers.start(lease=LEASE)
    invocation = await relay.invoke(served.farewell)
    await effects.wait_for("began")

    first.kill()
    await workers.start(f"{MODULE}:ordered", lease=LEASE)

    with pytest.raises(ActionNotFound):
        await invocation.result(timeout=60)


async def test_200_calls_and_200_agents_survive_the_killing_of_the_only_worker(relay, workers, effects):
    only = await workers.start(lease=LEASE, concurrency=400, env=DOOMED)
    calls = await asyncio.gather(*(relay.invoke(served.job, number) for number in range(200)))
    agents = await asyncio.gather(*(relay.spawn(served.stepper, number) for number in range(200, 400)))
    await effects.wait_for("began", 400)
    await results([calls[0], agents[0]])

    only.kill()
    await workers.start(lease=LEASE)

    assert await results([*calls, *agents]) == list(range(400))
    assert effects.counts("prepared") == dict.fromkeys(range(200, 400), 1)
    runs = effects.counts("began")
    assert (runs[0], runs[200], runs[1], runs[201], max(runs.values())) == (1, 1, 2, 2, 2)
    ends = await history(relay, served.job.completed() | "action.failed" | "agent.result" | "agent.exited")
    assert Counter(each.type for each in ends) == {"action.completed": 200, "agent.result": 200, "agent.exited": 200}


async def test_a_dead_worker_leaves_no_consumer_behind(relay, workers, effects, server, namespace):
    dead = await workers.start(lease=LEASE, env=DOOMED)
    handles = [await relay.invoke(served.stuck, 1), await relay.spawn(served.stepper, 1)]
    await effects.wait_for("began", 2)
    dead.kill()
    await workers.start(lease=LEASE)
    await results(handles)

    with server.client() as client:

        def traces():
            queues = [*client.keys(f"{namespace}:*:mailbox:*"), *client.keys(f"{namespace}:*:ready:*")]
            hashes = [*client.keys(f"{namespace}:*:hosts"), *client.keys(f"{namespace}:*:idle")]
            return str([*(client.xinfo_consumers(key, "workers") for key in queues), *map(client.hgetall, hashes)])

        await until(lambda: dead.id not in traces())
        assert workers.started[1].id in traces()


# Waiting


async def test_waits_before_during_and_after_a_thousand_instant_calls_all_return(relay, connect, workers):
    other = await connect()
    invocations = await asyncio.gather(*(relay.invoke(served.echo, number) for number in range(500)))
    before = asyncio.create_task(results(invocations))
    await workers.start()

    async def during(number):
        invocations.append(invocation := await relay.invoke(served.echo, number))
        await asyncio.sleep(number % 20 / 1000)
        return await other.invocation(invocation.id).result(timeout=60)

    assert await asyncio.gather(*map(during, range(500, 1000))) == list(range(500, 1000))
    assert await before == list(range(500))
    assert sorted(await results(other.invocation(each.id) for each in invocations)) == list(range(1000))
    with pytest.raises(NotFound):
        await relay.invocation("0123456789abcdef01234567").result()


async def test_one_key_during_and_after_its_run_attaches_or_conflicts(relay, workers, effects):
    await workers.start()
    first = await relay.invoke(served.gated, "gate", idempotency_key="key")
    await effects.wait_for("began")

    for _ in ("during", "after"):
        again = await relay.invoke(served.gated, "gate", idempotency_key="key")
        assert (again.id, again.created) == (first.id, False)
        with pytest.raises(Conflict):
            await relay.invoke(served.gated, "other", idempotency_key="key")
        effects.open("gate")
        assert await again.result() == await first.result()
    assert first.created
    assert effects.values("began") == ["gate"]


def connections(server, namespace):
    with server.client() as client:
        return {each["id"] for each in client.client_list() if namespace in each["name"]}


async def test_after_twelve_idle_seconds_a_call_works_on_the_same_connections(
    relay, workers, server, namespace, logged
):
    worker = await workers.start()
    await relay.call(served.echo, 1)
    before = connections(server, namespace)

    await asyncio.sleep(12)

    assert await relay.call(served.echo, 2, timeout=30) == 2
    assert connections(server, namespace) >= before != set()
    assert logged() == []
    assert "ERROR" not in worker.log
    assert "lost" not in worker.log


async def test_5000_waiters_share_a_few_connections_and_cancelling_some_confuses_none(
    relay, workers, server, namespace
):
    waiters = [asyncio.create_task(relay.call(served.echo, number)) for number in range(5000)]

    async def cancel_over_time(victims):
        for index, waiter in enumerate(victims):
            waiter.cancel()
            if index % 25 == 0:
                await asyncio.sleep(0.002)

    await cancel_over_time(waiters[::5])
    await relay.invoke(served.echo, 0)
    assert 0 < len(connections(server, namespace)) <= 3
    await workers.start()
    await cancel_over_time(waiters[1::5])

    await asyncio.wait(waiters, timeout=90)
    answers = {number: waiter.result() for number, waiter in enumerate(waiters) if not waiter.cancelled()}
    assert len(answers) >= 3000
    assert list(answers) == list(answers.values())
    assert await asyncio.gather(*(relay.call(served.echo, -number) for number in range(200))) == list(
        range(0, -200, -1)
    )


# Listeners


async def test_ten_events_from_before_the_first_listener_all_come_in_order(connect, url, namespace, tmp_path):
    relay = await connect(shards=1)
    for number in range(10):
        await relay.invoke(served.PING, number)

    with Workers(f"{MODULE}:ordered", url, namespace, tmp_path) as workers:
        await workers.start()
        assert [each.value for each in await workers.effects.wait_for("heard", 10)] == list(range(10))


async def test_a_listener_that_is_killed_in_an_event_misses_nothing_and_doubles_nothing(relay, workers, effects):
    await relay.spawn(served.stepper, -1, name="sales")
    await asyncio.gather(*(relay.invoke(served.PING, number) for number in range(30)))
    first = await workers.start(f"{MODULE}:routing", lease=LEASE, env=DOOMED)
    in_hand = (await effects.wait_for("routed", 10))[-1].value

    first.kill()
    await workers.start(f"{MODULE}:routing", lease=LEASE)
    await until(lambda: len(effects.counts("routed")) == 30)

    assert effects.counts("routed") == dict.fromkeys(range(30), 1) | {in_hand: 2}
    assert sorted(each.input for each in await history(relay, served.NOTIFY.invoked())) == list(range(30))
    assert sorted(each.input for each in await history(relay, served.stepper.spawned())) == list(range(-1, 30))
    assert sorted(each.data for each in await history(relay, "message.created")) == list(range(30))


async def test_an_event_that_kills_every_worker_is_given_up_and_its_neighbours_are_not(relay, workers, effects):
    await relay.invoke(served.PING, 0)
    await asyncio.sleep(0.005)  # The poison is the oldest in every shard's order, so its neighbours wait behind it.
    await asyncio.gather(*(relay.invoke(served.PING, number) for number in range(1, 20)))

    for _ in range(5):
        await workers.launch(f"{MODULE}:poisoned", lease=LEASE / 2).exited()
    await workers.start(f"{MODULE}:poisoned", lease=LEASE)
    await until(lambda: len(effects.counts("heard")) == 20)

    assert effects.counts("heard") == dict.fromkeys(range(20), 1) | {0: 5}
    assert [(each.name, each.code) for each in await relay.dead_letters()] == [("poisoned", "crashed")]
