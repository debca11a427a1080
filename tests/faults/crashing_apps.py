"""Work that takes its worker down, and work that only happens to be beside it."""

import asyncio
import os
from dataclasses import dataclass

from relay_actors import App
from tests.support.effects import outside, until

NEIGHBOURS = 5

app = App()


async def work(name: str) -> str:
    """Every neighbour is running at the first two crashes, which makes each as much a suspect as the poison."""
    effects = outside()
    if name != "poison":
        effects.record("neighbour began")
        await until(lambda: len(effects.of("crash")) >= 2)
    elif not effects.is_open("mended"):
        crashes = len(effects.of("crash"))
        await until(lambda: crashes >= 2 or len(effects.of("neighbour began")) >= NEIGHBOURS * (crashes + 1))
        effects.record("crash")
        os._exit(1)
    return name


def crash_on_poison(name):
    outside().record("handled", name)
    if name == "poison":
        outside().record("crash")
        os._exit(1)


@app.action("work")
async def action(ctx, name: str) -> str:
    return await work(name)


@app.agent("worker")
async def agent(ctx, name: str) -> str:
    return await ctx.step("work", work, name)


@dataclass
class Nothing:
    pass


actor = app.actor("desk", state=Nothing)


@actor.action("work")
async def turn(ctx, name: str) -> str:
    crash_on_poison(name)
    return name


@app.listener("message.created", group="reader")
async def reader(ctx, event):
    await asyncio.sleep(0)
    crash_on_poison(event.data)


holding = App()


@holding.action("hold")
async def hold(ctx, number: int) -> int:
    outside().record("held", number)
    await asyncio.Event().wait()
    return number


@holding.listener("action.completed", group="doomed")
async def doomed(ctx, event):
    outside().record("heard")
    await asyncio.Event().wait()
