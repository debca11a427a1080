"""An app that the first release and this one both run. As a program, it is a worker that stops when its input ends."""

import asyncio
import sys
import time
from dataclasses import dataclass

from relay_actors import App, Relay, Worker

app = App()


@dataclass
class Order:
    item: str


@app.action("reserve")
async def reserve(ctx, order: Order) -> str:
    return order.item


@app.action("broken", retries=1, backoff=0)
async def broken(ctx) -> None:
    raise ConnectionError


@app.agent("buyer")
async def buyer(ctx) -> list[object]:
    """It does what this release refuses in a new agent: an unknown key, and a question whose details vary."""
    began = await ctx.step("clock", time.time_ns)
    item = await ctx.call(reserve, {"item": "tea", "note": "spare"})
    return [began, item, await ctx.ask("Buy?", details={"asked_at": time.time_ns()})]


async def serve(url, namespace):
    async with Relay(url, namespace=namespace) as relay, Worker(app, relay, lease=1) as worker:
        print(worker.id, flush=True)
        await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
