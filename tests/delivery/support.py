"""Small tools that the tests of delivery share."""

import asyncio
from dataclasses import dataclass
from itertools import count

import pytest

from relay_actors.store import keys
from relay_actors.store.ids import route_of_name

one_and_four_shards = pytest.mark.parametrize("shards", [1, 4])


@dataclass
class Nothing:
    """The state of an actor that keeps none."""


def name_in(shard, shards, stem="agent"):
    """A name whose agent or channel is kept in that shard."""
    return next(name for number in count() if route_of_name(name := f"{stem}-{number}") % shards == shard)


def prefix_of(namespace, shard, shards):
    return f"{namespace}:{{{keys.tags(shards)[shard]}}}:"


def stored(server, namespace, name):
    """The keys of that name, or pattern, in all the shards."""
    return server.ask("KEYS", f"{namespace}:{{*}}:{name}")


async def results(handles):
    return await asyncio.gather(*(each.result() for each in handles))


async def completed(spawning):
    """For an agent that gives no result."""
    exited = await (await spawning).wait_for_exit()
    assert exited.cause == "completed", exited


async def parked(agents):
    await asyncio.gather(*(each.wait_for_idle() for each in agents))


def define_collector(app):
    @app.agent("collector")
    async def collector(ctx, count: int) -> list:
        return [(await ctx.receive()).data for _ in range(count)]

    return collector
