from relay_actors import Relay, Worker


async def walk(page):
    await page.run("charged.clear()")
    async with Relay(page.url) as relay, Worker(page["app"], relay):
        await (await relay.spawn(page["order"], 500, name="order-17")).wait_for_idle(60)
