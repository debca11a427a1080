"""What the worker processes of test_durable_agents.py run."""

import asyncio
import random

from relay_actors import AgentExited, App
from tests.support.effects import outside

app = App()


@app.agent("nested", concurrency=1)
async def nested(ctx, depth: int) -> int:
    return 1 + await (await ctx.spawn(nested, depth - 1)).result() if depth else 0


async def draw(branch: str) -> float:
    outside().record("drew", branch)
    await asyncio.sleep(random.random() * 0.05)
    return random.random()


@app.agent("branch")
async def branch(ctx, name: str) -> float:
    value = await ctx.step("draw", draw, name)
    if name == "failing":
        raise ValueError(f"drew {value}")
    return value


@app.agent("fan")
async def fan(ctx) -> list:
    seen = []

    async def run(name):
        child = await ctx.spawn(branch, name)
        try:
            seen.append([name, await child.result()])
        except AgentExited as error:
            seen.append([name, str(error)])

    await asyncio.gather(*map(run, ["one", "failing", "other"]))
    outside().record("seen", seen)
    await ctx.step("hold", hold)
    return seen


async def hold() -> None:
    outside().record("holding")
    await outside().pass_through("finish")


@app.agent("sleeper")
async def sleeper(ctx) -> None:
    await ctx.receive()


@app.agent("spawner")
async def spawner(ctx) -> None:
    await ctx.receive()
    await ctx.spawn(sleeper, name=f"{ctx.name}/child")
    await ctx.receive()


@app.agent("reader")
async def reader(ctx) -> None:
    while True:
        message = await ctx.receive()
        await ctx.step("deliver", outside().record, "delivered", message.data)
        await ctx.reply(message, "taken")


@app.agent("tidy")
async def tidy(ctx) -> None:
    try:
        await ctx.step("hold", hold)
    finally:
        await ctx.step("clean up", outside().record, "cleaned")
