from relay_actors import ActionDenied, Relay, Worker
from tests.docs.pages._errors import error_of


async def walk(page):
    await page.run('"refund"')
    async with Relay(name="support") as relay, Worker(page["app"], relay):
        assert await relay.call("refund", 500) is None
        assert "over 500 needs a manager" in str(await error_of(relay.call("refund", 501), ActionDenied))
        assert "available" in str(await error_of(relay.acting_as("sales").call("refund", 1), ActionDenied))
