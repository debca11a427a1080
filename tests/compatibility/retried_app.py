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


charges, declined, under_way, may_end = [], set(), asyncio.Queue(), asyncio.Event()


def decline_once(who):
    if IS_OLD and who not in declined:
        declined.add(who)
        raise ConnectionError


@app.action("charge")
async def charge(ctx, who: str) -> None:
    if who == "in the call":
        decline_once(who)
    charges.append(who)
    if IS_OLD:
        under_way.put_nowait(who)
        await may_end.wait()


@app.agent("order")
async def order(ctx, who: str) -> None:
    if who == "before the call":
        await ctx.step("check", decline_once, who)
    await ctx.call(charge, who)


FAILED = ("before the call", "in the call")


async def leave(url, namespace):
    async with Relay(url, namespace=namespace) as relay, Worker(app, relay):
        await (await relay.spawn(audit, name="audit")).wait_for_exit(60)
        await (await relay.spawn(boss, name="boss", budget=Budget(usd=2))).wait_for_idle(60)
        for who in FAILED:
            await (await relay.spawn(order, who, name=who.replace(" ", "-"))).wait_for_exit(60)
            retried = await relay.retry(who.replace(" ", "-"))
            await under_way.get()
            await retried.release()
        may_end.set()


if IS_OLD:
    asyncio.run(leave(*sys.argv[1:]))
