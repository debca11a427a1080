"""Faults that chaos runs have found, each made to happen every time."""

import asyncio

from relay_actors import Relay, Worker


async def test_a_worker_stopped_just_as_it_loses_its_lease_still_ends_in_good_order(server, namespace, app):
    began, cancelled, unwound = asyncio.Event(), asyncio.Event(), asyncio.Event()

    @app.action("slow")
    async def slow(ctx) -> None:
        began.set()
        try:
            await asyncio.Future()
        finally:
            cancelled.set()
            await asyncio.sleep(0.1)
            unwound.set()

    leases = f"{namespace}:{{0}}:workers"
    async with Relay(server.url, namespace=namespace) as relay:
        async with Worker(app, relay, lease=0.4) as worker:
            await relay.invoke(slow)
            await began.wait()
            server.ask("ZADD", leases, 0, worker.id)
            await cancelled.wait()
        assert unwound.is_set()
        assert server.ask("ZCARD", leases) == 0
