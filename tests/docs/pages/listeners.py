from relay_actors import Relay, Worker


async def walk(page):
    await page.run("hot-leads")
    async with Relay() as relay, Worker(page["app"], relay):
        page.give(relay=relay)
        await page.run("relay.cursor()")
    assert page["event"].output == 80
