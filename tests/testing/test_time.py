"""Skipping time, and waiting for quiet."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

import pytest
import uvloop

from relay_actors import ActionFailed, App, NotFound, Relay, Settings, TryAgain, Worker
from relay_actors.testing import Testbed

HOUR, DAY = 3600, 86400


@pytest.fixture
def sleeper(app):
    @app.agent("sleeper")
    async def sleeper(ctx, hours: list[int]) -> list[int]:
        start, woke = await ctx.now(), []
        for each in hours:
            await ctx.sleep(each * HOUR)
            woke.append((await ctx.now() - start) // timedelta(hours=1))
        return woke

    return sleeper


async def exited(agent):
    return (await agent.status()).state == "exited"


async def test_a_chain_of_timers_fires_each_at_its_time_and_no_sooner(relay_testbed, app, sleeper):
    bed = await relay_testbed(app)
    agent = await bed.relay.spawn(sleeper, [1, 2, 3])

    await bed.skip(timedelta(hours=5))
    assert not await exited(agent)
    await bed.skip(timedelta(hours=1))

    assert await exited(agent)
    assert await agent.result() == [1, 3, 6]
    last = [event async for event in agent.events()][-1]
    assert timedelta(hours=5.9) < last.at - datetime.now(UTC) < timedelta(hours=6.1)
    assert last.at <= bed.now()


async def test_timers_of_every_kind_and_shard_fire_in_order(relay_testbed, app):
    fired = []
    note = app.register_action("note", lambda ctx, what: fired.append(what))

    @app.agent("waiter")
    async def waiter(ctx, plan: tuple[str, int]) -> None:
        how, seconds = plan
        waits = {
            "sleep": lambda: asyncio.sleep(seconds),
            "ask": lambda: ctx.ask("Well?", timeout=seconds),
            "receive": lambda: ctx.receive(timeout=seconds),
        }
        await asyncio.gather(waits[how](), return_exceptions=True)
        await ctx.call(note, how)

    bed = await relay_testbed(app)
    for how, hours in ("ask", 4), ("receive", 1), ("sleep", 3):
        await bed.relay.spawn(waiter, (how, hours * HOUR))
    await bed.relay.invoke(note, "delay", delay=2 * HOUR)
    late = await bed.relay.spawn(waiter, ("sleep", 6 * HOUR), deadline=5 * HOUR)

    await bed.skip(DAY)

    assert fired == ["receive", "delay", "sleep", "ask"]
    assert (await late.wait_for_exit(0)).cause == "deadline"


@pytest.mark.parametrize("who", ["action", "step", "listener", "actor", "try-again"])
async def test_a_pause_before_a_retry_is_skipped(relay_testbed, app, who):
    attempts, policy = [], {"retries": 1, "backoff": HOUR}

    async def flaky(*_) -> None:
        attempts.append(bed.now())
        if len(attempts) == 1:
            raise TryAgain(after=HOUR) if who == "try-again" else OSError("not yet")

    async def handler(ctx, input: None = None) -> None:
        await flaky()

    @app.agent("stepper")
    async def stepper(ctx) -> None:
        if who == "step":
            await ctx.options(**policy).step("flaky", flaky)

    if who == "listener":
        app.listener(stepper.exited(), group="flaky", **policy)(handler)
    action = app.register_action("flaky", handler, **policy)
    turn = app.actor("counter", state=int).action("flaky", **policy)(handler)
    bed = await relay_testbed(app)
    if who in ("step", "listener"):
        await bed.relay.spawn(stepper)
    else:
        await bed.relay.invoke(turn.key("a") if who == "actor" else action)

    await bed.skip(HOUR / 2)
    assert len(attempts) == 1
    await bed.skip(HOUR)
    assert len(attempts) == 2


async def test_a_rate_lets_calls_through_window_by_window(relay_testbed, app):
    starts = []
    limited = app.register_action("limited", lambda ctx: starts.append(bed.now()), rate="2/hour")
    bed = await relay_testbed(app)
    began = bed.now()
    for _ in range(5):
        await bed.relay.invoke(limited)

    await bed.skip(3 * HOUR)

    assert [(start - began) // timedelta(hours=1) for start in starts] == [0, 0, 1, 1, 2]


async def test_a_slow_handler_runs_into_its_timeout(relay_testbed, app):
    @app.action("slow", timeout=HOUR)
    async def slow(ctx, hours: float) -> str:
        await bed.sleep(hours * HOUR)
        return "done"

    bed = await relay_testbed(app)

    assert await bed.skip_until(bed.relay.call(slow, 0.5)) == "done"
    with pytest.raises(ActionFailed, match="did not finish within 3600 s"):
        await bed.skip_until(bed.relay.call(slow, 2))


async def test_code_that_waits_for_other_work_does_not_hold_a_skip_up(relay_testbed, app, sleeper):
    @app.action("outer")
    async def outer(ctx) -> list[int]:
        return await (await ctx.relay.spawn(sleeper, [1])).result()

    @app.agent("stepper")
    async def stepper(ctx) -> list[int]:
        async def work() -> list[int]:
            await ctx.sleep(HOUR)
            return await ctx.call(outer)

        return await ctx.step("work", work)

    bed = await relay_testbed(app)

    assert await bed.skip_until((await bed.relay.spawn(stepper)).result()) == [1]


async def test_a_skip_waits_for_real_work_and_for_its_listeners(relay_testbed, app):
    heard = []
    blocking = app.register_action("blocking", lambda ctx: time.sleep(0.2), timeout=HOUR)

    @app.listener(blocking.completed(), group="slow")
    async def listen(ctx, event):
        await asyncio.sleep(0.2)
        heard.append(event.type)

    bed = await relay_testbed(app)
    await bed.relay.invoke(blocking)

    await bed.skip(DAY)

    assert heard == ["action.completed"]


async def test_no_worker_loses_its_lease_to_a_skip(relay_testbed, app, sleeper):
    bed = await relay_testbed(app)
    async with Relay(bed.url) as relay, Worker(App(), relay, lease=60):
        before = {worker.id for worker in (await relay.overview()).workers}
        await bed.skip(30 * DAY)

        assert {worker.id for worker in (await relay.overview()).workers if worker.alive} == before
        assert len(before) == 2


async def test_one_testbed_does_not_move_the_time_of_another(relay_testbed, app, sleeper):
    one, other = await relay_testbed(app), await relay_testbed(app)
    agents = [await bed.relay.spawn(sleeper, [1], name="same") for bed in (one, other)]

    await one.skip(DAY)
    await other.settle()

    assert [await exited(agent) for agent in agents] == [True, False]
    assert abs(other.now() - datetime.now(UTC)) < timedelta(minutes=1)


async def test_nothing_expires_unless_the_settings_say_so(relay_testbed, app):
    ping = app.register_action("ping", lambda ctx: "pong")
    keeping, expiring = await relay_testbed(app), await relay_testbed(app, settings=Settings())
    kept, lost = [await bed.relay.invoke(ping) for bed in (keeping, expiring)]

    await keeping.skip(2 * DAY)
    await expiring.skip(2 * DAY)

    assert await kept.result() == "pong"
    with pytest.raises(NotFound):
        await lost.result()


async def test_a_wait_that_no_timer_can_end_says_what_the_agents_wait_for(relay_testbed, app):
    @app.agent("asker")
    async def asker(ctx) -> bool:
        return await ctx.ask("Ship it?")

    bed = await relay_testbed(app)
    agent = await bed.relay.spawn(asker, name="ada")

    with pytest.raises(TimeoutError, match=r"no timer is left.*ada is parked, on the question 'Ship it\?'"):
        await bed.skip_until(agent.result())


async def test_a_handler_that_never_ends_is_named(relay_testbed, app):
    started = asyncio.Event()

    @app.action("stuck")
    async def stuck(ctx) -> None:
        started.set()
        await asyncio.Future()

    bed = await relay_testbed(app, patience=0.2)
    await bed.relay.invoke(stuck)
    await started.wait()

    with pytest.raises(TimeoutError, match="Still running: the action 'stuck'"):
        await bed.settle()
    with pytest.raises(ValueError, match="a skip must be zero or more"):
        await bed.skip(-1)


def test_it_needs_no_plugin_and_runs_on_uvloop(app, sleeper):
    async def main():
        async with Testbed(app) as bed:
            return await bed.skip_until((await bed.relay.spawn(sleeper, [24])).result())

    assert uvloop.run(main()) == [24]
