import asyncio

from relay_actors import Relay


async def until(condition):
    while not await condition():  # noqa: ASYNC110 - neither state has an event
        await asyncio.sleep(0.05)


async def walk(page):
    """Pauses where a reader, who types more slowly, would never be early."""
    await page.run("relay-actors worker")
    async with Relay("embedded://.relay") as relay:

        async def announced():
            return "refund" in (await relay.catalog()).agents

        async def evicted():
            return (await (await relay.attach("refund-A-2")).status()).worker is None

        await until(announced)
        await page.run("python start.py")
        await until(evicted)
        await page.run("relay-actors show")
