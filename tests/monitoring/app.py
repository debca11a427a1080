"""An app for worker processes."""

import logging
import os

from relay_actors import App
from tests.support.effects import outside

app = App()
log = logging.getLogger(__name__)


@app.action("double")
async def double(ctx, number: int) -> int:
    log.info("doubling")
    return 2 * number


@app.action("hold")
async def hold(ctx) -> None:
    outside().record("holding")
    await outside().pass_through("go")


@app.agent("traveller")
async def traveller(ctx) -> list[int]:
    log.info("setting out")
    before = await ctx.step("before", os.getpid)
    await ctx.receive()
    await ctx.call(double, 1)
    return [before, await ctx.step("after", os.getpid)]
