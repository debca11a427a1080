import asyncio
import json

import pytest

from tests.agents.support import World, idle, log_of, logged


@pytest.fixture
def tree(app):
    @app.agent("tree")
    async def tree(ctx, depth: int) -> int:
        await ctx.emit("text.delta", ctx.name)
        kids = [await ctx.spawn(tree, depth - 1, name=f"{ctx.name}.{n}") for n in range(2 if depth else 0)]
        return 1 + sum(await asyncio.gather(*(kid.result() for kid in kids)))

    return tree


async def collected(events):
    return [event async for event in events]


async def test_the_log_tells_the_story_once_live_and_later(app, relay, serve):
    world = World()

    @app.agent("teller")
    async def teller(ctx, topic: str) -> str:
        await ctx.progress(0.5)
        await ctx.emit("note.made", {"on": topic})
        return await world.step(ctx, "work")

    agent = await relay.spawn(teller, "owls")
    live = asyncio.create_task(collected(agent.events()))
    await serve()
    events = await live

    assert [event.type for event in events] == [
        "agent.spawned",
        "agent.ready",
        "agent.progress",
        "note.made",
        "step.completed",
        "agent.result",
        "agent.exited",
    ]
    assert events == await collected(agent.events())
    assert {(event.agent, event.kind, event.parent) for event in events} == {(agent.name, "teller", None)}
    assert json.loads(events[3].to_json())["data"] == {"on": "owls"}
    for index, event in enumerate(events):
        assert await collected(agent.events(after=event.cursor)) == events[index + 1 :]
    with pytest.raises(ValueError, match="must be the cursor"):
        await collected(agent.events(after="yesterday"))


async def test_only_a_public_emit_reaches_the_feed(app, relay, serve):
    @app.agent("teller")
    async def teller(ctx):
        with pytest.raises(ValueError, match="of your own"):
            await ctx.emit("agent.result", 1)
        await ctx.emit("note.made", "private")
        await ctx.emit("note.made", "public", public=True)

    await serve()
    agent = await relay.spawn(teller)
    event = await relay.once("note.made", after="oldest")
    assert (event.data, event.id) == ("public", (await logged(agent, "note.made", 2)).id)


async def test_without_follow_events_end_at_the_present(app, relay, serve):
    @app.agent("sleeper")
    async def sleeper(ctx):
        await ctx.receive()

    await serve()
    agent = await relay.spawn(sleeper)
    await idle(agent)
    for children in (False, True):
        events = await log_of(agent, children=children)
        assert [event.type for event in events] == ["agent.spawned", "agent.ready", "agent.idle"]


async def test_descendants_are_woven_in_one_order_live_later_and_from_any_cursor(relay, serve, tree):
    agent = await relay.spawn(tree, 2, name="t")
    live = asyncio.create_task(collected(agent.events(children=True)))
    await serve()
    events = await live

    names = {"t", "t.0", "t.1", "t.0.0", "t.0.1", "t.1.0", "t.1.1"}
    assert {event.agent for event in events} == names
    for name in names:
        own = await log_of(await relay.attach(name))
        assert [event.id for event in events if event.agent == name] == [event.id for event in own]
    assert events == await collected(agent.events(children=True)) == await log_of(agent, children=True)
    for index in range(0, len(events), 11):
        assert await collected(agent.events(after=events[index], children=True)) == events[index + 1 :]
