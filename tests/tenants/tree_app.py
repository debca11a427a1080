"""A tree of 1 + 20 + 480 agents, whose leaves each take three steps."""

import asyncio

from relay_actors import App
from tests.support.effects import outside

app = App()


async def work(what: str) -> int:
    outside().record("ran", what)
    await asyncio.sleep(0.02)
    return 1


@app.agent("node")
async def node(ctx, fan_out: list[int]) -> int:
    if not fan_out:
        return sum([await ctx.step("work", work, f"{ctx.name} {number}") for number in range(3)])
    children = [await ctx.spawn(node, fan_out[1:]) for _ in range(fan_out[0])]
    return sum([await child.result() for child in children])
