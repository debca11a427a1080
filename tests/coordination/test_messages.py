"""Messages to one agent, and the predicates over all messages."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass

import pytest

from relay_actors import AgentExited, Caller, Conflict, LimitExceeded, NotFound, Settings, messages
from tests.coordination.variants import also_replayed


@dataclass
class Approve:
    lead: int


@dataclass
class Reject:
    lead: int


async def selected(relay, predicate):
    """The data of the messages so far that `predicate` selects. They must all be in the channel #crew."""
    await relay.send("#crew", "end")
    found = []
    async with aclosing(relay.events(predicate | messages().where(lambda e: e.data == "end"), "oldest")) as events:
        while (data := (await anext(events)).data) != "end":
            found.append(data)
    return found


@also_replayed
async def test_messages_from_each_sender_arrive_in_order(app, collector, relay, serve):
    @app.agent("talker")
    async def talker(ctx) -> None:
        for number in range(10):
            await ctx.send("hearer", [ctx.name, number])

    await serve()
    await serve()
    hearer = await relay.spawn(collector, name="hearer")
    talkers = [await relay.spawn(talker, name=name) for name in "ab"]
    await asyncio.gather(*(relay.send(hearer, ["client", number]) for number in range(10)))
    for each in talkers:
        await each.wait_for_exit()
    await hearer.send("end")
    heard = await hearer.result()
    for sender in ("a", "b", "client"):
        assert [number for name, number in heard if name == sender] == list(range(10))


async def test_an_idempotency_key_makes_one_message(collector, relay, serve):
    agent = await relay.spawn(collector, channels=["#crew"])
    for to in (agent, "#crew"):
        assert len({await relay.send(to, "once", idempotency_key="k") for _ in range(2)}) == 1
        with pytest.raises(Conflict):
            await relay.send(to, "other", idempotency_key="k")
    await relay.send("#crew", "end")
    await serve()
    assert await agent.result() == ["once", "once"]


async def test_a_message_that_cannot_be_delivered_is_refused(collector, connect):
    relay = await connect(settings=Settings(max_inbox=1))
    agent = await relay.spawn(collector)
    await relay.send(agent, 1)
    with pytest.raises(LimitExceeded, match="max_inbox"):
        await relay.send(agent, 2)
    await agent.release()
    with pytest.raises(AgentExited):
        await relay.send(agent, 3)
    with pytest.raises(NotFound):
        await relay.send("nobody", 4)


@also_replayed
async def test_an_agent_hears_that_its_message_was_refused(app, relay, serve):
    @app.agent("talker")
    async def talker(ctx) -> str:
        try:
            return await ctx.send("nobody", "hello")
        except NotFound as error:
            return error.code

    await serve()
    assert await (await relay.spawn(talker)).result() == "not_found"


@also_replayed
async def test_a_handler_messages_its_caller(app, relay, serve):
    @app.action("report")
    async def report(ctx, lead: int) -> None:
        await ctx.relay.send(ctx.caller, Approve(lead))

    @app.agent("scorer")
    async def scorer(ctx) -> tuple[Approve, Caller]:
        await ctx.call(report, 7)
        message = await ctx.receive(Approve)
        return message.data, message.sender

    await serve()
    assert await (await relay.spawn(scorer)).result() == (Approve(7), Caller("report", "action"))


@also_replayed
async def test_messages_of_the_same_shape_are_told_apart_by_their_class(app, relay, serve):
    @app.agent("judge")
    async def judge(ctx) -> list[int]:
        return [(await ctx.receive(wanted)).data.lead for wanted in (Reject, Approve, Approve)]

    agent = await relay.spawn(judge)
    for data in (Approve(1), Reject(2), {"lead": 3}):
        await relay.send(agent, data)
    await serve()
    assert await agent.result() == [2, 1, 3]


async def test_a_mention_is_of_a_whole_name(relay):
    hits = ["@eng look", "ask @eng.", "(@ops, @eng)", {"text": "hi @eng"}]
    for data in [*hits, "@engineer", "@eng-2", "me@eng", "eng", {"note": "@eng"}]:
        await relay.send("#crew", data)
    await relay.send("#crew", 42, mentions=["eng"])
    assert await selected(relay, messages().mentions("eng")) == [*hits, 42]


async def test_messages_are_selected_by_type(relay):
    for data in (Approve(1), Reject(2), "text"):
        await relay.send("#crew", data)
    assert await selected(relay, messages(Reject)) == [Reject(2)]


async def test_messages_are_selected_by_channel_sender_and_recipient(app, collector, connect, relay, serve):
    @app.agent("talker")
    async def talker(ctx) -> None:
        await ctx.send("#other", "from an agent")

    await serve()
    agent = await relay.spawn(collector)
    await relay.send("#crew", "in the crew")
    await relay.send(agent, "direct")
    await (await connect(name="boss")).send("#other", "from the boss")
    await relay.spawn(talker)
    for predicate, data in [
        (messages().in_channel("#crew"), "in the crew"),
        (messages().sent_to(agent), "direct"),
        (messages().in_channel("#other").sent_by("boss"), "from the boss"),
        (messages().sent_by(talker), "from an agent"),
    ]:
        assert (await relay.once(predicate, after="oldest")).data == data
        with pytest.raises(TimeoutError):
            await relay.once(predicate.where(lambda event, data=data: event.data != data), 0.05, after="oldest")
