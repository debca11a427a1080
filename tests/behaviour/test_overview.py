"""`Relay.overview` and `Relay.acting_as`."""

import asyncio

import pytest

from relay_actors import Action, ActionFailed


def load_of(overview, name):
    return next((queue.waiting, queue.running, queue.workers) for queue in overview.queues if queue.name == name)


def total(overview, what):
    return sum(getattr(minute, what) for minute in overview.minutes)


async def test_an_empty_namespace_has_nothing_to_show(relay):
    overview = await relay.overview()
    assert (overview.workers, overview.queues, overview.listeners) == ((), (), ())
    assert set(overview.agents.values()) == {0}
    assert len(overview.minutes) == 60


async def test_it_tells_waiting_calls_from_running_ones_and_from_those_that_nobody_serves(app, relay, serve):
    started = asyncio.Semaphore(0)

    @app.action("slow")
    async def slow(ctx) -> None:
        started.release()
        await asyncio.Event().wait()

    worker = await serve(concurrency=2)
    for action in [slow] * 5 + [Action("unserved")] * 3:
        await relay.invoke(action)
    await started.acquire()
    await started.acquire()

    overview = await relay.overview()
    assert load_of(overview, "slow") == (3, 2, 1)
    assert load_of(overview, "unserved") == (3, 0, 0)
    assert [(each.id, each.alive, each.actions) for each in overview.workers] == [(worker.id, True, ("slow",))]


async def test_it_counts_what_ended_and_what_waits_for_a_person(app, relay, serve):
    @app.action("divide")
    async def divide(ctx, number: int) -> float:
        return 1 / number

    @app.agent("divider")
    async def divider(ctx, number: int) -> float:
        return 1 / number if number < 2 else await ctx.ask("Go on?")

    await serve()
    assert [await relay.call(divide, number) for number in (1, 2)] == [1, 0.5]
    with pytest.raises(ActionFailed):
        await relay.call(divide, 0)
    for number in (0, 1, 1, 2):
        await (await relay.spawn(divider, number)).wait_for_idle()

    overview = await relay.overview()
    assert [total(overview, f"calls_{end}") for end in ("completed", "failed")] == [2, 1]
    assert [total(overview, f"agents_{end}") for end in ("completed", "failed")] == [2, 1]
    assert (overview.agents["exited"], overview.agents["parked"], overview.questions) == (3, 1, 1)


async def test_a_listener_lags_until_it_has_handled_its_events(app, relay, serve):
    in_hand, go_on = asyncio.Event(), asyncio.Event()

    @app.listener("action.invoked", group="slow")
    async def listen(ctx, event):
        in_hand.set()
        await go_on.wait()

    worker = await serve()
    await relay.invoke(Action("anything"))
    await in_hand.wait()
    while not (listener := (await relay.overview()).listeners[0]).lag:
        pass  # Redis's clock counts milliseconds.
    assert (listener.group, listener.in_hand, listener.workers) == ("slow", 1, 1)

    go_on.set()
    await worker.catch_up()
    assert [(each.lag, each.in_hand) for each in (await relay.overview()).listeners] == [(0, 0)]


async def test_a_view_calls_under_its_own_name_and_leaves_the_original_alone(app, relay, serve):
    @app.action("whoami")
    async def whoami(ctx) -> str:
        return ctx.caller.name

    await serve()
    assert await relay.acting_as("billing").call(whoami) == "billing"
    assert await relay.call(whoami) == "sdk"
