"""What ends undone, or is dropped, leaves a trace."""

import asyncio
import io
from dataclasses import dataclass

import pytest

from relay_actors import ActionFailed, AgentExited, NotFound, Relay, Settings, Worker
from relay_actors.store.transfer import export_namespace, import_namespace
from relay_actors.testing import Testbed
from tests.faults.support import dead_letters, eventually


@dataclass
class Cart:
    pass


@pytest.fixture
def mail(app):
    @app.action("mail")
    async def mail(ctx, text: str) -> None:
        raise ConnectionError("the mail server is away")

    return mail


async def test_a_failure_that_nobody_waits_for_is_a_dead_letter_whoever_invoked_it(app, relay, serve, mail):
    @app.actor("cart", state=Cart).action("check_out")
    async def check_out(ctx) -> None:
        await ctx.invoke(mail, "from an actor")

    @app.action("sign_up")
    async def sign_up(ctx) -> None:
        await ctx.relay.invoke(mail, "from an action")

    @app.listener(sign_up.completed(), group="welcome")
    async def welcome(ctx, event) -> None:
        await ctx.relay.invoke(mail, "from a listener")

    @app.agent("order")
    async def order(ctx) -> None:
        await ctx.invoke(mail, "from an agent")

    await serve()
    await relay.call(check_out.key("ada"))
    await relay.call(sign_up)
    await relay.spawn(order)
    await relay.invoke(mail, "from a client")

    letters = await dead_letters(relay, 5)
    senders = ["an actor", "an action", "a listener", "an agent", "a client"]
    assert sorted(letter.payload for letter in letters) == sorted(f"from {each}" for each in senders)
    assert {(letter.type, letter.name, letter.error_type) for letter in letters} == {
        ("call", "mail", "ConnectionError")
    }


async def test_a_failure_that_its_caller_has_heard_of_is_no_dead_letter(app, mail):
    @app.agent("order")
    async def order(ctx) -> None:
        await (await ctx.invoke(mail, "an agent's")).result()

    async with Testbed(app) as bed:
        relay = bed.relay
        with pytest.raises(ActionFailed):
            await relay.call(mail, "called")
        with pytest.raises(AgentExited):
            await (await relay.spawn(order)).result()
        await (await relay.invoke(mail, "cancelled", delay=60)).cancel()
        late = await relay.invoke(mail, "read late")
        await bed.settle()
        with pytest.raises(ActionFailed):
            await relay.invocation(late.id).result()  # An onlooker's read changes nothing.
        assert [letter.payload for letter in await relay.dead_letters()] == ["read late"]

        with pytest.raises(ActionFailed):
            await late.result()
        assert not await relay.dead_letters()


@pytest.fixture
def order(app):
    @app.agent("order")
    async def order(ctx) -> str:
        if not (await ctx.receive(bool)).data:
            return "shipped"
        return (await ctx.receive(str)).data

    return order


async def test_messages_that_an_agent_exits_without_reading_are_dead_letters(relay, serve, order):
    agent = await relay.spawn(order, name="order", channels=["#all"])
    for number in range(300):
        await agent.send(f"change {number}")
    await relay.send("#all", "news, which the channel keeps")
    await agent.send(False)
    await serve()
    assert await agent.result(60) == "shipped"

    letters = (await relay.dead_letters(limit=1000)).items
    assert [letter.payload for letter in letters] == [f"change {number}" for number in range(300)]
    assert {(letter.type, letter.name, letter.code) for letter in letters} == {("message", "order", "unread")}

    again = await relay.spawn(order, name="order", if_exists="replace")
    await relay.redrive(letters[7])
    await again.send(True)
    assert await again.result(60) == "change 7"


async def test_a_retry_reads_those_messages_and_takes_their_letters_back(relay, serve, order):
    agent = await relay.spawn(order)
    await agent.send("change the address")
    await agent.release()
    assert [letter.payload for letter in await relay.dead_letters()] == ["change the address"]

    retried = await relay.retry(agent.name)
    assert not await relay.dead_letters()
    await serve()
    await retried.send(True)
    assert await retried.result(60) == "change the address"


async def test_a_retry_takes_its_letters_back_after_a_move_to_other_shards(server, namespace, order):
    names, file = [f"order-{number}" for number in range(6)], io.BytesIO()
    async with Relay(server.url, namespace=f"{namespace}-old", shards=1) as relay:
        for name in names:
            agent = await relay.spawn(order, name=name)
            await agent.send("change the address")
            await agent.release()
    await export_namespace(server.url, f"{namespace}-old", file)
    await import_namespace(server.url, namespace, file.getvalue().splitlines(), 3)
    async with Relay(server.url, namespace=namespace) as relay:
        for name in names[1:]:
            await relay.retry(name)
        assert [letter.name for letter in await relay.dead_letters()] == names[:1]


@pytest.fixture
def pay(app):
    @app.action("pay")
    async def pay(ctx, number: int) -> int:
        return number

    return pay


async def outputs(relay, pay, after):
    return [event.output async for event in relay.events(pay.completed(), after=after, follow=False)]


@pytest.mark.parametrize("cap", [{"feed_retention": 60}, {"max_feed_entries": 1}], ids=["by age", "by count"])
async def test_a_cursor_that_the_feed_has_dropped_events_after_is_refused(cap, app, pay):
    async with Testbed(app, settings=Settings(**cap)) as bed:
        relay = bed.relay
        empty = await relay.cursor()
        await relay.call(pay, 0)
        old = await relay.cursor()
        for number in range(1, 6):
            await relay.call(pay, number)
        current = await relay.cursor()
        await bed.skip(600)
        await bed.crash()  # A new worker trims at once.
        await bed.settle()
        after_trim, began = await relay.cursor(), bed.now()
        await bed.skip(1)
        await relay.call(pay, 6)

        for cursor in (empty, old):
            with pytest.raises(NotFound, match='Read from "oldest"'):
                await outputs(relay, pay, cursor)
        for start in (current, after_trim, began):
            assert await outputs(relay, pay, start) == [6]
        first = await relay.once("*", after="oldest")
        assert (await outputs(relay, pay, first))[-1] == 6


async def test_a_process_on_default_settings_follows_the_retention_that_a_worker_stored(app, server, namespace):
    async def kept(relay):
        await relay.send("#news", "more")
        return len(await relay.channel("#news").history(limit=1000))

    def connect(**settings):
        return Relay(server.url, namespace=namespace, settings=Settings(**settings))

    async with connect() as early:
        async with connect(max_channel_history=3) as relay, Worker(app, relay):
            pass
        async with connect() as late, Worker(app, late):
            assert [await kept(late) for _ in range(5)] == [1, 2, 3, 3, 3]
            await eventually(lambda: kept(early), lambda count: count == 3)

            async with connect(max_channel_history=1):  # A client changes nothing for others.
                assert await kept(late) == 3
            async with connect(max_channel_history=5) as relay, Worker(app, relay):
                await eventually(lambda: kept(late), lambda count: count == 5)


async def test_a_worker_on_default_settings_does_not_trim_a_feed_that_is_kept_longer(app, pay):
    async with Testbed(app, settings=Settings(feed_retention=30 * 86400)) as bed:
        await bed.relay.call(pay, 1)
        await bed.skip(3 * 86400)
        async with Relay(bed.url) as plain, Worker(app, plain):
            await asyncio.gather(plain.call(pay, 2), bed.settle())
            assert await outputs(plain, pay, "oldest") == [1, 2]
