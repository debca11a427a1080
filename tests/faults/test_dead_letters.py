"""Listing work that was given up, and sending it again."""

import asyncio
from dataclasses import dataclass

import pytest

from relay_actors import ActionFailed, Conflict, NotFound
from tests.faults.support import PATIENCE, calls_of, dead_letters, key_of, with_settings
from tests.support.effects import until


@dataclass
class Nothing:
    pass


@pytest.fixture
def url(proxy):
    return proxy.url


@pytest.fixture
def broken():
    """True until it is cleared."""
    return [True]


@pytest.fixture
async def fragile(app, serve, broken):
    @app.action("fragile", retries=1, backoff=0)
    async def fragile(ctx, number: int) -> str:
        if broken:
            raise RuntimeError("not today")
        return f"{number} for {ctx.caller.name}"

    await serve()
    return fragile


async def fail(relay, action, count):
    errors = await asyncio.gather(*(relay.call(action, number) for number in range(count)), return_exceptions=True)
    assert {type(error) for error in errors} == {ActionFailed}


async def test_a_call_that_used_up_its_retries_can_be_read_and_sent_again_as_its_caller(connect, fragile, broken):
    await fail(await connect(name="billing"), fragile, 1)
    operator = await connect(name="operator")

    (letter,) = await operator.dead_letters()
    assert (letter.type, letter.name, letter.code, letter.payload) == ("call", "fragile", "action_failed", 0)
    assert letter.error == "not today"
    assert "RuntimeError" in letter.traceback

    broken.clear()
    assert await (await operator.redrive(letter.id)).result(PATIENCE) == "0 for billing"
    assert not await operator.dead_letters()
    with pytest.raises(NotFound):
        await operator.redrive(letter)


async def test_two_redrives_at_once_and_a_lost_reply_make_one_call(relay, proxy, fragile, broken):
    await fail(relay, fragile, 1)
    (letter,) = await relay.dead_letters()
    lost = proxy.drop_reply(*calls_of("invoke"))

    first, second = await asyncio.gather(relay.redrive(letter), relay.redrive(letter))
    assert lost.is_set()
    assert first.id == second.id


async def test_pages_cover_every_shard_once_even_while_letters_are_discarded(relay, fragile):
    await fail(relay, fragile, 300)
    payloads, after = [], None
    while True:
        page = await relay.dead_letters(limit=70, after=after)
        payloads += [letter.payload for letter in page]
        assert all(await asyncio.gather(*map(relay.discard, page)))
        if not (after := page.next):
            break
    assert sorted(payloads) == list(range(300))
    assert not await relay.discard(page.items[0])


@with_settings(max_dead_letters=3)
async def test_each_shard_keeps_only_the_newest(relay, fragile):
    await fail(relay, fragile, 60)
    assert len(await relay.dead_letters()) == 2 * 3


@pytest.mark.parametrize("id", ["", "nonsense", "0.1-1", "7.1-1", "0.-", "0.\u0661-1", "0." + "9" * 30 + "-0"])
async def test_an_unknown_letter_is_not_found(id, relay):
    with pytest.raises(NotFound, match="no dead letter"):
        await relay.redrive(id)


async def test_an_event_is_sent_again_to_the_one_listener_that_failed(app, relay, serve, broken):
    heard = {"fragile": [], "sound": [], "local": []}

    @app.listener("message.created", group="fragile", retries=0)
    async def fragile(ctx, event):
        if broken:
            raise RuntimeError("not today")
        heard["fragile"].append(event)

    @app.listener("message.created", group="sound")
    async def sound(ctx, event):
        heard["sound"].append(event)

    await relay.add_listener("message.created", heard["local"].append)
    await serve()
    await relay.send("#news", "first")
    (letter,) = await dead_letters(relay, 1)
    assert (letter.type, letter.name, letter.code) == ("event", "fragile", "listener_failed")

    broken.clear()
    assert await relay.redrive(letter) is None
    await relay.send("#news", "last")
    await until(lambda: all(events and events[-1].data == "last" for events in heard.values()), "the last message")
    assert [[event.data for event in events] for events in heard.values()] == [["first", "last"]] * 3
    assert heard["fragile"][0].id == heard["sound"][0].id


@with_settings(max_inbox=1)
async def test_a_channels_message_that_found_an_inbox_full_is_sent_again_to_that_member(app, relay, serve):
    @app.agent("reader")
    async def reader(ctx) -> list[str]:
        await ctx.ask("begin?")
        first = await ctx.receive()
        await ctx.ask("go on?")
        return [f"{each.data} in {each.channel}" for each in (first, await ctx.receive())]

    await serve()
    asked = relay.events("question.asked")
    agent = await relay.spawn(reader, name="slow", channels=["news"])
    for text in ("first", "second"):
        await relay.send("#news", text)
    (letter,) = await dead_letters(relay, 1)
    assert (letter.type, letter.name, letter.code, letter.payload) == ("message", "slow", "limit_exceeded", "second")

    await relay.answer((await anext(asked)).question_id, True)
    go_on = await anext(asked)
    await asked.aclose()
    await relay.redrive(letter)
    await relay.answer(go_on.question_id, True)
    assert await agent.result(PATIENCE) == ["first in #news", "second in #news"]
    assert len(await relay.channel("news").history()) == 2


async def test_what_an_actor_sent_and_spawned_in_vain_is_sent_again(app, relay, serve):
    desk = app.actor("desk", state=Nothing)

    @desk.action("delegate")
    async def delegate(ctx) -> None:
        await ctx.spawn("late", 5, name="helper")
        await ctx.send("helper", 2)

    await serve()
    await relay.call(delegate.key("a"))
    spawn, message = await dead_letters(relay, 2)
    assert [(each.type, each.name, each.payload) for each in (spawn, message)] == [
        ("agent", "helper", 5),
        ("message", "helper", 2),
    ]
    with pytest.raises(NotFound):
        await relay.redrive(message)

    @app.agent("late")
    async def late(ctx, number: int) -> int:
        return number * (await ctx.receive()).data

    await (await relay.spawn("late", 0)).release()
    await relay.redrive(spawn)
    await relay.redrive(message)
    assert await (await relay.attach("helper")).result(PATIENCE) == 10


async def test_a_letter_of_an_unknown_kind_is_listed_and_can_only_be_discarded(server, namespace, relay):
    server.ask("XADD", key_of(namespace, "dead"), "*", "type", "hologram", "colour", "blue")

    (letter,) = await relay.dead_letters()
    assert letter.type == "hologram"
    with pytest.raises(Conflict, match="discard it"):
        await relay.redrive(letter)
    assert await relay.discard(letter)
