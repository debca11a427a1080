"""Channels: who gets a message, threads and history."""

import asyncio
from contextlib import suppress

import pytest

from relay_actors import AgentExited, LimitExceeded, NotFound, Settings, messages
from tests.coordination.variants import also_replayed


@also_replayed
async def test_each_member_gets_what_is_sent_after_it_joined_in_order(collector, relay, serve):
    await serve()
    await relay.send("#crew", "before all")
    early = [await relay.spawn(collector, channels=["#crew"]) for _ in range(3)]
    late = await relay.spawn(collector)
    await relay.send("#crew", "early")
    await relay.channel("#crew").join(late)
    await asyncio.gather(*(relay.send("#crew", data) for data in [*range(5), "end"]))
    for agent in early:
        assert await agent.result() == ["early", *range(5)]
    assert await late.result() == list(range(5))


@also_replayed
async def test_an_agent_joins_and_leaves_by_itself_and_does_not_hear_itself(app, relay, serve):
    @app.agent("guest")
    async def guest(ctx) -> list:
        await ctx.join("#crew")
        await ctx.send("#crew", "my own")
        await ctx.progress("in")
        first = await ctx.receive()
        await ctx.leave("#crew")
        await ctx.submit_result([], final=False)
        return [first.data, first.channel, first.sender.name, (await ctx.receive()).data]

    await serve()
    agent = await relay.spawn(guest)
    await relay.once("agent.progress", after="oldest")
    await relay.send("#crew", "welcome")
    await agent.wait_for_result()
    assert await relay.channel("#crew").members() == []
    await relay.send("#crew", "too late")
    await agent.send("direct")
    assert await agent.result() == ["welcome", "#crew", "sdk", "direct"]


@also_replayed
async def test_a_child_is_a_member_when_its_spawn_returns(app, collector, relay, serve):
    @app.agent("lead")
    async def lead(ctx) -> list:
        child = await ctx.spawn(collector, channels=["#crew"])
        for data in ("task", "end"):
            await ctx.send("#crew", data)
        return await child.result()

    await serve()
    assert await (await relay.spawn(lead)).result() == ["task"]


async def test_leaving_straight_after_a_spawn_holds_and_joining_again_works(app, relay, serve):
    @app.agent("leaver")
    async def leaver(ctx) -> None:
        await ctx.send("#crew", "this follows the spawn's join through the outbox")
        await ctx.receive()

    crew = relay.channel("#crew")
    agent = await relay.spawn(leaver, channels=["#crew"])
    await crew.leave(agent)
    await serve()
    await relay.once(messages(), after="oldest")
    assert await crew.members() == []
    await crew.join(agent)
    assert await crew.members() == [agent.name]


async def test_an_exit_frees_its_place_and_a_successor_inherits_nothing(collector, connect, serve):
    relay = await connect(settings=Settings(max_channel_members=1))
    crew = relay.channel("#crew")
    await relay.spawn(collector, name="a", channels=["#crew"])
    other = await relay.spawn(collector, name="b")
    with pytest.raises(LimitExceeded, match="max_channel_members"):
        await crew.join(other)

    await serve(relay=relay)
    await relay.spawn(collector, name="a", if_exists="replace")
    assert await crew.members() == []
    async with asyncio.timeout(30):
        while not await crew.members():
            with suppress(LimitExceeded):
                await crew.join(other)
    assert await crew.members() == ["b"]


async def test_only_a_living_agent_can_join(collector, relay):
    agent = await relay.spawn(collector)
    await agent.release()
    with pytest.raises(AgentExited):
        await relay.channel("#crew").join(agent)
    with pytest.raises(NotFound):
        await relay.channel("#crew").join("nobody")


async def test_a_member_with_a_full_inbox_holds_up_no_other(app, collector, connect, serve):
    @app.agent("deaf")
    async def deaf(ctx) -> None:
        await ctx.sleep(3600)

    relay = await connect(settings=Settings(max_inbox=1))
    await serve(relay=relay)
    full, hearing = [await relay.spawn(kind, channels=["#crew"]) for kind in (deaf, collector)]
    await full.send("fills it")
    await relay.send("#crew", "end")
    assert await hearing.result() == []
    async with asyncio.timeout(30):
        while not (letters := await relay.dead_letters()):
            pass
    assert [(letter.name, letter.code) for letter in letters] == [(full.name, "limit_exceeded")]


@also_replayed
async def test_a_reply_goes_to_the_thread_of_its_message(app, relay, serve):
    @app.agent("helper")
    async def helper(ctx) -> None:
        for _ in range(2):
            message = await ctx.receive()
            await ctx.reply(message, f"re: {message.data}")

    await serve()
    await relay.send("#crew", "unrelated")
    await relay.spawn(helper, channels=["#crew"])
    root = await relay.send("#crew", "first")
    await relay.once(messages().where(lambda event: event.data == "re: first"), after="oldest")
    await relay.send("#crew", "second", thread=root)
    await relay.once(messages().where(lambda event: event.data == "re: second"), after="oldest")
    thread = await relay.channel("#crew").history(thread=root)
    assert [(message.data, message.thread) for message in thread] == [
        ("first", None),
        ("re: first", root),
        ("second", root),
        ("re: second", root),
    ]


async def test_history_is_paged_backwards_and_bounded(connect):
    relay = await connect(settings=Settings(max_channel_history=300))
    crew = relay.channel("#crew")
    await asyncio.gather(*(relay.send("#crew", number) for number in range(310)))
    latest = await crew.history(limit=3)
    assert [message.data for message in latest] == [307, 308, 309]
    assert [message.data for message in await crew.history(limit=1000, before=latest[0])] == list(range(10, 307))
    with pytest.raises(ValueError, match="limit"):
        await crew.history(limit=0)
