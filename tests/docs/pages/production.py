from relay_actors import ActionContext, ActionFailed, App, Relay, Worker
from tests.docs.pages._errors import error_of


async def walk(page):
    app, mended = App(), False

    @app.action("flaky", retries=1, backoff=0.01)
    async def flaky(ctx: ActionContext) -> None:
        assert mended

    async with Relay() as relay, Worker(app, relay):
        await error_of(relay.call(flaky), ActionFailed)
        mended = True
        page.give(relay=relay)
        assert "call flaky action_failed" in await page.run("relay.dead_letters")
        await relay.once(flaky.completed(), after="oldest")
        assert list(await relay.dead_letters()) == []
