"""A namespace whose logs are all in its archive: an agent that exited, and one with a large input that hibernates."""

import asyncio
from dataclasses import replace

from relay_actors import App, Usage, Worker
from tests.compatibility import support
from tests.compatibility.support import PATIENCE

SETTINGS = replace(support.SETTINGS, archive_after=0, hibernate_after=0)
LARGE = "bees " * 60_000

app = App()


@app.agent("reader")
async def reader(ctx, text: str) -> int:
    length = await ctx.step("measure", lambda: len(text) + ctx.deps)
    await ctx.spend(Usage(input_tokens=10))
    return length + (await ctx.receive(int)).data


async def leave_unfinished(relay, redis):
    async with Worker(app, relay, deps=0, linger=0):
        await (await relay.spawn(reader, LARGE, name="hibernating", tenant="acme")).wait_for_idle(PATIENCE)
        exited = await relay.spawn(reader, "moth", name="exited")
        await exited.send(1)
        await exited.wait_for_exit(PATIENCE)
        async with asyncio.timeout(PATIENCE):
            while redis.keys("*:log:*") or any(map(redis.xlen, redis.keys("*:filings"))):  # noqa: ASYNC110
                await asyncio.sleep(0.05)


async def carry_on(relay):
    exited, hibernating = await relay.attach("exited"), await relay.attach("hibernating")
    assert await exited.result(PATIENCE) == 5
    assert [event.value async for event in exited.events() if event.type == "step.completed"] == [4]
    async with Worker(app, relay, deps=1000):  # A step that ran again would add this.
        await hibernating.send(2)
        assert await hibernating.result(PATIENCE) == len(LARGE) + 2
