"""A killed worker's jobs are taken over at once. One that may be alive keeps them for its whole lease."""

import asyncio
import time

import pytest

from relay_actors import ActionFailed, TryAgain
from tests.delivery import takeover_app
from tests.delivery.support import results
from tests.delivery.takeover_app import hog, hold, holder, kill
from tests.faults.support import dead_letters, key_of
from tests.support.effects import until
from tests.support.processes import Workers
from tests.support.proxy import Proxy

APP = f"{takeover_app.__name__}:app"
# Longer than any test may take, so a takeover cannot be the lease's doing.
ENDLESS = 600
# Longer than peers take to act on a connection that has gone.
NOTICE = 2.5


@pytest.fixture
def workers(url, namespace, tmp_path):
    with Workers(APP, url, namespace, tmp_path) as workers:
        yield workers


@pytest.mark.parametrize("shards", [4])
async def test_a_killed_workers_jobs_start_elsewhere_long_before_its_lease_ends(relay, workers):
    doomed = await workers.start(lease=ENDLESS)
    jobs = [await relay.invoke(hold, "call"), await relay.spawn(holder, "agent")]
    await workers.effects.wait_for("began", 2)
    peer = await workers.start(lease=ENDLESS)
    doomed.kill()
    await workers.effects.wait_for("began", 4)
    workers.effects.open("end")
    assert await results(jobs) == [peer.pid] * 2


async def test_a_handler_that_holds_the_gil_for_five_seconds_runs_once(relay, workers):
    await workers.start_together(2)
    pid = await relay.call(hog, 5)
    assert [effect.pid for effect in workers.effects.of("began")] == [pid]


async def test_a_worker_whose_connections_are_reset_keeps_its_work(proxy, namespace, tmp_path, relay, workers):
    with Workers(APP, proxy.url, namespace, tmp_path) as behind_proxy:
        owner = await behind_proxy.start(lease=ENDLESS)
        call = await relay.invoke(hold, "call")
        await behind_proxy.effects.wait_for("began")
        await workers.start(lease=ENDLESS)
        proxy.refuse()
        await asyncio.sleep(0.3)
        proxy.heal()
        await asyncio.sleep(NOTICE)
        for each in (behind_proxy, workers):
            each.effects.open("end")
        assert await call.result() == owner.pid


def lease_end(server, namespace, worker):
    return float(server.ask("ZSCORE", key_of(namespace, "workers"), worker.id)) / 1000


async def test_a_paused_worker_keeps_its_whole_lease(server, namespace, relay, workers):
    paused = await workers.start(lease=4)
    call = await relay.invoke(hold, "call")
    await workers.effects.wait_for("began")
    peer = await workers.start(lease=1)
    paused.pause()
    end = lease_end(server, namespace, paused)
    workers.effects.open("end")
    assert await call.result() == peer.pid
    assert time.time() >= end


async def test_after_a_restart_of_redis_only_the_lease_counts(start_server, namespace, tmp_path, connect):
    server = start_server("--appendonly", "yes", "--appendfsync", "always")
    relay = await connect(url=server.url)
    with Proxy(server.port) as proxy, Workers(APP, proxy.url, namespace, tmp_path) as late:
        owner = await late.start(lease=ENDLESS)
        call = await relay.invoke(hold, "call")
        await late.effects.wait_for("began")
        with Workers(APP, server.url, namespace, tmp_path) as prompt:
            await prompt.start(lease=ENDLESS)
            prompt.effects.open("end")
            server.kill()
            proxy.refuse()
            server.start()
            await relay.call(hold, "shows that the peer is back")
            await asyncio.sleep(NOTICE)
            proxy.heal()
            late.effects.open("end")
            assert await call.result() == owner.pid


@pytest.mark.parametrize("work", ["step", "action"])
async def test_a_worker_that_is_cut_off_starts_no_attempt_after_its_lease(work, proxy, app, relay, connect, serve):
    attempts = []

    async def attempt(ctx) -> str:
        attempts.append(ctx.deps)
        if ctx.deps == "cut off":
            raise TryAgain(0.02)
        return ctx.deps

    @app.agent("stubborn")
    async def stubborn(ctx) -> str:
        return await ctx.step("attempt", lambda: attempt(ctx))

    action = app.register_action("attempt", attempt)
    await serve(relay=await connect(url=proxy.url), lease=0.5, deps="cut off")
    job = await (relay.spawn(stubborn) if work == "step" else relay.invoke(action))
    await until(lambda: attempts)
    proxy.hold()
    try:
        await serve(lease=0.5, deps="peer")
        assert await job.result() == "peer"
        await asyncio.sleep(0.2)
        assert attempts[attempts.index("peer") :] == ["peer"]
    finally:
        proxy.heal()


@pytest.mark.parametrize("work", [hold, holder], ids=["call", "agent"])
async def test_work_that_is_taken_over_goes_ahead_of_the_backlog(work, relay, workers):
    start = relay.invoke if work is hold else relay.spawn
    doomed = await workers.start(lease=ENDLESS, concurrency=1)
    jobs = [await start(work, "taken over")]
    await workers.effects.wait_for("began")
    peer = await workers.start(lease=ENDLESS, concurrency=1)
    jobs += [await start(work, name) for name in ("running", "second", "third")]
    await workers.effects.wait_for("began", 2)
    doomed.kill()
    await peer.logged("put back 1 of its jobs")
    workers.effects.open("end")
    await results(jobs)
    assert workers.effects.values("began") == ["taken over", "running", "taken over", "second", "third"]


@pytest.mark.parametrize("after", [0, 0.5], ids=["at once", "later than a lease"])
async def test_only_the_killer_is_given_up_and_not_its_long_neighbour(after, relay, workers):
    innocent, killer = await relay.invoke(hold, "innocent"), await relay.invoke(kill, after)

    async def supervise():
        while True:
            await workers.launch(lease=0.3).exited()

    supervisor = asyncio.create_task(supervise())
    try:
        with pytest.raises(ActionFailed) as raised:
            await killer.result()
        workers.effects.open("end")
        assert await innocent.result() == workers.started[-1].pid
    finally:
        supervisor.cancel()
    assert raised.value.code == "crashed"
    assert [letter.name for letter in await dead_letters(relay, 1)] == ["kill"]
