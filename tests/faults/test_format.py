"""A namespace that a newer release also writes to. The tests write what such a release might."""

import json
from dataclasses import dataclass

import pytest

from relay_actors import Conflict, Event, NotFound, Relay, Unavailable
from tests.faults.support import PATIENCE, key_of
from tests.support.effects import until

NEW_EFFECT = json.dumps({"type": "teleport", "agent": "someone"})


@dataclass
class Nothing:
    pass


@pytest.fixture
def backend(url, namespace):
    return {"url": url, "namespace": namespace, "shards": 1}


@pytest.fixture
def write(server, namespace, relay):
    """Runs a command on a key of the namespace."""
    return lambda command, name, *arguments: server.ask(command, key_of(namespace, name), *arguments)


async def test_a_newer_format_is_refused_and_left_as_it_is(write, backend):
    write("HSET", "namespace", "format", 3)
    with pytest.raises(Unavailable, match=r"stored format 3, and this release reads up to 2\. Upgrade"):
        await Relay(**backend).__aenter__()
    assert write("HGET", "namespace", "format") == "3"


async def test_the_number_of_shards_is_the_namespaces_own(relay, connect):
    with pytest.raises(Conflict, match="has 1 shards, not 3"):
        await connect(shards=3)


async def test_unknown_events_and_fields_on_the_feed_reach_only_those_who_ask_for_all(app, relay, serve, write):
    typed, everything = [], []

    @app.listener("message.created", group="typed")
    async def listen(ctx, event):
        typed.append(event)

    await relay.add_listener("*", everything.append)
    await serve()
    await relay.send("#news", "first")
    ((_, fields),) = write("XRANGE", "feed", "-", "+")
    write("XADD", "feed", "*", "type", "message.teleported", "where", "away")
    write("XADD", "feed", "*", *fields, "colour", "blue")
    await relay.send("#news", "last")
    await until(lambda: len(typed) == 3 and len(everything) == 4, "the events")

    assert [event.data for event in typed] == ["first", "first", "last"]
    assert json.loads(typed[1].to_json())["colour"] == "blue"
    assert type(everything[1]) is Event
    assert json.loads(everything[1].to_json())["where"] == "away"
    assert not await relay.dead_letters()


@pytest.mark.parametrize("worker_options", [{"force_replay": True}], ids=[""])
async def test_an_agent_replays_past_what_it_does_not_know_and_keeps_it(app, relay, serve, write):
    @app.agent("adder")
    async def adder(ctx) -> int:
        return (await ctx.receive()).data + (await ctx.receive()).data

    await serve()
    agent = await relay.spawn(adder, name="a")
    await agent.send(1)
    await agent.wait_for_idle(PATIENCE)
    write("XADD", "log:a", "*", "type", "agent.teleported", "where", "away")
    write("SETRANGE", "agent:a", write("STRLEN", "agent:a") - 1, ',"colour":"blue"}')
    unknown = write("XADD", "inbox:a", "*", "type", "telepathy", "thought", "hello")
    await agent.send(2)

    assert await agent.result(PATIENCE) == 3
    assert "agent.teleported" in [event.type async for event in agent.events()]
    assert (await agent.status()).cause == "completed"
    assert [position for position, _ in write("XRANGE", "inbox:a", "-", "+")] == [unknown]
    assert json.loads(write("GET", "agent:a"))["colour"] == "blue"


@pytest.mark.parametrize("worker_options", [{"force_replay": True}], ids=[""])
async def test_an_actor_does_the_same(app, relay, serve, write):
    desk = app.actor("desk", state=Nothing)

    @desk.action("echo")
    async def echo(ctx, number: int) -> int:
        return number

    await serve()
    await relay.call(echo.key("a"), 1)
    write("XADD", "log:desk/a", "*", "type", "agent.teleported", "where", "away")
    unknown = write("XADD", "inbox:desk/a", "*", "type", "telepathy", "thought", "hello")

    assert [await relay.call(echo.key("a"), number, timeout=PATIENCE) for number in (2, 3)] == [2, 3]
    assert await relay.state(desk, "a") == Nothing()
    assert [position for position, _ in write("XRANGE", "inbox:desk/a", "-", "+")] == [unknown]


async def test_unknown_fields_of_a_call_and_of_an_effect_are_passed_over(app, relay, serve, write):
    @app.action("echo")
    async def echo(ctx, number: int) -> int:
        return number

    invocation = await relay.invoke(echo, 1)
    ((position, fields),) = write("XRANGE", "mailbox:echo", "-", "+")
    write("DEL", "mailbox:echo")
    write("XADD", "mailbox:echo", position, *fields, "colour", "blue")
    effect = {"type": "send", "message_id": "m", "to": "#news", "data": "1", "sender": "s", "colour": "blue"}
    write("XADD", "outbox", "*", "effect", json.dumps(effect))
    await serve()

    assert await invocation.result(PATIENCE) == 1
    assert (await relay.once("message.created", PATIENCE, after="oldest")).data == 1


async def test_an_unknown_timer_is_kept_and_holds_up_no_other(app, relay, serve, write):
    @app.action("echo")
    async def echo(ctx, number: int) -> int:
        return number

    write("ZADD", "timers", 1, NEW_EFFECT)
    invocation = await relay.invoke(echo, 1, delay=0.001)
    await serve()

    assert await invocation.result(PATIENCE) == 1
    assert write("ZRANGE", "timers", 0, -1) == [NEW_EFFECT]


async def test_an_unknown_effect_is_left_in_order_for_a_newer_worker(relay, serve, write, logged):
    def send(text):
        effect = {"type": "send", "message_id": text, "to": "#news", "data": json.dumps(text), "sender": "s"}
        return write("XADD", "outbox", "*", "effect", json.dumps(effect))

    send("before")
    unknown = write("XADD", "outbox", "*", "effect", NEW_EFFECT)
    after = send("after")
    messages = relay.events("message.created")
    await serve()

    assert (await anext(messages)).data == "before"
    await until(lambda: write("XLEN", "outbox") == 2, "the known effect to go")
    assert [position for position, _ in write("XRANGE", "outbox", "-", "+")] == [unknown, after]
    write("XDEL", "outbox", unknown)
    assert (await anext(messages)).data == "after"
    await messages.aclose()
    assert not logged("starts afresh")


@pytest.mark.parametrize(
    ("stream", "fields"),
    [
        ("outbox", ("effect", NEW_EFFECT)),
        ("outbox", ("effect", "not JSON")),
        ("outbox", ("effect", "[]")),
        ("outbox", ("parcel", "{}")),
        ("dead", ("type", "effect", "work", "not JSON")),
    ],
)
async def test_an_entry_that_cannot_be_read_stays_and_stops_no_delete(stream, fields, app, relay, write):
    @app.agent("idle")
    async def idle(ctx) -> None:
        pass

    await (await relay.spawn(idle, name="doomed")).release()
    position = write("XADD", stream, "*", *fields)

    await relay.delete("doomed")
    with pytest.raises(NotFound):
        await relay.attach("doomed")
    assert write("XRANGE", stream, position, position)
    assert len(await relay.dead_letters()) == (stream == "dead")


async def test_wake_ups_that_make_no_sense_stop_no_later_ones(server, namespace, relay, workload):
    await workload.round()
    for channel in server.ask("PUBSUB", "CHANNELS", f"{namespace}:*"):
        for hint in ("", "teleport\tsomeone", "work\tnowhere\tchores"):
            server.ask("PUBLISH", channel, hint)

    await workload.round()
    await workload.check()
