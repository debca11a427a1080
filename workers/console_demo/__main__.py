"""Sets the demo going on RELAY_URL: a stream of orders, and a first chat. Then it ends, and they go on."""

import asyncio

from relay_actors import Relay

from .assistant import chat
from .orders import shop


async def main() -> None:
    async with Relay(name="demo") as relay:
        first_chat = await relay.spawn(chat, None, name="late-orders")
        await first_chat.send("Why are orders late this week?", idempotency_key="first")
        # An embedded server stops when it has no client, so this stays until the worker has come.
        await (await relay.spawn(shop, 1, name="shop")).wait_for_ready(timeout=120)


asyncio.run(main())
