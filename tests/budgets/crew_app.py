"""A tree that wants far more requests than its budget allows. Each request costs what it reserves."""

import asyncio

from relay_actors import App, Usage
from tests.support.effects import outside

app = App()
REQUEST = Usage(input_tokens=900, output_tokens=100)


@app.agent("member")
async def member(ctx, number: int) -> None:
    async def request() -> None:
        outside().record("began", number)
        await outside().pass_through("reply")
        outside().record("paid", number)
        await ctx.spend(REQUEST)

    await ctx.options(reserve=REQUEST).step("request", request)


@app.agent("boss")
async def boss(ctx, size: int) -> None:
    crew = await asyncio.gather(*(ctx.spawn(member, number) for number in range(size)))
    await asyncio.gather(*(each.wait_for_exit() for each in crew))
