"""Each limit at its edge, and input that is meant to hurt."""

import asyncio
import json
from dataclasses import dataclass, fields
from pathlib import Path

import pytest

from relay_actors import Action, InvalidInput, InvalidSchema, LimitExceeded, Relay, Settings
from relay_actors.model.settings import DEFAULT_RETENTION
from tests.faults.support import PATIENCE, dead_letters, eventually, key_of, with_settings
from tests.support.effects import until

MIB = 1024 * 1024
HOSTILE = [
    "{a}",
    "}{",
    "a b",
    " a",
    "*",
    "[a-z]?",
    "a:b",
    "a/b",
    "..",
    "%s%d",
    "\\",
    "\"'",
    "é🙂",
    "a\u2028b",
    "-1",
    "$",
]
FORBIDDEN = ["a\nb", "a\r\nPING", "a\tb", "a\0b", "\ud800", "", " "]


@dataclass
class Nothing:
    pass


@pytest.fixture
def backend(url, namespace, settings):
    return {"url": url, "namespace": namespace, "shards": 1, "settings": settings}


@pytest.fixture
def echo(app):
    @app.action("echo", input=True, output=True)
    async def echo(ctx, value):
        return value

    return echo


@pytest.fixture
def parrot(app):
    @app.agent("parrot", input=True, result=True)
    async def parrot(ctx, value):
        return [value, (await ctx.receive()).data]

    return parrot


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def test_the_defaults_are_those_that_are_promised():
    promised = Settings(
        max_payload_bytes=8 * MIB,
        max_nesting=128,
        max_name_length=256,
        max_inbox=10_000,
        max_mailbox=1_000_000,
    )
    assert Settings() == promised
    assert (
        DEFAULT_RETENTION.items()
        >= {
            "call_retention": 24 * 3600_000,
            "max_finished_calls": 1_000_000,
            "feed_retention": 24 * 3600_000,
            "max_feed_entries": 1_000_000,
            "agent_retention": 7 * 24 * 3600_000,
            "listener_absence": 7 * 24 * 3600_000,
        }.items()
    )


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs/reference/settings.md").read_text()
    assert [field.name for field in fields(Settings) if f"| `{field.name}` |" not in page] == []


@pytest.mark.parametrize(
    ("largest", "too_much"),
    [(lambda: "x" * (8 * MIB - 2), lambda: "x" * (8 * MIB - 1)), (lambda: nested(128), lambda: nested(129))],
    ids=["size", "depth"],
)
async def test_a_payload_passes_at_its_limit_and_not_past_it(largest, too_much, relay, serve, echo, parrot):
    await serve()
    agent = await relay.spawn(parrot, 1)
    assert await relay.call(echo, largest()) == largest()

    present = await eventually(agent.status, lambda status: status.state == "parked") and await relay.cursor()
    for door in (relay.invoke(echo, too_much()), relay.spawn(parrot, too_much()), agent.send(too_much())):
        with pytest.raises(LimitExceeded):
            await door
    assert await relay.cursor() == present


@with_settings(max_payload_bytes=100, max_nesting=3)
@pytest.mark.parametrize("value", ["x" * 100, nested(4)], ids=["size", "depth"])
async def test_too_much_from_a_handler_fails_only_its_own_work(value, app, relay, serve, echo):
    @app.action("gush", output=True)
    async def gush(ctx):
        return value

    @app.agent("gusher", result=True)
    async def gusher(ctx):
        return value

    await serve()
    with pytest.raises(LimitExceeded):
        await relay.call(gush)
    exited = await (await relay.spawn(gusher)).wait_for_exit(PATIENCE)
    assert (exited.cause, exited.error_type) == ("failed", "LimitExceeded")
    assert await relay.call(echo, 1) == 1


def cyclic():
    value = []
    value.append(value)
    return value


def bottomless():
    value = []
    for _ in range(100_000):
        value = [value]
    return value


@pytest.mark.parametrize("make", [cyclic, bottomless, object, lambda: float("nan"), lambda: "\ud800", lambda: 10**5000])
async def test_a_value_that_is_not_json_is_refused_at_the_door(make, relay, echo):
    present = await relay.cursor()
    with pytest.raises((InvalidInput, LimitExceeded), match="echo"):
        await relay.invoke(echo, make())
    assert await relay.cursor() == present


@pytest.mark.parametrize(
    "fields",
    [
        ["nonsense", "1"],
        ["call", "c", "input", "{oops"],
        ["call", "c", "input", b"\xff\xfe"],
        ["call", "c", "input", "[" * 100_000],
        ["call", "c", "input", "1", "attempt", "many", "crashes", "lots"],
    ],
    ids=["no-call", "not-json", "not-text", "bottomless", "not-numbers"],
)
async def test_a_foreign_mailbox_entry_is_removed_and_disturbs_nothing(fields, server, namespace, relay, serve, echo):
    mailbox = key_of(namespace, "mailbox:echo")
    server.ask("XADD", mailbox, "*", *fields)
    worker = await serve()
    name = worker.id

    assert await relay.call(echo, 1, timeout=PATIENCE) == 1
    await until(lambda: server.ask("XLEN", mailbox) == 0, "the entry to go")
    assert worker.id == name
    if "attempt" not in fields:
        assert [letter.code for letter in await dead_letters(relay, 1)] == ["invalid_input"]


async def test_hostile_names_just_work_and_keep_apart(app, relay, serve):
    heard = []

    def define(name):
        @app.action(name)
        async def action(ctx) -> str:
            return f"{name}|{ctx.caller.name}"

        @app.agent(name)
        async def agent(ctx) -> list[str]:
            return [await ctx.call(action), (await ctx.receive()).data, (await ctx.receive()).data]

        @app.listener(action.completed(), group=name)
        async def listener(ctx, event):
            heard.append((name, event.action))

        return agent

    async def use(name, kind):
        agent = await relay.spawn(kind, name=name, channels=[name])
        await relay.send(name, name, idempotency_key=name)
        await relay.send(f"#{name}", name)
        assert await agent.result(PATIENCE) == [f"{name}|{name}", name, name]
        assert [status.name for status in await relay.agents(kind=name)] == [name]
        assert await relay.call(whose.key(name)) == 1

    desk = app.actor("desk", state=Nothing)

    @desk.action("whose")
    async def whose(ctx) -> int:
        return 1

    kinds = [define(name) for name in HOSTILE]
    await serve()
    await asyncio.gather(*map(use, HOSTILE, kinds))
    await until(lambda: len(heard) >= len(HOSTILE), "the listeners")
    assert sorted(heard) == sorted((name, name) for name in HOSTILE)


@pytest.mark.parametrize("name", [*FORBIDDEN, "x" * 257], ids=lambda name: ascii(name[:10]))
async def test_a_name_that_cannot_be_stored_is_refused_everywhere(name, relay, echo, parrot):
    present = await relay.cursor()

    async def open_as():
        Relay("memory://", name=name)

    for door in (
        lambda: relay.invoke(name),
        lambda: relay.invoke(echo, 1, idempotency_key=name),
        lambda: relay.spawn(name),
        lambda: relay.spawn(parrot, 1, name=name),
        lambda: relay.spawn(parrot, 1, channels=[name]),
        lambda: relay.send(name, 1),
        lambda: relay.attach(name),
        lambda: relay.answer(name, 1),
        lambda: relay.remove_listener(name),
        open_as,
    ):
        with pytest.raises(LimitExceeded if len(name) > 256 else ValueError):
            await door()
    assert await relay.cursor() == present


async def test_a_name_may_be_as_long_as_the_limit(relay, parrot):
    assert (await relay.spawn(parrot, 1, name="é" * 256)).created


@pytest.mark.parametrize("namespace", ["a{b}", "a b", "a*", "a\n", ""])
def test_a_hostile_namespace_is_refused(namespace):
    with pytest.raises(ValueError, match="a namespace is"):
        Relay("memory://", namespace=namespace)


async def test_a_remote_ref_is_refused_and_never_fetched(app, relay, parrot):
    visits = []
    async with await asyncio.start_server(lambda _, writer: visits.append(writer.close()), "127.0.0.1") as host:
        schema = {"$ref": f"http://127.0.0.1:{host.sockets[0].getsockname()[1]}/schema.json"}
        with pytest.raises(InvalidSchema):
            app.register_action("remote", lambda ctx, value: None, input=schema)
        with pytest.raises(InvalidSchema):
            await relay.spawn(parrot, 1, result_schema=schema)
        await relay.cursor()
    assert not visits


async def test_a_slow_pattern_fails_its_own_work_and_stalls_no_other(app, relay, serve, echo):
    schema, endless = {"type": "string", "pattern": "^(a|aa)+$"}, "a" * 80 + "!"
    app.register_action("match", lambda ctx, text: None, input=schema)

    @app.agent("typist")
    async def typist(ctx) -> str:
        return endless

    await serve()
    with pytest.raises(InvalidInput):
        await relay.call("match", endless, timeout=PATIENCE)
    exited = await (await relay.spawn(typist, result_schema=schema)).wait_for_exit(PATIENCE)
    assert (exited.cause, exited.error_type) == ("failed", "InvalidOutput")
    assert await relay.call(echo, 1) == 1


@with_settings(max_mailbox=5)
async def test_a_full_mailbox_refuses_exactly_the_excess_and_then_takes_more(relay, serve, echo):
    first = await relay.invoke(echo, 0, idempotency_key="first")
    results = await asyncio.gather(*(relay.invoke(echo, number) for number in range(1, 8)), return_exceptions=True)

    assert [isinstance(result, LimitExceeded) for result in results] == [False] * 4 + [True] * 3
    assert "max_mailbox is 5" in str(results[-1])
    assert not (await relay.invoke(echo, 0, idempotency_key="first")).created
    assert (await relay.invoke(Action("other"))).created
    await serve()
    assert [await each.result(PATIENCE) for each in (first, *results[:4])] == [0, 1, 2, 3, 4]
    assert await relay.call(echo, 5) == 5


@with_settings(max_inbox=3)
async def test_a_full_inbox_refuses_exactly_the_excess_and_then_takes_more(app, relay, serve):
    @app.agent("reader")
    async def reader(ctx) -> list[int]:
        return [(await ctx.receive()).data for _ in range(4)]

    agent = await relay.spawn(reader)
    results = await asyncio.gather(*map(agent.send, range(5)), return_exceptions=True)

    assert [isinstance(result, LimitExceeded) for result in results] == [False] * 3 + [True] * 2
    await serve()
    await agent.wait_for_idle(PATIENCE)
    await agent.send(9)
    assert await agent.result(PATIENCE) == [0, 1, 2, 9]


@with_settings(max_inbox=2)
async def test_an_actors_waiting_calls_are_its_inbox(app, relay):
    desk = app.actor("desk", state=Nothing)

    @desk.action("work")
    async def work(ctx) -> None: ...

    for key in "aabb":
        await relay.invoke(work.key(key))
    with pytest.raises(LimitExceeded, match="max_inbox is 2"):
        await relay.invoke(work.key("a"))


@with_settings(max_channel_members=2, max_channel_history=3)
async def test_a_channel_has_only_so_many_members_and_so_much_history(relay, parrot):
    channel = relay.channel("news")
    agents = [await relay.spawn(parrot, 1) for _ in range(3)]
    for agent in agents[:2]:
        await channel.join(agent)
    with pytest.raises(LimitExceeded, match="max_channel_members is 2"):
        await channel.join(agents[2])

    for number in range(5):
        await relay.send("#news", number)
    assert [message.data for message in await channel.history()] == [2, 3, 4]
