"""One sender's messages and calls keep their order by any route, and a timeout is judged by when things were sent."""

import asyncio

import pytest

from relay_actors import ActionFailed
from tests.delivery.support import Nothing, completed, define_collector, name_in, one_and_four_shards, parked, results

# Time enough to stop a worker and send, on a busy machine.
TIMEOUT = 4


@one_and_four_shards
@pytest.mark.parametrize("sender", ["client", "action", "agent", "actor"])
async def test_messages_by_channels_and_direct_ones_arrive_as_they_were_sent(sender, shards, app, relay, serve):
    collector = define_collector(app)
    member = await relay.spawn(collector, 18, name=name_in(0, shards))
    channels = [name_in(shard % shards, shards, f"#news{shard}") for shard in (0, 1, 2)]
    for channel in channels:
        await relay.channel(channel).join(member)
    routes = [channels[1], member.name, channels[2], channels[1], channels[0], member.name] * 3

    async def send_all(by) -> None:
        for number, to in enumerate(routes):
            await by.send(to, number)

    async def handler(ctx) -> None:
        await send_all(ctx.relay if sender == "action" else ctx)

    action, agent = app.register_action("send", handler), app.agent("sender")(handler)
    turn = app.actor("desk", state=Nothing).action("send")(handler).key("a")
    await serve()
    if sender == "client":
        await send_all(relay)
    else:
        await (relay.spawn(agent) if sender == "agent" else relay.invoke(action if sender == "action" else turn))
    assert await member.result() == list(range(18))


@one_and_four_shards
async def test_with_no_worker_a_message_in_time_beats_its_timeout_and_a_late_one_does_not(app, relay, serve):
    @app.agent("waiter")
    async def waiter(ctx) -> list[str]:
        try:
            return [(await ctx.receive(str, timeout=TIMEOUT)).data]
        except TimeoutError:
            return ["timed out", (await ctx.receive(str)).data]

    async def group(channel):
        """Twenty members of the channel, and two more agents. Gives them, and the addresses that reach them all."""
        agents = await asyncio.gather(*(relay.spawn(waiter) for _ in range(22)))
        await asyncio.gather(*map(relay.channel(channel).join, agents[2:]))
        return agents, [channel, agents[0].name, agents[1].name]

    (lucky, to_lucky), (unlucky, to_unlucky) = await group("#lucky"), await group("#unlucky")
    worker = await serve()
    await parked(lucky + unlucky)
    await worker.__aexit__()
    await asyncio.gather(*(relay.send("#lucky", number) for number in range(15)))  # Over a page of copies goes first.
    await asyncio.gather(*(relay.send(to, "in time") for to in to_lucky))
    await asyncio.sleep(TIMEOUT + 0.1)
    await asyncio.gather(*(relay.send(to, "late") for to in to_unlucky))

    await serve()
    assert await results(lucky) == [["in time"]] * 22
    assert await results(unlucky) == [["timed out", "late"]] * 22


@pytest.fixture
def desk(app):
    """An actor's action, and the numbers that it has started on. Its turn for 0 lasts until `go_on` is set."""
    started, busy, go_on = [], asyncio.Event(), asyncio.Event()

    @app.actor("desk", state=Nothing).action("note")
    async def note(ctx, number: int) -> None:
        started.append(number)
        if number == 0:
            busy.set()
            await go_on.wait()

    return note.key("a"), started, busy, go_on


@pytest.mark.parametrize("already_read", [False, True])
async def test_cancelled_calls_to_a_busy_actor_never_start(already_read, desk, app, relay, serve):
    note, started, busy, go_on = desk
    ping, count = app.register_action("ping", lambda ctx: None), 1200

    def invoke(numbers):
        return asyncio.gather(*(relay.invoke(note, number) for number in numbers))

    calls = await invoke(range(count if already_read else 1))
    await serve()
    await busy.wait()
    calls += await invoke(range(len(calls), count))
    assert all(await asyncio.gather(*(call.cancel() for number, call in enumerate(calls) if number % 500)))
    await relay.call(ping)  # Its hints follow those of the cancels, on one connection.
    go_on.set()

    await relay.call(note, count)
    assert started == [0, 500, 1000, count]
    with pytest.raises(ActionFailed, match="cancelled"):
        await calls[1].result()


@one_and_four_shards
@pytest.mark.parametrize("sender", ["client", "agent"])
async def test_calls_with_equal_delays_keep_their_order(sender, desk, app, relay, serve):
    note, started, _, _ = desk

    async def invoke_all(by) -> None:
        await results(await asyncio.gather(*(by.invoke(note, number, delay=0.1) for number in range(1, 80))))

    agent = app.agent("sender")(invoke_all)
    await serve()
    await (invoke_all(relay) if sender == "client" else completed(relay.spawn(agent)))
    assert started == list(range(1, 80))
