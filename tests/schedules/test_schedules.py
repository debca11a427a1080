"""Schedules on each backend, in real time."""

import asyncio
import subprocess
import sys
from dataclasses import dataclass
from datetime import timedelta, timezone

import pytest

from relay_actors import (
    Action,
    ActionDenied,
    Agent,
    BlockingRelay,
    Conflict,
    InvalidInput,
    LimitExceeded,
    NotFound,
    Relay,
    Worker,
)
from tests.transfer.support import copy

EVERY_SECOND, YEARLY = "* * * * * *", "0 0 1 1 *"


@dataclass
class Count:
    value: int = 0


async def test_agents_actions_and_actors_are_targets(app, relay, serve):
    counter, seen = app.actor("counter", state=Count), asyncio.Queue()

    @app.agent("greeter")
    async def greeter(ctx, who: str) -> str:
        return f"hello, {who}"

    @app.action("double")
    async def double(ctx, number: int) -> int:
        return 2 * number

    @counter.action("poke")
    async def poke(ctx) -> None:
        seen.put_nowait(ctx.key)

    app.schedule("greet", EVERY_SECOND, greeter, "Ada")
    start = await relay.cursor()
    await serve()
    await relay.schedule("double", EVERY_SECOND, "double", 21)
    await relay.schedule("poke", EVERY_SECOND, poke.key("k"))

    assert (await relay.once(greeter.submitted(), 60, start)).data == "hello, Ada"
    assert (await relay.once(double.completed(), 60, start)).output == 42
    assert [await seen.get(), await seen.get()] == ["k", "k"]
    called, _, _ = await relay.schedules()
    again = await relay.invoke(double, 21, idempotency_key=f"double@{called.last_tick:%Y-%m-%dT%H:%M:%SZ}")
    assert again.id == called.last_run


async def test_runs_have_its_marks_and_a_tenant_has_no_schedules(app, relay, serve):
    seen = asyncio.Queue()

    @app.agent("job")
    async def job(ctx) -> None: ...

    @app.action("note")
    async def note(ctx) -> None:
        seen.put_nowait((ctx.tenant, ctx.labels))

    start, marks = await relay.cursor(), {"tenant": "acme", "labels": {"plan": "gold"}, "priority": "low"}
    await serve()
    await relay.schedule("a", EVERY_SECOND, job, **marks)
    await relay.schedule("b", EVERY_SECOND, note, **marks)

    assert await seen.get() == ("acme", {"plan": "gold", "relay.schedule": "b"})
    await relay.once(job.spawned(), 60, start)
    acme = relay.for_tenant("acme")
    [run] = await acme.agents(labels={"relay.schedule": "a"}, limit=1)
    assert (run.name[:2], run.labels["plan"], run.priority) == ("a@", "gold", "low")
    _, called = await relay.schedules()
    assert (called.tenant, called.priority) == ("acme", "low")
    again = await acme.invoke(note, idempotency_key=f"b@{called.last_tick:%Y-%m-%dT%H:%M:%SZ}")
    assert again.id == called.last_run
    for refused in (acme.schedules(), acme.schedule("c", YEARLY, job), acme.unschedule("a")):
        with pytest.raises(ActionDenied):
            await refused


async def test_many_are_listed_in_order(relay):
    names = [f"customer-{number:03}" for number in range(300)]
    await asyncio.gather(*(relay.schedule(name, YEARLY, Agent("bill"), name) for name in names))

    assert [(each.name, each.input) for each in await relay.schedules()] == [(name, name) for name in names]


@pytest.fixture
async def real(server, namespace):
    async with Relay(server.url, namespace=namespace, shards=4) as relay:
        yield relay


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        ({"when": "0 25 * * *"}, ValueError, "bad hour"),
        ({"when": None}, TypeError, "needs `when` and `target`"),
        ({"timezone": "Paris"}, ValueError, "Europe/Paris"),
        ({"timezone": timezone(timedelta(hours=2))}, ValueError, "Europe/Paris"),
        ({"catch_up": -1}, ValueError, "catch_up"),
        ({"overlap": "replace"}, ValueError, '"skip", "queue" or "allow"'),
        ({"paused": "no"}, TypeError, "paused"),
        ({"time_zone": "UTC"}, TypeError, "time_zone"),
        ({"name": "#s"}, ValueError, "name"),
        ({"name": "s" * 250}, LimitExceeded, "with the time of a tick"),
        ({"target": "nothing"}, NotFound, "no worker has ever announced"),
        ({"target": "both"}, Conflict, "both an action and a kind"),
        ({"target": "note", "input": "one"}, InvalidInput, "the schedule 's'"),
        ({"target": Action("note", input=int), "input": "one"}, InvalidInput, "the schedule 's'"),
    ],
)
async def test_a_mistake_is_refused_and_writes_nothing(app, real, mistake, error, message):
    @app.action("note")
    async def note(ctx, number: int) -> None: ...

    @app.agent("both")
    async def both(ctx) -> None: ...

    app.register_action("both", lambda ctx: None)
    async with Worker(app, real):
        with pytest.raises(error, match=message):
            await real.schedule(**{"name": "s", "when": YEARLY, "target": Action("any")} | mistake)
    assert await real.schedules() == []


def test_without_await(server, namespace):
    with BlockingRelay(server.url, namespace=namespace) as relay:
        with pytest.raises(NotFound, match="no schedule named 's'"):
            relay.schedule("s", paused=True)
        relay.schedule("s", YEARLY, Agent("bill"), paused=True)
        assert [(each.name, each.paused) for each in relay.schedules()] == [("s", True)]
        assert relay.unschedule("s")
    assert server.client().keys(f"{namespace}:*schedule*") == []


@pytest.mark.parametrize("shards", [1, 6])
async def test_a_copy_goes_on_where_the_original_stopped(app, real, server, namespace, shards):
    @app.agent("held")
    async def held(ctx) -> None:
        await ctx.receive()

    async with Worker(app, real):
        start = await real.cursor()
        await real.schedule("queued", EVERY_SECOND, held, overlap="queue")
        first = await real.once(held.spawned(), 60, start)
    before = await real.schedules()

    async with Relay(server.url, namespace=await copy(server, namespace, shards)) as moved:
        assert await moved.schedules() == before
        start = await moved.cursor()
        async with Worker(app, moved):
            await moved.send(first.agent, "go")
            assert (await moved.once(held.spawned(), 60, start)).agent > first.agent


def test_a_process_with_no_schedule_loads_no_cron_library():
    check = "import sys, relay_actors; sys.exit('cronsim' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
