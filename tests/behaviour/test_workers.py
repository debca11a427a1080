"""`Worker`: lifespans, concurrency, nested calls, draining, and what it leaves behind."""

import asyncio
import threading
from contextlib import asynccontextmanager

import pytest

from relay_actors import App, Relay, Worker
from tests.behaviour.support import Hold, echo, phases, take, tasks_now
from tests.support.effects import until


def lifespan_of(name, story):
    @asynccontextmanager
    async def lifespan():
        story.append(f"open {name}")
        try:
            yield name
        finally:
            story.append(f"close {name}")

    return lifespan


async def deps(ctx):
    return ctx.deps


async def test_what_the_lifespan_yields_is_deps_in_actions_agents_and_listeners(relay, serve):
    story, heard = [], asyncio.Queue()
    app = App(lifespan=lifespan_of("pool", story))
    action, agent = app.register_action("deps", deps), app.agent("deps")(deps)

    @app.listener(action.completed(), group="deps")
    async def listener(ctx, event):
        heard.put_nowait(ctx.deps)

    await serve(app)

    assert [await relay.call(action), await (await relay.spawn(agent)).result(), *await take(heard, 1)] == ["pool"] * 3
    assert story == ["open pool"]


async def test_given_deps_replace_the_lifespan(relay, serve):
    story = []
    app = App(lifespan=lifespan_of("pool", story))
    action = app.register_action("deps", deps)
    await serve(app, deps={})

    assert await relay.call(action) == {}
    assert story == []


async def test_a_lifespan_may_take_the_app(relay, serve):
    @asynccontextmanager
    async def lifespan(app):
        app.register_action("deps", deps)
        yield "pool"

    await serve(App(lifespan=lifespan))

    assert await relay.call("deps") == "pool"


async def test_an_included_app_has_its_own_deps_or_else_its_includers(relay):
    story = []
    outer, inner, plain = App(lifespan=lifespan_of("outer", story)), App(lifespan=lifespan_of("inner", story)), App()
    for name, app in {"outer": outer, "inner": inner, "plain": plain}.items():
        app.register_action(name, deps)
    outer.include(inner)
    outer.include(plain)
    outer.include(inner)

    async with Worker(outer, relay):
        assert [await relay.call(name) for name in ("outer", "inner", "plain")] == ["outer", "inner", "outer"]
    assert story == ["open outer", "open inner", "close inner", "close outer"]


async def test_a_worker_whose_lifespan_fails_announces_nothing_and_can_be_started_again(relay):
    story, failures = [], [ConnectionError("no database")]

    @asynccontextmanager
    async def flaky():
        if failures:
            raise failures.pop()
        yield

    app = App(lifespan=lifespan_of("pool", story))
    app.include(App(lifespan=flaky))
    app.register_action("deps", deps)
    worker = Worker(app, relay)

    with pytest.raises(ConnectionError):
        await worker.__aenter__()
    assert not (await relay.catalog()).actions
    async with worker:
        assert story == ["open pool", "close pool", "open pool"]


@pytest.mark.parametrize("options", [{"concurrency": 0}, {"lease": 0}, {"drain": -1}, {"lease": "10s"}])
def test_options_out_of_range_are_refused(app, options):
    with pytest.raises((TypeError, ValueError), match=f"{next(iter(options))} must be"):
        Worker(app, Relay("memory://"), **options)


async def test_a_worker_runs_once_at_a_time(app, relay):
    worker = Worker(app, relay)

    first, second = await asyncio.gather(worker.__aenter__(), worker.__aenter__(), return_exceptions=True)
    await worker.__aexit__()

    assert first is worker
    assert "running already" in str(second)


async def test_concurrency_bounds_all_actions_together_and_the_rest_goes_to_other_workers(app, relay, serve):
    running, go = [], asyncio.Event()

    async def hold(ctx):
        running.append(ctx.deps)
        await go.wait()

    actions = [app.register_action(name, hold) for name in ("first", "second")]
    await serve(concurrency=3, deps="small")
    invocations = [await relay.invoke(action) for action in actions * 5]
    await until(lambda: len(running) >= 3)
    await serve(deps="large")
    await until(lambda: len(running) == 10)

    assert running.count("small") == 3
    go.set()
    await asyncio.gather(*(each.result() for each in invocations))


async def test_a_backlog_of_one_action_does_not_starve_another(app, relay, serve):
    order = []

    async def note(ctx, name):
        order.append(name)

    bulk, urgent = app.register_action("bulk", note), app.register_action("urgent", note)
    await asyncio.gather(*(relay.invoke(bulk, "bulk") for _ in range(100)))
    invocation = await relay.invoke(urgent, "urgent")
    await serve(concurrency=1)
    await invocation.result()

    assert order.index("urgent") < 20


async def test_nested_and_recursive_calls_finish_at_concurrency_one(app, relay, serve):
    @app.action("fibonacci")
    async def fibonacci(ctx, n: int) -> int:
        return n if n < 2 else sum(await asyncio.gather(*(ctx.relay.call(fibonacci, n - back) for back in (1, 2))))

    @app.action("outer")
    async def outer(ctx, n: int) -> int:
        return await (await ctx.relay.invoke(fibonacci, n)).result()

    await serve(concurrency=1)

    assert await asyncio.gather(*(relay.call(outer, n, timeout=60) for n in range(5))) == [0, 1, 1, 2, 3]


async def test_an_action_that_waits_on_an_agent_that_calls_an_action_finishes_at_concurrency_one(app, relay, serve):
    inner = app.register_action("inner", echo)

    @app.agent("middle")
    async def middle(ctx) -> int:
        return await ctx.call(inner, 7)

    @app.action("outer")
    async def outer(ctx) -> int:
        return await (await ctx.relay.spawn(middle)).result()

    await serve(concurrency=1)

    assert await relay.call(outer, timeout=15) == 7


# Draining


async def test_leaving_waits_for_running_calls_and_closes_the_lifespan_after_them(relay, serve):
    story, hold = [], Hold()
    app = App(lifespan=lifespan_of("pool", story))
    slow = app.register_action("slow", hold)
    worker = await serve(app, drain=60)
    running = await relay.invoke(slow)
    await hold.began.wait()

    leaving = asyncio.create_task(worker.__aexit__())
    await relay.cursor()
    late = await relay.invoke(slow)
    assert await phases(relay, running) == ["invoked"]
    assert story == ["open pool"]
    hold.go.set()
    await leaving

    assert await running.result(timeout=0) == "done"
    assert await phases(relay, late) == ["invoked"]
    assert story == ["open pool", "close pool"]


async def test_a_call_cut_off_by_many_deploys_is_neither_a_failure_nor_a_crash(app, relay, serve):
    hold = Hold()

    @app.action("slow")
    async def slow(ctx):
        try:
            return await hold(ctx)
        except asyncio.CancelledError:
            raise ConnectionError("as a library that is interrupted might") from None

    invocation = await relay.invoke(slow)
    for _ in range(5):
        async with Worker(app, relay, drain=0):
            await hold.began.wait()
        hold.began.clear()
    hold.go.set()
    await serve()

    assert await invocation.result() == "done"
    assert hold.attempts == [1] * 6


async def test_calls_by_name_queue_through_a_deploy(app, relay, serve):
    app.register_action("echo", echo)
    await (await serve()).__aexit__()

    invocation = await relay.invoke("echo", 1)
    await serve()

    assert await invocation.result() == 1


async def test_cancelling_a_drain_hands_the_work_back_at_once(app, relay, serve):
    hold = Hold()
    slow = app.register_action("slow", hold)
    worker = await serve(drain=600, lease=600)
    invocation = await relay.invoke(slow)
    await hold.began.wait()

    with pytest.raises(TimeoutError):
        await asyncio.wait_for(worker.__aexit__(), 0.1)

    assert hold.cancelled.is_set()
    hold.go.set()
    await serve()
    assert await invocation.result(timeout=30) == "done"


async def test_a_worker_leaves_no_task_and_no_thread(app, relay):
    hold = Hold()
    slow, threaded = app.register_action("slow", hold), app.register_action("threaded", lambda ctx: None)
    app.listener("*", group="all")(lambda ctx, event: None)
    await relay.invoke(slow)
    tasks, threads = tasks_now(), set(threading.enumerate())

    async with Worker(app, relay, drain=0):
        await relay.call(threaded)
        await hold.began.wait()

    assert tasks_now() <= tasks
    await until(lambda: not any("relay-actors" in each.name for each in set(threading.enumerate()) - threads))


async def test_a_worker_leaves_nothing_of_its_own_in_redis(app, server, namespace):
    hold = Hold()
    kept, dropped = app.register_action("kept", echo), app.register_action("dropped", hold)
    agent = app.agent("echo")(echo)
    app.listener("*", group="all")(lambda ctx, event: None)

    async with Relay(server.url, namespace=namespace, shards=2) as relay, Worker(app, relay) as worker:
        name = worker.id
        await asyncio.gather(*(relay.call(kept) for _ in range(8)))
        await (await relay.spawn(agent)).wait_for_exit()
        await relay.invoke(dropped)
        await hold.began.wait()
        await dropped.unregister()
        hold.go.set()

    with server.client() as client:
        for key in client.keys(f"{namespace}:*"):
            if client.type(key) == "stream":
                groups = [group["name"] for group in client.xinfo_groups(key)]
                assert name not in str([client.xinfo_consumers(key, group) for group in groups]), key
            assert key.rpartition(":")[2] not in ("workers", "hosts", "idle", "courier")


def test_a_loop_that_shuts_down_under_a_worker_fails_none_of_its_work(app, server, namespace, caplog):
    running, tasks = [], []

    async def hang(*_):
        running.append(None)
        await asyncio.Event().wait()

    action = app.register_action("hang", hang)
    app.listener(action.invoked(), group="hang")(hang)

    @app.agent("hang")
    async def agent(ctx):
        await ctx.step("hang", hang)

    async def work():
        async with Relay(server.url, namespace=namespace) as relay, Worker(app, relay):
            await asyncio.gather(relay.invoke(action), relay.spawn(agent), asyncio.Event().wait())

    async def leave_it_running():
        tasks.append(asyncio.create_task(work()))
        await until(lambda: len(running) == 3)

    async def event_types():
        async with Relay(server.url, namespace=namespace) as relay:
            return {event.type async for event in relay.events("*", "oldest", follow=False)}

    asyncio.run(leave_it_running())

    assert asyncio.run(event_types()) == {"action.invoked", "agent.spawned", "agent.ready"}
    assert "failed" not in caplog.text
