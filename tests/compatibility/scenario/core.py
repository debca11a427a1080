"""Calls, a dead letter, a listener that is behind, a tree of agents with a question, an actor and channels."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field

import pytest

from relay_actors import ActionFailed, App, Conflict, Idle, Usage, Worker
from tests.compatibility.support import CENTURY, PATIENCE, feed_of, until, until_logged

FINISHED, WAITING = range(10), range(10, 40)


@dataclass
class Outside:
    ran: Counter = field(default_factory=Counter)
    heard: list = field(default_factory=list)
    mended: bool = False


@dataclass
class Balance:
    total: int = 0


@dataclass
class Deposited:
    amount: int


app = App()


@app.action("double")
async def double(ctx, number: int) -> int:
    ctx.deps.ran["double", number] += 1
    return 2 * number


@app.action("fragile", retries=1, backoff=0.01)
async def fragile(ctx, number: int) -> int:
    if not ctx.deps.mended:
        raise RuntimeError("broken")
    return number


@app.listener(double.completed(), group="audit")
async def audit(ctx, event):
    ctx.deps.heard.append(event)


@app.agent("researcher")
async def researcher(ctx, topic: str) -> str:
    async def look_up(topic: str) -> str:
        ctx.deps.ran["look_up", topic] += 1
        return topic.upper()

    found = await ctx.step("look_up", look_up, topic)
    await ctx.spend(Usage(input_tokens=10))
    if topic == "quick":
        return found
    message = await ctx.receive(str)
    return f"{found} {message.data}"


@app.agent("editor")
async def editor(ctx, topics: list[str]) -> list[str]:
    children = [await ctx.spawn(researcher, topic, name=f"researcher-{topic}", channels=["#desk"]) for topic in topics]
    title = await ctx.ask("Which title?", type=str, timeout=CENTURY)
    return [title, *[await child.result() for child in children]]


@app.agent("clerk")
async def clerk(ctx) -> list[str]:
    notes = []
    while (note := await ctx.receive(str)).data != "done":
        notes.append(note.data)
        await ctx.reply(note, len(notes))
    return notes


account = app.actor("account", state=Balance)


@account.apply("deposited")
def deposited(state: Balance, event: Deposited) -> Balance:
    return Balance(state.total + event.amount)


@account.action("deposit")
async def deposit(ctx, amount: int) -> int:
    ctx.record(Deposited(amount))
    return ctx.state.total


async def leave_unfinished(relay):
    outside = Outside()
    async with Worker(app, relay, deps=outside, linger=0.05):
        for number in FINISHED:
            await relay.call(double, number, idempotency_key=f"call-{number}")
        with pytest.raises(ActionFailed):
            await relay.call(fragile, 7)
        for _ in range(120):
            await relay.call(deposit.key("alice"), 1)
        assert await (await relay.spawn(researcher, "quick", name="finished")).result(PATIENCE) == "QUICK"
        notes = await relay.spawn(clerk, name="clerk")
        await notes.request("first", PATIENCE)
        await relay.channel("desk").join(notes)
        await relay.channel("desk").leave(notes)
        parent = await relay.spawn(editor, ["bees", "moths", "wasps"], name="editor")
        await until_logged(parent, "question.asked")
        for agent in [notes, parent, *[await relay.attach(each.name) for each in await relay.agents(parent=parent)]]:
            assert isinstance(await agent.wait_for_idle(PATIENCE), Idle)
        await until(lambda: len(outside.heard) == len(FINISHED))

    # This worker has no listener, which is left with events to catch up on.
    without_listener = App()
    without_listener.register_action("double", _double_again)
    async with Worker(without_listener, relay):
        await asyncio.gather(*(relay.call(double, number) for number in (-1, -2, -3)))

    await asyncio.gather(*(relay.invoke(double, number, idempotency_key=f"call-{number}") for number in WAITING))
    await asyncio.gather(*(relay.spawn(researcher, "quick", name=f"queued-{number}") for number in range(8)))
    await relay.invoke(double, 100, idempotency_key="delayed", delay=1)
    await relay.invoke(double, 200, idempotency_key="far-off", delay=CENTURY)
    await relay.invoke(deposit.key("alice"), 5, idempotency_key="deposit")
    await relay.send("clerk", "second", idempotency_key="second")
    await relay.send("#lobby", "said before")


async def _double_again(ctx, number: int) -> int:
    return 2 * number


async def carry_on(relay):
    outside = Outside(mended=True)
    before = await feed_of(relay)
    assert len({event.id for event in before}) == len(before)
    assert await relay.state(account, "alice") == Balance(120)
    assert [message.data for message in await relay.channel("lobby").history()] == ["said before"]
    assert {each.name for each in await relay.agents(status="parked", kind="researcher")} == {
        f"researcher-{topic}" for topic in ("bees", "moths", "wasps")
    }
    with pytest.raises(Conflict):
        await relay.invoke(double, -5, idempotency_key="call-0")

    async with Worker(app, relay, deps=outside):
        await _calls_end(relay)
        await _agents_end(relay)
        assert await relay.call(deposit.key("alice"), 5, idempotency_key="deposit", timeout=PATIENCE) == 125
        assert await relay.call(deposit.key("alice"), 1, timeout=PATIENCE) == 126
        assert len([event async for event in relay.history(account, "alice")]) == 122
        owed = [-3, -2, -1, *WAITING, 100]
        await until(lambda: len(outside.heard) >= len(owed))

    assert sorted(event.input for event in outside.heard) == owed
    assert {event.id for event in outside.heard if event.input < 0} <= {event.id for event in before}
    assert outside.ran == {("look_up", "quick"): 8} | {("double", number): 1 for number in [*WAITING, 100]}


async def _calls_end(relay):
    for number, key in [(100, "delayed"), *((number, f"call-{number}") for number in [*FINISHED, *WAITING])]:
        call = await relay.invoke(double, number, idempotency_key=key)
        assert not call.created
        assert await call.result(PATIENCE) == 2 * number
    far_off = await relay.invoke(double, 200, idempotency_key="far-off")
    assert not far_off.created
    assert await far_off.cancel()
    (letter,) = [each for each in await relay.dead_letters() if each.name == "fragile"]
    assert await (await relay.redrive(letter)).result(PATIENCE) == 7


async def _agents_end(relay):
    for name in ["finished", *(f"queued-{number}" for number in range(8))]:
        assert await (await relay.attach(name)).result(PATIENCE) == "QUICK"

    await relay.send("clerk", "second", idempotency_key="second")
    await relay.send("clerk", "done")
    assert await (await relay.attach("clerk")).result(PATIENCE) == ["first", "second"]

    (question,) = await relay.questions(agent="editor")
    await relay.answer(question, "Insects")
    await relay.send("#desk", "fly")
    parent = await relay.attach("editor")
    assert await parent.result(PATIENCE) == ["Insects", "BEES fly", "MOTHS fly", "WASPS fly"]
    assert (await parent.status()).usage.tokens == 30
