"""Listening in the calling process: `add_listener`, `events` and `once`."""

import asyncio
from contextlib import aclosing

import pytest

from relay_actors import Action, Relay
from tests.behaviour.support import take, tasks_now

PING = Action("ping", input=int)


async def test_a_listener_is_live_on_return_and_hears_nothing_earlier(relay):
    heard = asyncio.Queue()
    await relay.invoke(PING, 1)
    await relay.add_listener(PING.invoked(), heard.put_nowait)
    await relay.invoke(PING, 2)

    assert [event.input for event in await take(heard, 1)] == [2]


async def test_every_listener_hears_every_event_once_from_any_client(relay, connect):
    by_handle, by_string = asyncio.Queue(), asyncio.Queue()
    await relay.add_listener(PING.invoked(), by_handle.put)
    await relay.add_listener("action.*", by_string.put_nowait)
    other = await connect()

    await asyncio.gather(*(other.invoke(PING, number) for number in range(300)))

    for heard in (by_handle, by_string):
        assert sorted(event.input for event in await take(heard, 300)) == list(range(300))


async def test_a_closed_listener_hears_no_more_and_may_close_itself(relay):
    closed, self_closed, witness = [], [], asyncio.Queue()

    async def first_only(event):
        self_closed.append(event)
        await subscription.close()

    async with await relay.add_listener("*", closed.append):
        subscription = await relay.add_listener("*", first_only)
    await relay.add_listener("*", witness.put_nowait)
    for _ in range(2):
        await asyncio.gather(*(relay.invoke(PING, number) for number in range(3)))
        await take(witness, 3)

    assert (len(closed), len(self_closed)) == (0, 1)


@pytest.mark.parametrize("error", [ValueError("oops"), asyncio.CancelledError()], ids=["error", "cancelled-future"])
async def test_a_handler_that_raises_is_logged_with_its_selector_and_goes_on(relay, caplog, error):
    heard = asyncio.Queue()

    async def handler(event):
        heard.put_nowait(event)
        if event.input == 1:
            raise error

    await relay.add_listener("action.invoked", handler)
    for number in (1, 2):
        await relay.invoke(PING, number)
        await take(heard, 1)

    assert caplog.text.count("The listener on 'action.invoked' failed") == 1


async def test_events_begin_at_the_call_and_not_at_the_first_step(relay):
    await relay.invoke(PING, 1)
    async with aclosing(relay.events(PING.invoked())) as events:
        await relay.invoke(PING, 2)
        assert [event.input for event in await take(events, 1)] == [2]


async def test_a_reader_that_goes_on_from_any_event_misses_and_repeats_nothing(relay, connect):
    after, seen = await relay.cursor(), []
    await asyncio.gather(*(relay.invoke(PING, number) for number in range(25)))
    other = await connect()

    for _ in range(25):
        event = await other.once(PING.invoked(), timeout=30, after=after)
        seen.append(event.input)
        after = event.cursor

    assert sorted(seen) == list(range(25))
    with pytest.raises(TimeoutError):
        await other.once(PING.invoked(), timeout=0.05, after=event)


async def test_a_match_is_found_behind_many_pages_of_other_events(relay):
    await asyncio.gather(*(relay.invoke(Action("noise")) for _ in range(1200)))
    await relay.invoke(PING, 1)

    assert (await relay.once(PING.invoked(), after="oldest")).input == 1


async def test_an_error_in_where_reaches_the_reader(relay):
    await relay.invoke(PING, 0)
    with pytest.raises(ZeroDivisionError):
        await relay.once(PING.invoked().where(lambda event: 1 / event.input), after="oldest")


async def test_what_is_no_cursor_is_refused(relay):
    cursor = await relay.cursor()
    for after in ("yesterday", "0-0", f"{cursor},0-0", cursor.rpartition(",")[0] + ",", 0):
        with pytest.raises(ValueError, match="after must be"):
            relay.events("*", after=after)


async def test_listening_leaves_nothing_behind(server, namespace):
    async with Relay(server.url, namespace=namespace) as relay:
        await relay.invoke(PING, 1)
        with server.client() as client:
            keys, tasks = set(client.keys(f"{namespace}:*")), tasks_now()

            await (await relay.add_listener("*", print)).close()
            cancelled = asyncio.create_task(relay.once("*"))
            with pytest.raises(TimeoutError):
                await relay.once("*", timeout=0.05)
            cancelled.cancel()
            await asyncio.wait([cancelled])

            assert tasks_now() <= tasks
            assert set(client.keys(f"{namespace}:*")) == keys
            assert client.xinfo_groups(*client.keys(f"{namespace}:*:feed")) == []


async def test_a_handler_that_expects_a_context_is_refused_at_once(relay):
    with pytest.raises(TypeError, match=r"a function of \(event\)"):
        await relay.add_listener("*", lambda ctx, event: None)


async def test_once_says_what_it_waited_for(relay):
    predicate = PING.completed().called_by(name="sdk").where(fn=lambda event: True)
    with pytest.raises(TimeoutError, match=r"no event matched Action\('ping'\)\.completed\(\).* within 0.01 s"):
        await relay.once(predicate, timeout=0.01)


async def test_once_finds_what_has_happened_however_short_its_timeout(relay):
    before = await relay.cursor()
    call = await relay.invoke(PING, 1)

    assert (await relay.once(PING.invoked(), timeout=0, after=before)).invocation_id == call.id
    with pytest.raises(TimeoutError, match="within 0 s"):
        await relay.once(PING.completed(), timeout=0, after=before)
