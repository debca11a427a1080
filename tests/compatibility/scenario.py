"""A namespace left in the middle of everything, and how it must go on.

The stored namespaces were written by this code, so its names, steps and payloads may be added to but never changed.
"""

import asyncio
from collections import Counter
from contextlib import aclosing
from dataclasses import dataclass, field
from datetime import timedelta

import pytest

from relay_actors import ActionFailed, App, Conflict, Idle, Settings, Usage, Worker

CENTURY = timedelta(days=36500)
SETTINGS = Settings(call_retention=CENTURY, feed_retention=CENTURY, agent_retention=CENTURY, listener_absence=CENTURY)
PATIENCE = 60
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


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.02)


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
        parent = await relay.spawn(editor, ["bees", "moths", "wasps"], name="editor")
        await relay.once("question.asked", PATIENCE, after="oldest")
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
    assert not await relay.dead_letters()


async def _calls_end(relay):
    for number, key in [(100, "delayed"), *((number, f"call-{number}") for number in [*FINISHED, *WAITING])]:
        call = await relay.invoke(double, number, idempotency_key=key)
        assert not call.created
        assert await call.result(PATIENCE) == 2 * number
    far_off = await relay.invoke(double, 200, idempotency_key="far-off")
    assert not far_off.created
    assert await far_off.cancel()
    (letter,) = await relay.dead_letters()
    assert await (await relay.redrive(letter)).result(PATIENCE) == 7


async def _agents_end(relay):
    for name in ["finished", *(f"queued-{number}" for number in range(8))]:
        assert await (await relay.attach(name)).result(PATIENCE) == "QUICK"

    await relay.send("clerk", "second", idempotency_key="second")
    await relay.send("clerk", "done")
    assert await (await relay.attach("clerk")).result(PATIENCE) == ["first", "second"]

    (question,) = await relay.questions()
    await relay.answer(question, "Insects")
    await relay.send("#desk", "fly")
    parent = await relay.attach("editor")
    assert await parent.result(PATIENCE) == ["Insects", "BEES fly", "MOTHS fly", "WASPS fly"]
    assert (await parent.status()).usage.tokens == 30


async def feed_of(relay):
    """Every event so far, while nothing else happens."""
    events, end = [], await relay.cursor()
    async with asyncio.timeout(PATIENCE), aclosing(relay.events(after="oldest")) as feed:
        while not events or events[-1].cursor != end:
            events.append(await anext(feed))
    return events
