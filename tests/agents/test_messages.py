import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pytest

from relay_actors import AgentExited, Caller
from tests.agents.support import idle, log_of, logged, stop


@dataclass
class Approve:
    id: int


@dataclass
class Reject:
    id: int


@pytest.fixture
def doubler(app):
    @app.agent("doubler")
    async def doubler(ctx):
        while (message := await ctx.receive(int)).data:
            await ctx.reply(message, 2 * message.data)

    return doubler


async def test_receive_takes_the_oldest_of_its_type_and_leaves_the_others_in_order(app, relay, serve):
    @app.agent("sorter")
    async def sorter(ctx):
        rejection = await ctx.receive(Reject)
        assert (rejection.data, rejection.sender) == (Reject(2), Caller("sdk"))
        return [(await ctx.receive()).data for _ in range(3)]

    await serve()
    agent = await relay.spawn(sorter)
    for data in ("text", Approve(1), Reject(2), Reject(3)):
        await agent.send(data)
    assert await agent.result() == ["text", {"id": 1}, {"id": 3}]


async def test_a_message_is_found_behind_pages_of_others(app, relay, serve):
    @app.agent("picky")
    async def picky(ctx):
        return (await ctx.receive(str)).data

    agent = await relay.spawn(picky)
    await asyncio.gather(*(agent.send(number) for number in range(520)))
    await serve(linger=0)
    await idle(agent)
    await agent.send("needle")
    assert await agent.result() == "needle"


async def test_a_receive_that_times_out_takes_nothing(app, relay, serve):
    @app.agent("impatient")
    async def impatient(ctx):
        with pytest.raises(TimeoutError):
            await ctx.receive(timeout=0.01)
        await ctx.progress("gave up")
        return (await ctx.receive(timeout=1000)).data

    await serve()
    agent = await relay.spawn(impatient)
    await logged(agent, "agent.progress")
    await agent.send("late")
    assert await agent.result() == "late"


async def test_messages_that_came_in_time_beat_timeouts_however_late_a_worker_looks(app, relay, serve):
    @app.agent("pair")
    async def pair(ctx):
        return [message.data for message in await asyncio.gather(*(ctx.receive(timeout=1) for _ in range(2)))]

    worker = await serve()
    agent = await relay.spawn(pair)
    await idle(agent)
    await stop(worker)
    await asyncio.gather(agent.send(1), agent.send(2))
    if datetime.now(UTC) - (await logged(agent, "operation.started")).at > timedelta(seconds=0.99):
        pytest.skip("the machine is too busy to send the messages in time")
    await asyncio.sleep(1)

    await serve()
    assert await agent.result() == [1, 2]


async def test_a_receive_that_loses_a_race_takes_nothing(app, relay, serve):
    @app.agent("racer")
    async def racer(ctx):
        winner, message = await ctx.first(ctx.receive(Reject), ctx.receive(Approve))
        return [winner, message.data.id, (await ctx.receive(Reject)).data.id]

    agent = await relay.spawn(racer)
    await agent.send(Approve(1))
    await agent.send(Reject(2))
    await serve()
    assert await agent.result() == [1, 1, 2]


async def test_each_request_gets_its_own_reply(relay, serve, doubler):
    await serve()
    agent = await relay.spawn(doubler)
    assert await asyncio.gather(*(agent.request(number) for number in range(1, 6))) == [2, 4, 6, 8, 10]
    assert len(await log_of(agent, "message.replied")) == 5


async def test_a_request_ends_at_its_timeout_or_at_the_exit(relay, serve, doubler):
    await serve()
    agent = await relay.spawn(doubler)
    with pytest.raises(TimeoutError, match="a reply"):
        await agent.request("not a number", timeout=0.01)
    with pytest.raises(AgentExited, match="without a reply"):
        await agent.request(0)
    with pytest.raises(AgentExited):
        await agent.request(1)


async def test_an_agent_gets_the_reply_to_a_request_as_a_value_and_to_a_message_as_a_message(
    app, relay, serve, doubler
):
    @app.agent("asker")
    async def asker(ctx):
        other = await ctx.attach("doubler", doubler)
        answer = await other.request(1)
        sent = await other.send(2)
        reply = await ctx.receive()
        return [answer, reply.data, reply.sender.name, reply.thread == sent]

    await serve()
    other = await relay.spawn(doubler, name="doubler")
    assert await (await relay.spawn(asker)).result() == [2, 4, "doubler", True]
    assert len(await log_of(other, "message.received")) == 2
