"""An app that the first release and this one both run. As a program, it leaves agents to be replaced and retried."""

import asyncio
import sys

from relay_actors import App, Budget, Relay, Usage, Worker

IS_OLD = __name__ == "__main__"
app = App()


@app.agent("reader")
async def reader(ctx) -> str:
    return await ctx.step("read", lambda: "old" if IS_OLD else "new")


@app.agent("audit")
async def audit(ctx) -> list[str]:
    own, shared = await ctx.spawn(reader, name="own"), await ctx.spawn(reader, name="shared", detach=True)
    return [await own.result(), await shared.result()]


@app.agent("spender")
async def spender(ctx) -> None:
    if IS_OLD:
        raise ConnectionError
    await ctx.spend(Usage(usd=3))
    await ctx.receive()


@app.agent("boss")
async def boss(ctx) -> None:
    await (await ctx.spawn(spender, name="spender")).wait_for_exit()
    await ctx.receive()


async def leave(url, namespace):
    async with Relay(url, namespace=namespace) as relay, Worker(app, relay):
        await (await relay.spawn(audit, name="audit")).wait_for_exit(60)
        await (await relay.spawn(boss, name="boss", budget=Budget(usd=2))).wait_for_idle(60)


if IS_OLD:
    asyncio.run(leave(*sys.argv[1:]))
