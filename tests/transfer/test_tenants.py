"""Marks, the order of turns, stored limits and pauses go with a namespace, into any number of shards."""

import asyncio

import pytest

from relay_actors import Limit, Relay, Worker
from tests.transfer.support import copy


@pytest.mark.parametrize(("old", "new"), [(1, 3), (4, 1)])
async def test_tenants_work_goes_on_in_a_copy(app, server, namespace, old, new, caplog):
    began = []

    @app.action("job", limit=Limit("jobs", concurrency=4, per_tenant=True))
    async def job(ctx) -> str:
        began.append(ctx.tenant)
        return ctx.tenant

    @app.agent("waiter")
    async def waiter(ctx) -> str:
        return (await ctx.receive(str)).data

    async with Relay(server.url, namespace=namespace, shards=old) as relay:
        async with Worker(app, relay):
            paused = await relay.spawn(waiter, name="paused", tenant="acme", labels={"plan": "pro"})
            await paused.wait_for_idle(30)
            assert await paused.pause(30)
        await paused.send("hello")
        await relay.spawn(waiter, name="queued", tenant="globex", priority="high")
        await relay.set_limit("jobs", tenant="held", concurrency=0)
        calls = [(await relay.invoke(job, tenant=tenant)).id for tenant in ["held"] + ["acme"] * 60 + ["globex"]]

    async with (
        Relay(server.url, namespace=await copy(server, namespace, new)) as relay,
        Worker(app, relay, concurrency=1),
    ):
        done = await asyncio.gather(*(relay.invocation(call).result(30) for call in calls[1:]))
        assert done == ["acme"] * 60 + ["globex"]
        assert began.index("globex") < 10
        assert "held" not in began
        assert [(each.name, each.state) for each in await relay.agents(labels={"plan": "pro"})] == [
            ("paused", "paused")
        ]
        await (await relay.attach("queued")).wait_for_idle(30)
        await relay.resume("paused")
        assert await (await relay.attach("paused")).result(30) == "hello"
        await relay.set_limit("jobs", tenant="held")
        assert await relay.invocation(calls[0]).result(30) == "held"
    assert "does not know" not in caplog.text
