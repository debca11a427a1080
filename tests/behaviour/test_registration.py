"""Registering and unregistering while workers run."""

import asyncio
from contextlib import nullcontext

import pytest

from relay_actors import ActionNotFound, App, Limit, LimitExceeded
from tests.behaviour.support import Hold, echo, phases, take


async def test_an_action_registered_on_a_running_worker_can_be_called_by_name_at_once(app, relay, serve):
    await serve()
    app.register_action("echo", echo)

    assert await relay.call("echo", 1) == 1


async def test_an_action_can_be_registered_from_a_thread(app, relay, serve):
    await serve()
    await asyncio.to_thread(app.register_action, "echo", echo)

    assert await relay.call("echo", 1) == 1


async def test_agents_listeners_and_included_apps_can_be_added_to_a_running_worker(app, relay, serve):
    await serve()
    other, heard = App(), asyncio.Queue()
    agent = other.agent("echo")(echo)
    app.include(other)

    @other.listener(agent.submitted(), group="results")
    async def results(ctx, event):
        heard.put_nowait(event.data)

    await relay.spawn("echo", 7)
    assert await take(heard, 1) == [7]


async def test_what_a_running_worker_cannot_serve_is_refused_to_the_one_who_registers_it(app, relay, serve):
    app.register_action("first", echo, limit=Limit("api", concurrency=1))
    worker = await serve()
    name = worker.id

    with pytest.raises(LimitExceeded, match="max_name_length"):
        app.register_action("x" * 300, echo)
    with pytest.raises(ValueError, match="'api' is defined twice"):
        app.register_action("second", echo, limit=Limit("api", concurrency=2))
    with pytest.raises(RuntimeError, match="lifespan"):
        app.include(App(lifespan=nullcontext()))

    app.register_action("second", echo)
    assert await relay.call("second", 1) == 1
    assert worker.id == name


async def test_after_unregister_every_call_is_not_found(app, relay, serve):
    action = app.register_action("echo", echo)
    await serve()
    await serve()

    await action.unregister()

    for target in (action, "echo"):
        with pytest.raises(ActionNotFound, match="unregistered"):
            await relay.call(target)
    assert not (await relay.catalog()).actions


async def test_unregister_lets_a_running_call_finish_and_fails_those_that_wait(app, relay, serve):
    hold = Hold()
    slow = app.register_action("slow", hold)
    await serve(concurrency=1)
    running = await relay.invoke(slow)
    await hold.began.wait()
    queued = await asyncio.gather(*(relay.invoke(slow) for _ in range(70)), relay.invoke(slow, delay=0.2))

    await slow.unregister()

    outcomes = await asyncio.gather(*(each.result() for each in queued), return_exceptions=True)
    assert {type(each) for each in outcomes} == {ActionNotFound}
    assert await phases(relay, queued[0]) == ["invoked", "failed"]
    hold.go.set()
    assert await running.result() == "done"


async def test_a_call_that_outlives_both_its_action_and_its_worker_still_ends(app, relay, serve):
    hold = Hold()
    slow = app.register_action("slow", hold)
    worker = await serve()
    running = await relay.invoke(slow)
    await hold.began.wait()

    await slow.unregister()
    await worker.__aexit__()

    with pytest.raises(ActionNotFound):
        await running.result(timeout=30)


async def test_an_action_stays_while_another_live_worker_serves_it(app, relay, serve):
    other = App()
    mine, theirs = app.register_action("who", lambda ctx: "me"), other.register_action("who", lambda ctx: "them")
    await serve()
    await serve(other)

    await mine.unregister()
    assert {await relay.call("who") for _ in range(8)} == {"them"}

    await theirs.unregister()
    with pytest.raises(ActionNotFound):
        await relay.call("who")


async def test_a_stale_handle_does_not_unregister_its_successor(app, relay, serve):
    await serve()
    old = app.register_action("version", lambda ctx: 1, concurrency=1)
    await old.unregister()
    app.register_action("version", lambda ctx: 2, concurrency=2)

    await old.unregister()

    assert await relay.call("version") == 2


async def test_registering_again_while_unregister_is_under_way_leaves_the_new_action(app, relay, serve):
    old = app.register_action("version", lambda ctx: 1, concurrency=1)
    await serve()
    await serve()

    unregistering = asyncio.create_task(old.unregister())
    await asyncio.sleep(0)
    app.register_action("version", lambda ctx: 2, concurrency=2)
    answers = await asyncio.gather(*(relay.call("version", timeout=30) for _ in range(8)))
    await unregistering

    assert answers == [2] * 8
    assert await relay.call("version", timeout=30) == 2


async def test_a_handler_can_unregister_its_own_action(app, relay, serve):
    @app.action("once")
    async def once(ctx):
        await once.unregister()
        return "last"

    await serve()

    assert await relay.call(once) == "last"
    with pytest.raises(ActionNotFound):
        await relay.call(once)


async def test_unregistering_reaches_the_worker_of_an_including_app(app, relay, serve):
    inner = App()
    action = inner.register_action("echo", echo)
    app.include(inner)
    await serve()

    await action.unregister()

    with pytest.raises(ActionNotFound):
        await relay.call(action)
