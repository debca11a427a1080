import json
from types import SimpleNamespace

import httpx2

from relay_actors import AgentContext, App, Worker

app = App()


@app.agent("chat")
async def chat(ctx: AgentContext, message: str) -> str:
    return "They share a protocol."


async def user_of(session):
    return SimpleNamespace(name="ada", on_call=False) if session == "good" else None


async def get(site, path, host="localhost", **headers):
    async with httpx2.AsyncClient(transport=httpx2.ASGITransport(site), base_url=f"http://{host}") as client:
        return await client.get(path, headers=headers)


async def walk(page):
    assert '"points"' in await page.run("api agents")

    await page.run("site.mount")
    async with page["lifespan"](page["site"]), Worker(app, page["relay"]):
        assert "wall" in (await get(page["site"], "/relay/api/session", authorization="Bearer peek")).text

        page.give(user_of=user_of)
        await page.run("def authenticate")
        assert "ada" in (await get(page["gateway"], "/api/session", "relay.example.com", cookie="session=good")).text
        assert (await get(page["gateway"], "/api/session", "relay.example.com")).status_code == 401

        stream = await page.run("api/chat")
    last = json.loads(stream.rpartition("data: ")[2].partition("\n")[0])
    assert (last["type"], last["result"]) == ("done", "They share a protocol.")
