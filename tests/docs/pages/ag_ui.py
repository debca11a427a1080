import socket

from relay_actors import AgentContext, App, Relay, Worker
from relay_actors.server import create_app
from relay_actors.server.hosting import hosting
from tests.server.official_client import installed

app = App()


@app.agent("chat")
async def chat(ctx: AgentContext, message: str) -> str:
    await ctx.emit("tool.called", {"id": "1", "name": "search", "arguments": {}})
    await ctx.emit("tool.progress", {"id": "1", "name": "search", "value": "a page"})
    await ctx.emit("tool.completed", {"id": "1", "name": "search", "value": 1, "error": None})
    return "Approved" if await ctx.ask("Go on?") else "Refused"


def variables():
    return {"AG_UI_CLIENT": str(installed())}


async def walk(page):
    script = await page.take("new HttpAgent") + await page.take("pendingInterrupts")
    (page.folder / "client.mjs").write_text(f"{script}console.log(agent.messages.at(-1).content);")
    async with Relay() as relay, Worker(app, relay):
        page.give(relay=relay)
        await page.run("show_hits")
        gateway = create_app(relay, tokens="secret", tool_behaviors=page["behaviors"])
        with socket.create_server(("127.0.0.1", page.port(8000))) as listener:
            async with hosting(gateway, listener):
                assert await page.sh('ln -s "$AG_UI_CLIENT/node_modules" . && node client.mjs') == "Approved\n"
