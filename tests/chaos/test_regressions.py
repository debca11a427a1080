"""Faults that chaos runs have found, each made to happen every time."""

import asyncio

from relay_actors import Relay, Worker
from relay_actors.runtime.worker.lease import Lease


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


async def test_a_worker_that_loses_its_lease_while_it_starts_begins_again(server, namespace, app, monkeypatch):
    take, revoked = Lease.take, []

    async def take_and_lose_the_first(lease, patience):
        await take(lease, patience)
        if not revoked:
            revoked.extend(server.ask("ZRANGE", leases, 0, -1))
            server.ask("ZADD", leases, 0, *revoked)

    @app.action("ping")
    async def ping(ctx) -> str:
        return "pong"

    leases = f"{namespace}:{{0}}:workers"
    monkeypatch.setattr(Lease, "take", take_and_lose_the_first)
    async with Relay(server.url, namespace=namespace) as relay, Worker(app, relay) as worker:
        assert worker.id not in revoked
        assert await relay.call(ping, timeout=60) == "pong"
