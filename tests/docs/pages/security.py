import shlex

from relay_actors import ActionContext, App, Relay, Worker

app = App()


@app.action("ping")
async def ping(ctx: ActionContext) -> str:
    return "pong"


async def walk(page):
    rule = await page.take("ACL SETUSER")
    assert await page.sh(f"redis-cli {shlex.join(rule.split())}") == "OK\n"
    async with Relay(page.url.replace("//", "//relay:PASSWORD@")) as relay, Worker(app, relay):
        assert await relay.call(ping) == "pong"

    await page.run("# secret.py")
    await page.sh("mkdir secrets && echo PASSWORD >secrets/redis")
    assert "ping" in await page.sh("RELAY_CREDENTIAL_PROVIDER=secret:provider relay-actors actions")
