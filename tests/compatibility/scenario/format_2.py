"""What only format 2 stores: marks, a set limit, a pause, a cancel under way, a block, a patch, a fork, a schedule."""

import asyncio
from collections import Counter

from relay_actors import App, Limit, Worker
from tests.compatibility.support import CENTURY, PATIENCE, until, until_logged

app = App()
MARKS = {"tenant": "acme", "labels": {"plan": "pro"}, "priority": "high"}


@app.action("whose", limit=Limit("desks", concurrency=2, per_tenant=True))
async def whose(ctx) -> str:
    return f"{ctx.tenant} {ctx.labels.get('plan')}"


@app.agent("guest")
async def guest(ctx, has_child: bool) -> str:
    def do(what: str) -> str:
        ctx.deps[what, ctx.name] += 1
        return what

    child = await ctx.spawn(guest, False, name=f"{ctx.name}-child") if has_child else None
    done = await ctx.step("book", do, "book" if await ctx.patched("booking") else "reserve")
    try:
        return f"{done} {await child.result() if child else (await ctx.receive(str)).data}"
    except asyncio.CancelledError:
        await ctx.step("undo", do, "undo")
        await ctx.emit("undone", None)
        await ctx.receive(int)
        raise


@app.agent("brittle", on_failure="block")
async def brittle(ctx) -> int:
    async def divide() -> int:
        return 1 // ctx.deps["mended"]

    return await ctx.step("divide", divide)


async def leave_unfinished(relay):
    ran = Counter()
    async with Worker(app, relay, deps=ran, linger=0.05):
        paused = await relay.spawn(guest, True, name="paused", **MARKS)
        cancelled = await relay.spawn(guest, False, name="cancelled", tenant="globex")
        await until(lambda: len(ran) == 3)
        await cancelled.wait_for_idle(PATIENCE)
        await (await relay.attach("paused-child")).wait_for_idle(PATIENCE)
        assert await paused.pause(PATIENCE)
        await (await relay.fork("cancelled", "book", name="fork", outcome="borrow")).wait_for_idle(PATIENCE)
        await cancelled.cancel("not coming", grace=CENTURY)
        await until_logged(cancelled, "undone")
        await until_logged(await relay.spawn(brittle, name="brittle"), "agent.blocked")
        await relay.schedule("yearly", "0 0 1 1 *", whose, timezone="Europe/Paris", paused=True, **MARKS)
        await relay.set_limit("desks", tenant="held", concurrency=0)
    await relay.send("paused-child", "a room")
    for tenant in ("acme", "held"):
        await relay.invoke(whose, idempotency_key="waiting", **MARKS | {"tenant": tenant})


async def carry_on(relay):
    found = await relay.agents(tenant="acme", labels={"plan": "pro"})
    assert {(each.name, each.state, each.priority) for each in found} == {
        (name, "paused", "high") for name in ("paused", "paused-child")
    }
    assert [(each.name, each.timezone, each.paused) for each in await relay.schedules()] == [
        ("yearly", "Europe/Paris", True)
    ]
    ran = Counter(mended=1)
    async with Worker(app, relay, deps=ran):
        free, held = [await relay.invoke(whose, idempotency_key="waiting", tenant=each) for each in ("acme", "held")]
        assert await free.result(PATIENCE) == "acme pro"
        assert [each.concurrency for each in await relay.limits() if each.tenant == "held"] == [0]
        await relay.set_limit("desks", tenant="held")
        assert await held.result(PATIENCE) == "held pro"

        assert [await relay.resume(name) for name in ("paused", "brittle")] == [True, True]
        await relay.send("fork", "a tent")
        results = [await (await relay.attach(name)).result(PATIENCE) for name in ("paused", "brittle", "fork")]
        assert results == ["book book a room", 1, "borrow a tent"]
        await relay.send("cancelled", 1)
        assert (await (await relay.attach("cancelled")).wait_for_exit(PATIENCE)).error == "not coming"
    assert ran == {"mended": 1}
