"""Large payloads: what is read or written at once is bounded, and all of it arrives."""

import asyncio

import pytest

from relay_actors import Action, ActionFailed, Relay, Settings
from relay_actors.store.transport.link import Link
from tests.delivery.support import Nothing, one_and_four_shards, parked, results, stored
from tests.faults.support import dead_letters, eventually
from tests.support.effects import until
from tests.transfer.support import copy

SIZE, COUNT = 200_000, 48
TEXTS = [f"{number:02}".ljust(SIZE, "x") for number in range(COUNT)]
NUMBERS = list(range(COUNT))
INPUT = "x" * SIZE


def number_of(text):
    assert len(text) == SIZE
    return int(text[:2])


def size_of(value):
    return (
        sum(map(size_of, value))
        if isinstance(value, list | tuple)
        else len(value)
        if isinstance(value, str | bytes)
        else 0
    )


@pytest.fixture
def bounded(monkeypatch):
    """Fails the test if any one request or reply held as much as half of the texts."""
    sizes, run = [], Link.run

    async def measured(link, calls, timeout):
        replies = await run(link, calls, timeout)
        sizes.extend(map(size_of, (*calls, *replies)))
        return replies

    monkeypatch.setattr(Link, "run", measured)
    yield
    assert SIZE < max(sizes) < SIZE * COUNT / 2


@one_and_four_shards
async def test_a_backlog_of_large_calls_is_claimed_answered_and_listed(bounded, app, relay, serve):
    echo, heard = app.register_action("echo", lambda ctx, text: text), []
    app.listener(echo.completed(), group="all")(lambda ctx, event: heard.append(number_of(event.output)))
    calls = await asyncio.gather(*(relay.invoke(echo, text) for text in TEXTS))
    await (await serve()).catch_up()

    assert list(map(number_of, await results(calls))) == NUMBERS
    events = relay.events(echo.invoked(), after="oldest", follow=False)
    assert sorted([number_of(event.input) async for event in events]) == NUMBERS
    await until(lambda: len(heard) >= COUNT)
    assert sorted(heard) == NUMBERS


async def test_a_large_inbox_and_a_large_log_are_read_and_replayed(bounded, app, relay, serve):
    @app.agent("reader")
    async def reader(ctx) -> list[int]:
        numbers = [number_of((await ctx.receive(str)).data) for _ in TEXTS]
        await ctx.receive(bool)
        return numbers

    agent = await relay.spawn(reader)
    await asyncio.gather(*map(agent.send, TEXTS))
    first = await serve()
    await agent.wait_for_idle()
    await first.__aexit__()
    await serve()
    await agent.send(True)

    assert await agent.result() == NUMBERS
    assert [
        number_of(e.data) async for e in agent.events() if e.type == "message.received" and e.data is not True
    ] == NUMBERS


@one_and_four_shards
async def test_many_large_steps_and_calls_that_end_at_once_are_committed(bounded, app, relay, serve):
    echo = app.register_action("echo", lambda ctx, text: text)

    async def text_of(number: int) -> str:
        return TEXTS[number]

    @app.agent("wide")
    async def wide(ctx) -> list[int]:
        texts = await asyncio.gather(*(ctx.step("text", text_of, number) for number in NUMBERS))
        return list(map(number_of, await asyncio.gather(*(ctx.call(echo, text) for text in texts))))

    await serve()
    assert await (await relay.spawn(wide)).result() == NUMBERS


async def test_large_questions_history_and_dead_letters_are_listed_whole(bounded, app, relay, serve):
    @app.agent("asker")
    async def asker(ctx, number: int) -> bool:
        return await ctx.ask("well?", details=TEXTS[number])

    @app.action("fail")
    async def fail(ctx, text: str) -> None:
        raise ValueError("no")

    await serve()
    await parked([await relay.spawn(asker, number) for number in NUMBERS])
    for text in TEXTS:
        await relay.send("#news", text)
        await relay.invoke(fail, text)

    assert sorted(number_of(each.details) for each in await relay.questions()) == NUMBERS
    assert [number_of(each.data) for each in await relay.channel("#news").history()] == NUMBERS
    assert sorted(number_of(each.payload) for each in await dead_letters(relay, COUNT)) == NUMBERS


@one_and_four_shards
async def test_a_large_broadcast_reaches_every_member(bounded, app, relay, serve):
    @app.agent("member")
    async def member(ctx) -> int:
        return number_of((await ctx.receive(str)).data)

    await serve()
    members = await asyncio.gather(*(relay.spawn(member) for _ in NUMBERS))
    await asyncio.gather(*map(relay.channel("#all").join, members))
    await relay.send("#all", TEXTS[7])
    assert await results(members) == [7] * COUNT


@pytest.mark.parametrize("payloads", [TEXTS, list(range(700))], ids=["large", "many"])
async def test_every_message_that_is_unread_at_an_exit_is_a_dead_letter_until_a_retry(payloads, app, relay, serve):
    tries = []

    @app.agent("late")
    async def late(ctx) -> bool:
        if not tries:
            raise ValueError("not yet")
        return [(await ctx.receive()).data for _ in payloads] == payloads

    async def unread():
        return [letter for letter in await relay.dead_letters(limit=1000) if letter.code == "unread"]

    agent = await relay.spawn(late)
    await asyncio.gather(*map(agent.send, payloads))
    await serve()
    assert (await agent.wait_for_exit()).cause == "failed"
    letters = await eventually(unread, lambda letters: len(letters) >= len(payloads))
    assert [letter.payload for letter in letters] == payloads

    tries.append(1)
    assert await (await relay.retry(agent.name)).result() is True
    assert await unread() == []


@pytest.fixture(params=["action", "actor"])
def reporter(request, app):
    """Reports twenty times, and then fails."""

    async def report(ctx, text: str) -> None:
        for number in range(20):
            await ctx.progress(number)
        raise ValueError("no")

    if request.param == "action":
        return app.register_action("report", report)
    return app.actor("desk", state=Nothing).action("report")(report).key("a")


async def progress_in(relay, reporter):
    events = relay.events(reporter.progress(), after="oldest", follow=False)
    return [(event.data, event.input == INPUT) async for event in events]


REPORTS = [(number, True) for number in range(20)]


async def test_progress_events_carry_an_input_that_is_stored_once(reporter, server, namespace, app, relay, serve):
    live, durable = [], []

    @app.listener(reporter.progress(), group="watcher", retries=0)
    async def watch(ctx, event):
        durable.append((event.data, event.input == INPUT))
        if len(durable) == 20:
            raise ValueError("no")

    await relay.add_listener(reporter.progress(), lambda event: live.append((event.data, event.input == INPUT)))
    await serve()
    await relay.invoke(reporter, INPUT)
    letters = {letter.type: letter for letter in await dead_letters(relay, 2)}
    await until(lambda: len(live) == 20)

    assert live == durable == await progress_in(relay, reporter) == REPORTS
    assert letters["call"].payload == INPUT
    assert sum(server.ask("MEMORY", "USAGE", key, "SAMPLES", 0) for key in stored(server, namespace, "*")) < 10 * SIZE
    server.ask("DEL", *stored(server, namespace, "inputs"))  # A letter outlasts the feed, and what the feed shares.
    await relay.redrive(letters["event"])
    await until(lambda: len(durable) == 21)
    assert durable[20] == (19, True)


@pytest.mark.parametrize(("shards", "new_shards"), [(1, 4), (4, 3)])
async def test_progress_events_keep_their_input_in_a_copy(new_shards, reporter, server, namespace, relay, serve):
    worker = await serve()
    for _ in range(4):
        await relay.invoke(reporter, INPUT)
    await dead_letters(relay, 4)
    await worker.__aexit__()
    async with Relay(server.url, namespace=await copy(server, namespace, new_shards)) as other:
        assert sorted(await progress_in(other, reporter)) == sorted(REPORTS * 4)


async def test_a_turn_that_would_make_too_large_a_commit_fails_and_records_nothing(app, connect, serve):
    notes = app.actor("notes", state=Nothing)

    @notes.action("flood")
    async def flood(ctx, count: int) -> None:
        for _ in range(count):
            await ctx.invoke(Action("unserved"), "x" * 998, delay=3600)

    relay = await connect(settings=Settings(max_payload_bytes=1000))
    await serve(relay=relay)
    await relay.call(flood.key("a"), 8)
    with pytest.raises(ActionFailed, match="may record and send 8000 bytes"):
        await relay.call(flood.key("a"), 9)
    await relay.call(flood.key("a"), 0)

    async def invoked():
        return [event async for event in relay.events(Action("unserved").invoked(), after="oldest", follow=False)]

    assert len(await eventually(invoked, lambda events: len(events) >= 8)) == 8


async def test_a_tenants_pages_are_right_and_bounded_behind_many_entries_of_others(
    bounded, app, relay, serve, monkeypatch
):
    @app.agent("asker")
    async def asker(ctx, sizes: list[int]) -> None:
        await asyncio.gather(*(ctx.ask(str(number), details="x" * size) for number, size in enumerate(sizes)))

    @app.action("fail")
    async def fail(ctx, text: str) -> None:
        raise ValueError("no")

    await serve()
    count = 0
    for tenant, sizes in (("acme", [1]), ("other", [0] * 300), ("acme", [2, 3]), ("other", [SIZE] * 30), ("acme", [4])):
        await relay.spawn(asker, sizes, tenant=tenant)
        await asyncio.gather(*(relay.invoke(fail, "x" * size, tenant=tenant) for size in sizes))
        count += len(sizes)
        await eventually(relay.overview, lambda now: now.questions == now.dead_letters == count)  # noqa: B023

    sent, run = [], Link.run

    async def counted(link, calls, timeout):
        sent.extend(call for call in calls if call[0] in ("agents/read_questions", "admin/read_range"))
        return await run(link, calls, timeout)

    monkeypatch.setattr(Link, "run", counted)
    for view, only in ((relay, {"tenant": "acme"}), (relay.for_tenant("acme"), {})):
        questions, letters, after = [], [], None
        while page := await view.questions(limit=1, after=questions[-1] if questions else None, **only):
            questions += page
        while not letters or after:
            page = await view.dead_letters(limit=1, after=after, **only)
            letters, after = [*letters, *page], page.next
        assert sorted(len(each.details) for each in questions) == [1, 2, 3, 4]
        assert sorted(len(each.payload) for each in letters) == [1, 2, 3, 4]

    # What a script skips shows in no reply. 300 small entries take two pages, and 6 MB at least five more.
    for listing in (relay.questions, relay.dead_letters):
        sent.clear()
        assert not list(await listing(tenant="nobody"))
        assert len(sent) >= 6
