import shlex

from relay_actors import ActionContext, ActionFailed, App, Relay, Worker
from tests.docs.pages._errors import error_of


async def walk(page):
    app, mended = App(), False

    @app.action("flaky", retries=1, backoff=0.01)
    async def flaky(ctx: ActionContext) -> None:
        assert mended

    rule = await page.take("ACL SETUSER")
    assert await page.sh(f"redis-cli {shlex.join(rule.split())}") == "OK\n"

    async with Relay(page.url.replace("//", "//relay:PASSWORD@")) as relay, Worker(app, relay):
        await error_of(relay.call(flaky), ActionFailed)
        mended = True
        page.give(relay=relay)
        assert "call flaky action_failed" in await page.run("relay.dead_letters")
        await relay.once(flaky.completed(), after="oldest")
        assert list(await relay.dead_letters()) == []

    await page.sh("mkdir secrets && echo PASSWORD >secrets/redis")
    assert "flaky" in await page.sh("RELAY_CREDENTIAL_PROVIDER=secret:provider relay-actors actions")
