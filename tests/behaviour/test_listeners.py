"""Durable listeners: a position of their own, shared by the workers, with retries and dead letters."""

import asyncio
import threading
import time
from collections import Counter

from relay_actors import Action, App, Caller, Relay, Worker
from tests.behaviour.support import Hold, Saved, Score, echo, fail_in_a_task_group, history, save, take
from tests.support.effects import until

PING = Action("ping", input=int)


def listen(app, predicate, group="test", **options):
    heard = asyncio.Queue()

    @app.listener(predicate, group=group, **options)
    async def listener(ctx, event):
        heard.put_nowait(event)

    return heard


async def inputs(heard, count):
    return sorted(event.input for event in await take(heard, count))


async def ping(relay, numbers):
    await asyncio.gather(*(relay.invoke(PING, number) for number in numbers))


async def dead_letters(relay, count):
    async with asyncio.timeout(30):
        while len(letters := await relay.dead_letters()) < count:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return list(letters)


async def test_a_listener_gets_typed_events_that_pass_its_predicate(app, relay, serve):
    submit = app.register_action("submit", save)
    heard = listen(app, submit.completed().where(lambda event: event.output.hot))
    await serve()

    for score in (10, 90):
        await relay.call(submit, Score(lead="acme", score=score))

    (event,) = await take(heard, 1)
    assert (event.input, event.output) == (Score(lead="acme", score=90), Saved(hot=True))


async def test_a_listener_gets_an_agents_typed_results_and_its_exit_in_order(app, relay, serve):
    @app.agent("scorer")
    async def scorer(ctx) -> Saved:
        await ctx.submit_result(Saved(hot=False), final=False)
        raise ValueError("no data")

    heard = listen(app, scorer.spawned() | scorer.submitted() | scorer.exited())
    await serve()
    await relay.spawn(scorer)

    spawned, result, exited = await take(heard, 3)
    assert (spawned.type, result.data, result.final) == ("agent.spawned", Saved(hot=False), False)
    assert (exited.cause, exited.error) == ("failed", "no data")


async def test_a_new_group_starts_at_the_oldest_event_or_at_the_latest(app, relay, serve):
    oldest, latest = listen(app, PING.invoked(), "oldest"), listen(app, PING.invoked(), "latest", start="latest")
    await ping(relay, [1])
    await serve()
    await ping(relay, [2])

    assert await inputs(oldest, 2) == [1, 2]
    assert await inputs(latest, 1) == [2]


async def test_a_group_goes_on_where_it_stopped(app, relay, serve):
    heard = listen(app, PING.invoked(), start="latest")
    async with Worker(app, relay):
        await ping(relay, range(10))
        await take(heard, 10)
    await ping(relay, range(10, 20))
    await serve()

    assert await inputs(heard, 10) == list(range(10, 20))


async def test_workers_share_a_group_and_each_group_gets_everything(app, relay, serve):
    groups = [listen(app, PING.invoked(), group) for group in ("first", "second")]
    workers = [await serve(drain=30) for _ in range(3)]

    await ping(relay, range(300))

    for heard in groups:
        assert await inputs(heard, 300) == list(range(300))
    await asyncio.gather(*(worker.__aexit__() for worker in workers))
    assert [heard.qsize() for heard in groups] == [0, 0]


async def test_a_plain_function_listens_in_a_thread(app, relay, serve):
    threads = []
    app.listener(PING.invoked(), group="test")(lambda ctx, event: threads.append(threading.current_thread()))
    await serve()
    await ping(relay, [1])

    assert await until(lambda: threads) != [threading.current_thread()]


async def test_an_event_is_retried_in_place_so_later_ones_stay_behind_it(app, relay, serve):
    action, heard = app.register_action("echo", echo), asyncio.Queue()

    @app.listener("action.*", group="test", backoff=0.01)
    async def flaky(ctx, event):
        heard.put_nowait((event.type, ctx.attempt))
        if event.type == "action.invoked" and ctx.attempt < 3:
            await fail_in_a_task_group(ConnectionError())

    await serve()
    await relay.call(action)

    assert await take(heard, 4) == [*(("action.invoked", n) for n in (1, 2, 3)), ("action.completed", 1)]
    assert not await relay.dead_letters()


async def test_what_cannot_be_handled_is_a_dead_letter_and_the_rest_goes_on(app, relay, serve):
    app.register_action("echo", echo)
    attempts = Counter()
    numbers = Action("echo", output=int).completed().where(lambda event: 1 / event.output)

    @app.listener(numbers, group="test", retries=1, backoff=0, timeout=0.2)
    async def listener(ctx, event):
        attempts[event.output] += 1
        if event.output == 1:
            raise ValueError("one")
        if event.output == 2:
            await asyncio.Event().wait()

    await serve()
    for value in ("seven", 0, 1, 2, 3):
        await relay.call("echo", value)

    letters = await dead_letters(relay, 4)
    await until(lambda: attempts[3])
    assert attempts == {1: 2, 2: 2, 3: 1}
    assert {(letter.type, letter.name) for letter in letters} == {("event", "test")}
    assert sorted(letter.code for letter in letters) == ["invalid_payload", *["listener_failed"] * 2, "timeout"]


async def test_a_retry_doubles_nothing_that_the_listener_started(app, relay, serve):
    notify, done = Action("notify"), asyncio.Queue()

    @app.agent("inbox")
    async def inbox(ctx):
        await ctx.receive(bool)

    async def listener(ctx, event):
        await ctx.relay.invoke(notify, "first")
        await ctx.relay.invoke(notify, f"second, attempt {ctx.attempt}")
        await ctx.relay.spawn(inbox)
        await ctx.relay.send("sales", "hot lead")
        if ctx.attempt < 3:
            raise ConnectionError
        done.put_nowait(event)

    for group in ("first", "second"):
        app.listener(PING.invoked(), group=group, backoff=0)(listener)
    await serve()
    await relay.spawn(inbox, name="sales")
    await ping(relay, [1, 2])
    await take(done, 4)

    events = await history(relay, notify.invoked() | inbox.spawned() | "message.created")
    assert Counter(event.type for event in events) == {"action.invoked": 8, "agent.spawned": 5, "message.created": 4}
    callers = {event.caller for event in events if event.type == "action.invoked"}
    assert callers == {Caller("first", "listener"), Caller("second", "listener")}


async def test_a_drain_finishes_the_event_in_hand_and_passes_the_rest_on_before_it_ends(app, relay, serve):
    long_call, in_hand = Hold(), Hold()
    slow = app.register_action("slow", long_call)
    app.listener(PING.invoked(), group="test")(in_hand)
    await ping(relay, range(10))
    await relay.invoke(slow)
    worker = await serve(drain=100)
    await asyncio.gather(long_call.began.wait(), in_hand.began.wait())
    successor = App()
    heard = listen(successor, PING.invoked())
    await serve(successor)

    leaving = asyncio.create_task(worker.__aexit__())
    await relay.cursor()
    in_hand.go.set()
    try:
        assert len(set(await inputs(heard, 9))) == 9
    finally:
        long_call.go.set()
        await leaving
    assert (in_hand.attempts, heard.qsize()) == ([1], 0)


async def test_an_event_cut_off_by_many_deploys_is_not_given_up(app, relay):
    hold = Hold()
    app.listener(PING.invoked(), group="test")(hold)
    await ping(relay, [1])

    for _ in range(7):
        async with Worker(app, relay, drain=0), asyncio.timeout(30):
            await hold.began.wait()
        hold.began.clear()

    assert not await relay.dead_letters()


async def test_a_removed_listener_stops_and_starts_afresh_when_it_is_announced_again(app, relay, serve, caplog):
    heard = listen(app, PING.invoked())
    await serve()
    await ping(relay, [1])
    await take(heard, 1)

    assert await relay.remove_listener("test")
    assert not await relay.remove_listener("test")
    await ping(relay, [2])
    await until(lambda: "'test' was removed" in caplog.text)
    assert heard.empty()

    await serve()
    assert await inputs(heard, 2) == [1, 2]


async def test_catch_up_waits_for_every_event_so_far_whichever_worker_has_it(app, relay, serve):
    hold = Hold()
    app.listener(PING.invoked(), group="test")(hold)
    app.listener(PING.invoked(), group="broken", retries=0)(lambda ctx, event: 1 / 0)
    await (await serve()).catch_up()
    await ping(relay, range(12))
    await hold.began.wait()
    worker = await serve()

    catching_up = asyncio.create_task(worker.catch_up())
    assert not (await asyncio.wait([catching_up], timeout=0.1))[0]
    hold.go.set()
    await catching_up

    assert (len(hold.attempts), len(await relay.dead_letters())) == (12, 12)


async def test_a_slow_handler_that_never_awaits_has_each_event_acknowledged_as_it_goes(app, server, namespace):
    slow, pending = Action("slow"), asyncio.Queue()

    @app.listener(slow.invoked(), group="slow")
    async def block(ctx, event):
        time.sleep(0.05)  # noqa: ASYNC251
        pending.put_nowait(redis.xpending(feed, "slow")["pending"])

    async def pending_during_two_events():
        await asyncio.gather(relay.invoke(slow), relay.invoke(slow))
        return await take(pending, 2)

    with server.client() as redis:
        async with Relay(server.url, namespace=namespace) as relay, Worker(app, relay):
            (feed,) = redis.keys(f"{namespace}:*:feed")
            # An acknowledgement waits for a round trip that is under way, as one of the worker's upkeep may be.
            assert [2, 1] in [await pending_during_two_events() for _ in range(5)]
