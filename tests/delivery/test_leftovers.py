"""What has ended leaves nothing behind, what nobody heard of is kept, and what was accepted stays accepted."""

import asyncio

import pytest

from relay_actors import ActionFailed, App, LimitExceeded, Relay, Worker
from tests.delivery.support import completed, define_collector, one_and_four_shards, parked, results, stored
from tests.faults.support import dead_letters, eventually, with_settings
from tests.support.effects import until
from tests.transfer.support import copy


@one_and_four_shards
@with_settings(agent_retention=0.1)
@pytest.mark.parametrize("wait", ["attach", "result", "request", "client's request"])
async def test_waits_that_have_ended_leave_nothing_on_an_agent_that_lives_on(
    wait, server, namespace, app, relay, serve
):
    @app.agent("singleton")
    async def singleton(ctx) -> None:
        while True:
            await ctx.receive()

    @app.agent("visitor")
    async def visitor(ctx) -> None:
        handle = await ctx.spawn(singleton, name="the-one")
        if wait != "attach":
            with pytest.raises(TimeoutError):
                await (handle.result(0.05) if wait == "result" else handle.request("hello", 0.05))

    async def visit():
        if wait != "client's request":
            return await completed(relay.spawn(visitor))
        with pytest.raises(TimeoutError):
            return await the_one.request("hello", 0.05)

    async def leftovers():
        names = ("open", "waits:*", "children:*", "reply:*", "timers", "agent:visitor*", "log:visitor*")
        return [key for name in names for key in stored(server, namespace, name)]

    await serve()
    the_one = await relay.spawn(singleton, name="the-one")
    await asyncio.gather(*(visit() for _ in range(10)))
    await eventually(leftovers, lambda keys: keys == [])
    assert (await the_one.status()).state != "exited"


@pytest.mark.parametrize("waiter", ["timed out", "cancelled", "closed", "agent timed out", "still there"])
async def test_a_failure_is_a_dead_letter_unless_its_waiter_hears_of_it(waiter, app, relay, connect, serve):
    began, go_on = asyncio.Event(), asyncio.Event()

    @app.action("fail")
    async def fail(ctx) -> None:
        began.set()
        await go_on.wait()
        raise ValueError("no")

    @app.agent("impatient")
    async def impatient(ctx) -> None:
        with pytest.raises(TimeoutError):
            await ctx.call(fail, timeout=0.05)
        await ctx.progress("gave up")
        await ctx.receive()

    await serve()
    client, failed = await connect(), relay.events(fail.failed())
    if waiter == "agent timed out":
        await anext(e async for e in (await relay.spawn(impatient)).events() if e.type == "agent.progress")
        await eventually(relay.overview, lambda overview: overview.delivery_lag == 0)
    else:
        waiting = asyncio.create_task(client.call(fail, timeout=0.05 if waiter == "timed out" else None))
        await began.wait()
        if waiter == "cancelled":
            waiting.cancel()
        if waiter == "closed":
            await client.__aexit__(None, None, None)
        if waiter != "still there":
            await asyncio.gather(waiting, return_exceptions=True)
        if waiter != "closed":
            await client.cursor()  # A round trip, behind the one that ends the wait
    go_on.set()
    await anext(failed)

    if waiter == "still there":
        with pytest.raises(ActionFailed):
            await waiting
    assert [letter.name for letter in await relay.dead_letters()] == ([] if waiter == "still there" else ["fail"])


async def test_a_failure_that_comes_while_its_waiter_is_cut_off_is_a_dead_letter_until_that_is_back(
    proxy, app, relay, connect, serve
):
    began, go_on = asyncio.Event(), asyncio.Event()

    @app.action("fail")
    async def fail(ctx) -> None:
        began.set()
        await go_on.wait()
        raise ValueError("no")

    client = await connect(url=proxy.url)
    waiting = asyncio.create_task(client.call(fail))
    await serve()
    await began.wait()
    await client.cursor()
    proxy.refuse()
    await until(lambda: not proxy.connections)
    go_on.set()
    assert [letter.name for letter in await dead_letters(relay, 1)] == ["fail"]

    proxy.heal()
    with pytest.raises(ActionFailed):
        await waiting
    assert list(await relay.dead_letters()) == []


async def test_at_maxmemory_what_was_accepted_can_be_sent_again(start_server, app, connect, serve):
    own, collector = start_server(), define_collector(app)
    relay, echo = await connect(url=own.url), app.register_action("echo", lambda ctx, input: input)

    async def send_all():
        call = await relay.invoke(echo, 1, idempotency_key="call")
        agent = await relay.spawn(collector, 2, name="once")
        return call, agent, await agent.send("first", idempotency_key="message")

    first = await send_all()
    own.ask("CONFIG", "SET", "maxmemory", 1)
    call, agent, message = await send_all()
    assert (call.id, call.created, agent.created, message) == (first[0].id, False, False, first[2])
    with pytest.raises(LimitExceeded):
        await relay.invoke(echo, 1, idempotency_key="another")

    own.ask("CONFIG", "SET", "maxmemory", 0)
    await serve(relay=relay)
    await agent.send("second")
    assert await results([call, agent]) == [1, ["first", "second"]]


@pytest.mark.parametrize(("shards", "new_shards"), [(4, 1), (2, 4)])
async def test_a_worker_follows_a_namespace_that_is_made_again_with_other_shards(
    new_shards, server, namespace, proxy, app, relay, connect, serve
):
    echo, collector = app.register_action("echo", lambda ctx, input: input), define_collector(app)
    old = await connect(url=proxy.url)
    await serve(relay=old, lease=1)
    proxy.refuse()
    server.ask("DEL", *stored(server, namespace, "*"))
    new = await connect(shards=new_shards)
    proxy.heal()

    assert await asyncio.gather(*(new.call(echo, number) for number in range(12))) == list(range(12))
    agents = await asyncio.gather(*(new.spawn(collector, 1) for _ in range(12)))
    await asyncio.gather(*(old.send(agent.name, "hello") for agent in agents))
    assert await results(agents) == [["hello"]] * 12


@pytest.mark.parametrize(("shards", "new_shards"), [(1, 4), (4, 4), (4, 3)])
async def test_a_copy_has_the_work_in_every_lane_and_what_agents_have_open(
    new_shards, server, namespace, app, relay, serve
):
    later, began, go_on = App(), [], asyncio.Event()
    nested = later.register_action("nested", lambda ctx, number: number)
    nested_agent = define_collector(later)

    @app.action("held")
    async def held(ctx, number: int) -> int:
        agent = await ctx.relay.spawn(nested_agent, 0, name=f"nested-{number}")
        call = await ctx.relay.invoke(nested, number, idempotency_key=str(number))
        began.append(number)
        await go_on.wait()
        return await call.result() + len(await agent.result())

    @app.agent("asker")
    async def asker(ctx) -> int:
        return await ctx.ask("how many?", type=int, timeout=600)

    @app.agent("fan")
    async def fan(ctx) -> int:
        handle = await ctx.attach("asker")
        return sum(await asyncio.gather(handle.result(), ctx.call(held, 9, idempotency_key="shared")))

    await (await serve(later)).__aexit__()
    worker = await serve()
    calls = [await relay.invoke(held, number) for number in range(6)]
    agents = [await relay.spawn(asker, name="asker"), *await asyncio.gather(*(relay.spawn(fan) for _ in range(100)))]
    await eventually(relay.questions)
    await until(lambda: len(began) == 7)
    await eventually(lambda: relay.agents(kind=fan, status="parked"), lambda page: len(page) == 100)
    await parked(agents)
    await worker.__aexit__()
    for name in ("nested:mailbox:*", "nested:ready:*", "returned:*", "open"):
        assert stored(server, namespace, name), name

    go_on.set()
    app.include(later)
    name = await copy(server, namespace, new_shards)
    async with Relay(server.url, namespace=name) as other, Worker(app, other):
        await other.answer(*await other.questions(agent="asker"), 3)
        assert await results(other.invocation(call.id) for call in calls) == list(range(6))
        assert await results([await other.attach(agent.name) for agent in agents]) == [3] + [12] * 100
        await until(lambda: not stored(server, name, "open"), "nothing to be left open")
