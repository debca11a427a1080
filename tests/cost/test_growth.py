"""Ten times the waiters, messages or children cost a reader about ten times the work, counted."""

import asyncio
from collections import Counter
from dataclasses import dataclass

import pytest

from tests.support.effects import until
from tests.support.servers import RedisServer


@pytest.fixture
def server(tmp_path):
    """One of its own, since the counts are the whole server's."""
    with RedisServer(tmp_path) as server:
        yield server


@pytest.fixture
def backend(server):
    return {"url": server.url, "shards": 2}


@pytest.fixture
def range_reads(server):
    """Gives how often a stream has been read by range so far."""
    return lambda: server.info("commandstats").get("cmdstat_xrange", {"calls": 0})["calls"]


@pytest.fixture
def idler(app):
    @app.agent("idler")
    async def idler(ctx) -> int:
        return (await ctx.receive(int)).data

    return idler


validated = Counter()


@dataclass
class Even:
    number: int

    def __post_init__(self):
        validated[self.number] += 1
        if self.number % 2:
            raise ValueError("odd")


@pytest.mark.parametrize("together", [False, True])
async def test_a_message_that_a_type_has_refused_is_not_tried_by_each_receive(together, app, relay, serve):
    @app.agent("picky")
    async def picky(ctx) -> list[int]:
        await ctx.receive(bool)
        receives = [ctx.receive(Even) for _ in range(50)]
        taken = await asyncio.gather(*receives) if together else [await each for each in receives]
        return [message.data.number for message in taken] + [(await ctx.receive()).data["number"]]

    validated.clear()
    await serve()
    agent = await relay.spawn(picky)
    odd, even = range(1, 100, 2), range(0, 100, 2)
    await asyncio.gather(*(agent.send({"number": number}) for number in (*odd, *even)))
    await agent.send(True)

    assert await agent.result() == [*even, 1]
    assert {validated[number] for number in odd} == {1}


async def test_an_event_is_read_once_however_many_wait_for_others(relay, serve, idler, range_reads):
    await serve()
    crowd = await asyncio.gather(*(relay.spawn(idler) for _ in range(60)))
    await asyncio.gather(*(each.wait_for_idle() for each in crowd))
    cursor, before = await relay.cursor(), range_reads()
    waits = [asyncio.create_task(relay.once(each.exited(), after=cursor)) for each in crowd]
    for each, wait in zip(crowd, waits, strict=True):
        await each.send(1)
        assert (await wait).agent == each.name
    assert range_reads() - before < 15 * len(crowd)


async def test_listeners_share_reads_and_a_slow_one_misses_nothing(relay, range_reads):
    go_on, slow, quick = asyncio.Event(), [], [[] for _ in range(40)]

    async def dawdle(event):
        await go_on.wait()
        slow.append(event.data)

    await relay.add_listener("message.created", dawdle)
    for heard in quick:
        await relay.add_listener("message.*", lambda event, heard=heard: heard.append(event.data))
    before = range_reads()
    for number in range(40):
        await relay.send("#news", number)
        await until(lambda number=number: all(number in heard for heard in quick), every=0.001)
    go_on.set()
    await until(lambda: len(slow) >= 40)

    assert [slow, *quick] == [list(range(40))] * 41
    assert range_reads() - before < 400


async def test_following_a_tree_does_not_read_every_log_for_each_entry(app, relay, serve, idler, range_reads):
    @app.agent("parent")
    async def parent(ctx) -> None:
        children = await asyncio.gather(*(ctx.spawn(idler) for _ in range(200)))
        for child in children:
            await child.send(1)
            await child.result()

    await serve()
    agent = await relay.spawn(parent)
    began = asyncio.get_running_loop().time()
    live = [event.cursor async for event in agent.events(children=True)]
    seconds, reads = asyncio.get_running_loop().time() - began, range_reads()

    assert live == [event.cursor async for event in agent.events(children=True, follow=False)]
    assert reads < 40 * 200 + 2000 * seconds  # Sweeps are paced by the clock.
