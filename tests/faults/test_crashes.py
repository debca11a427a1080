"""Poison work, and reapers that die: in real worker processes."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from relay_actors import Action, ActionFailed, App, InvalidInput
from tests.faults import crashing_apps
from tests.faults.crashing_apps import NEIGHBOURS, action, agent, hold, turn
from tests.faults.support import PATIENCE, calls_of, dead_letters, key_of
from tests.support.effects import until
from tests.support.processes import Workers

GOOD = [f"good-{number}" for number in range(NEIGHBOURS)]
LEASE = 0.3


@pytest.fixture
def backend(url, namespace):
    return {"url": url, "namespace": namespace, "shards": 1}


@pytest.fixture
def workers(url, namespace, tmp_path):
    with Workers(f"{crashing_apps.__name__}:app", url, namespace, tmp_path) as workers:
        yield workers


@asynccontextmanager
async def supervised(workers):
    """Starts a worker whenever the last has died."""

    async def supervise():
        for _ in range(10):
            await workers.launch(lease=LEASE).exited()

    supervisor = asyncio.create_task(supervise())
    try:
        yield
    finally:
        supervisor.cancel()


async def test_a_poison_call_and_an_unreadable_one_are_dead_letters_and_their_neighbours_complete(
    server, namespace, relay, workers
):
    unreadable = await relay.invoke(Action("work"), "to be spoiled")
    spoil(server, namespace)
    poison = await relay.invoke(action, "poison")
    good = [await relay.invoke(action, name) for name in GOOD]

    async with supervised(workers):
        with pytest.raises(ActionFailed, match="5 times") as raised:
            await poison.result(PATIENCE)
        assert raised.value.code == "crashed"
        with pytest.raises(InvalidInput):
            await unreadable.result(PATIENCE)
        assert [await each.result(PATIENCE) for each in good] == GOOD

        letters = {letter.code: letter for letter in await dead_letters(relay, 2)}
        assert {code: each.payload for code, each in letters.items()} == {"crashed": "poison", "invalid_input": "{oops"}
        assert len(workers.effects.of("crash")) == 5

        workers.effects.open("mended")
        assert await (await relay.redrive(letters["crashed"])).result(PATIENCE) == "poison"
        await until(lambda: not server.ask("EXISTS", key_of(namespace, "trials")), "the trials to be over")


def spoil(server, namespace):
    """Writes the mailbox's one entry again, under its id, with an input that is not JSON."""
    mailbox = key_of(namespace, "mailbox:work")
    ((position, fields),) = server.ask("XRANGE", mailbox, "-", "+")
    fields[fields.index("input") + 1] = "{oops"
    server.ask("DEL", mailbox)
    server.ask("XADD", mailbox, position, *fields)


async def test_a_poison_agent_exits_as_crashed_and_its_neighbours_complete(relay, workers):
    poison = await relay.spawn(agent, "poison", name="bad")
    good = [await relay.spawn(agent, name) for name in GOOD]

    async with supervised(workers):
        assert (await poison.wait_for_exit(PATIENCE)).cause == "crashed"
        assert [await each.result(PATIENCE) for each in good] == GOOD
        (letter,) = await dead_letters(relay, 1)
        assert (letter.type, letter.name, letter.code, letter.payload) == ("agent", "bad", "crashed", "poison")

        workers.effects.open("mended")
        await relay.redrive(letter)
        assert await (await relay.attach("bad")).result(PATIENCE) == "poison"


async def test_a_poison_turn_fails_alone_and_the_actor_lives(relay, workers):
    before, poison, after = [await relay.invoke(turn.key("a"), name) for name in ("before", "poison", "after")]

    async with supervised(workers):
        with pytest.raises(ActionFailed) as raised:
            await poison.result(PATIENCE)
        assert raised.value.code == "crashed"
        assert (await before.result(PATIENCE), await after.result(PATIENCE)) == ("before", "after")
        assert [(each.type, each.payload) for each in await dead_letters(relay, 1)] == [("call", "poison")]


async def test_a_poison_event_is_given_up_alone_and_the_listener_goes_on(relay, workers):
    for text in ("before", "poison", "after"):
        await relay.send("#news", text)

    async with supervised(workers):
        await until(lambda: "after" in workers.effects.values("handled"), "the event after the poison")
        (letter,) = await dead_letters(relay, 1)
        assert (letter.type, letter.name, letter.code) == ("event", "reader", "crashed")
        assert "poison" in str(letter.payload)


def finishing_app():
    app, ran = App(), []

    @app.action("hold")
    async def finish(ctx, number: int) -> int:
        ran.append(number)
        return number

    return app, ran


async def test_a_worker_killed_while_reaping_another_is_recovered_with_it(
    server, namespace, tmp_path, relay, proxy, serve
):
    with Workers(f"{crashing_apps.__name__}:holding", proxy.url, namespace, tmp_path) as workers:
        first = await workers.start(lease=1)
        calls = await asyncio.gather(*(relay.invoke(hold, number) for number in range(200)))
        await workers.effects.wait_for("held", 200)
        first.kill()

        calls.append(await relay.invoke(hold, 200))
        halfway = proxy.drop_reply(*calls_of("requeue_call"), then_refuse=True)
        reaper = await workers.start(lease=1)
        await until(halfway.is_set, "the reaping to begin")
        reaper.kill()
    holders = dict(server.ask("XPENDING", key_of(namespace, "mailbox:hold"), "workers")[3])
    assert 0 < int(holders[first.id]) < 200
    assert reaper.id in holders

    app, ran = finishing_app()
    survivor = await serve(app, lease=LEASE)
    assert await asyncio.gather(*(call.result(PATIENCE) for call in calls)) == list(range(201))
    assert sorted(ran) == list(range(201))
    await until(lambda: server.ask("ZRANGE", key_of(namespace, "workers"), 0, -1) == [survivor.id], "both to go")


async def test_one_stale_entry_is_found_behind_thousands_of_live_ones(app, relay, serve, workers):
    live = []

    @app.action("hold")
    async def hold_here(ctx, number: int) -> int:
        live.append(number)
        await asyncio.Event().wait()

    await serve(concurrency=3000)
    await asyncio.gather(*(relay.invoke(hold, number) for number in range(3000)))
    await until(lambda: len(live) == 3000, "the live worker to be full")
    doomed = await workers.start(f"{crashing_apps.__name__}:holding", lease=1)
    stale = await relay.invoke(hold, -1)
    await workers.effects.wait_for("held")
    doomed.kill()

    app, ran = finishing_app()
    await serve(app, lease=1)
    assert await stale.result(PATIENCE) == -1
    assert (ran, len(live)) == ([-1], 3000)
