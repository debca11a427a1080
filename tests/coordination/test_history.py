"""Reactions, and search in a channel's history."""

import asyncio

import pytest

from relay_actors import ActionDenied, BlockingRelay, LimitExceeded, NotFound, Relay, Settings
from tests.coordination.variants import also_replayed
from tests.transfer.support import copy


async def found(channel, query, **options):
    return [each.data for each in await channel.search(query, **options)]


async def test_a_search_wants_every_word_in_any_case_and_pages_back(relay):
    said = ["Grüße an ACME", {"lead": "acme", "notes": ['a "renewal"', 1200]}, "acme.* renewal", "other"]
    for data in said:
        await relay.send("#sales", data)
    await relay.acting_as("ada").send("#sales", "Acme again")
    await asyncio.gather(*(relay.send("#sales", number) for number in range(300)))
    sales = relay.channel("sales")

    assert await found(sales, "RENEWAL acme") == said[1:3]
    assert await found(sales, "gru\u0308sse") == said[:1]
    assert await found(sales, '"renewal" 1200') == said[1:2]
    assert await found(sales, ".*") == said[2:3]
    assert await found(sales, "lead") == []
    assert await found(sales, "acme", sender="ada") == ["Acme again"]
    page = await sales.search("acme", limit=2)
    assert [each.data for each in page] == [said[2], "Acme again"]
    assert await found(sales, "acme", before=page[0]) == said[:2]


async def test_a_search_gives_no_more_than_a_payload_holds(connect):
    relay = await connect(settings=Settings(max_payload_bytes=1000))
    for letter in "abc":
        await relay.send("#big", letter * 400)
    page = await relay.channel("big").search("")
    assert [each.data[0] for each in page] == ["b", "c"]
    assert await found(relay.channel("big"), "", before=page[0]) == ["a" * 400]


async def test_each_caller_has_a_reaction_once_and_only_changes_are_events(relay):
    start, id = await relay.cursor(), await relay.send("#crew", "ship it?")
    await relay.send("#crew", "later")
    ada, bob = (relay.acting_as(name).channel("#crew") for name in ("ada", "bob"))
    for channel, emoji in [(ada, "👍"), (ada, "👍"), (bob, "👍"), (bob, "eyes")]:
        await channel.react(id, emoji)
    await ada.react(id, "eyes", remove=True)
    assert [each.reactions for each in await ada.history()] == [{"👍": ("ada", "bob"), "eyes": ("bob",)}, {}]

    await bob.react((await bob.search("ship"))[0], "eyes", remove=True)
    events = [each async for each in relay.events("message.reacted", start, follow=False)]
    assert [(each.sender.name, each.emoji, each.removed) for each in events] == [
        ("ada", "👍", False),
        ("bob", "👍", False),
        ("bob", "eyes", False),
        ("bob", "eyes", True),
    ]
    assert {(each.channel, each.message_id) for each in events} == {("#crew", id)}


@also_replayed
async def test_an_agent_replays_what_it_found_and_does_not_react_again(app, relay, serve):
    @app.agent("reader")
    async def reader(ctx) -> list:
        [task] = await ctx.search("#crew", "task")
        await ctx.react(task, "eyes")
        with pytest.raises(NotFound):
            await ctx.react("gone", "eyes", channel="#crew")
        with pytest.raises(ValueError, match="only a message in a channel"):
            await ctx.react(await ctx.receive(), "eyes")
        return [task.data, task.reactions, [each.data for each in await ctx.search("#crew", "task")]]

    crew, id = relay.channel("#crew"), await relay.send("#crew", "task 1")
    await crew.react(id, "+1")
    await serve(linger=0)
    agent = await relay.spawn(reader, name="reader-1")
    await agent.wait_for_idle()
    assert (await crew.history())[0].reactions == {"+1": ("sdk",), "eyes": ("reader-1",)}

    await relay.acting_as("reader-1").channel("#crew").react(id, "eyes", remove=True)
    await relay.send("#crew", "task 2")
    await agent.send("go on")
    assert await agent.result() == ["task 1", {"+1": ["sdk"]}, ["task 1", "task 2"]]
    assert (await crew.history())[0].reactions == {"+1": ("sdk",)}


async def test_reactions_are_bounded_and_go_with_their_messages(server, namespace):
    async with Relay(server.url, namespace=namespace, settings=Settings(max_channel_history=2)) as relay:
        crew, (first, second) = relay.channel("#crew"), [await relay.send("#crew", number) for number in range(2)]
        await asyncio.gather(*(crew.react(first, str(number)) for number in range(1000)))
        with pytest.raises(LimitExceeded, match="1000 reactions"):
            await crew.react(first, "more")
        for emoji in ("", "a\tb", "x" * 65):
            with pytest.raises(ValueError, match="a reaction"):
                await crew.react(second, emoji)
        with pytest.raises(ActionDenied):
            await relay.for_tenant("acme").channel("#crew").react(second, "+1")
        await crew.react(second, "+1")

        key = f"{namespace}:{{0}}:reactions:#crew"
        await relay.send("#crew", 2)
        assert server.ask("ZCARD", key) == 1
        with pytest.raises(NotFound):
            await crew.react(first, "+1")
        await relay.send("#crew", 3)
        assert not server.ask("EXISTS", key)


async def test_a_copy_in_other_shards_has_them(server, namespace):
    def react():
        with BlockingRelay(server.url, namespace=namespace, shards=1) as relay:
            for name in ("#a", "#b", "#c"):
                relay.channel(name).react(relay.send(name, "hello"), name)
            return [relay.channel(name).search("HELLO") for name in ("#a", "#b", "#c")]

    before = await asyncio.to_thread(react)
    async with Relay(server.url, namespace=await copy(server, namespace, 5)) as moved:
        assert [await moved.channel(name).history() for name in ("#a", "#b", "#c")] == before
    assert [page[0].reactions for page in before] == [{name: ("sdk",)} for name in ("#a", "#b", "#c")]
