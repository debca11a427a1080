"""Work that shows where and when it starts, for workers that are killed, paused and cut off."""

import asyncio
import ctypes
import os

from relay_actors import App
from tests.support.effects import outside, until

app = App()


async def begin_and_wait(name: str) -> int:
    outside().record("began", name)
    await outside().pass_through("end")
    return os.getpid()


@app.action("hold")
async def hold(ctx, name: str) -> int:
    return await begin_and_wait(name)


@app.agent("holder")
async def holder(ctx, name: str) -> int:
    return await ctx.step("hold", begin_and_wait, name)


@app.action("hog")
def hog(ctx, seconds: int) -> int:
    outside().record("began")
    ctypes.PyDLL(None).sleep(seconds)  # A `PyDLL` keeps the GIL.
    return os.getpid()


@app.action("kill")
async def kill(ctx, after: float) -> None:
    await until(lambda: outside().of("began"))
    await asyncio.sleep(after)
    outside().record("crash")
    os._exit(1)
