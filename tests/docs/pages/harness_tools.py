from dataclasses import dataclass

import mcp
import yaml
from mcp.server import MCPServer

from relay_actors import ActionContext, App, Relay, Worker, llm
from tests.llm.support import Response, Script, Server, calls, results, say, use

app = App()
PETSTORE = {"openapi": "3.1.0", "paths": {"/pets": {"get": {"operationId": "pets"}}}}


@app.action("notes.save")
async def save(ctx: ActionContext, note: str) -> int:
    return len(note)


async def pay(amount: int) -> str:
    return "paid"


class Crm:
    async def find(self, name: str) -> str:
        return name.upper()


@dataclass
class Query:
    text: str


class Backend:
    async def search(self, query):
        return [query.text]


async def walk(page):
    async def outcome(name, arguments):
        result, _, progress = await use(page["tools"], name, arguments)
        return result.error or result.value, progress

    page.give(**{name: getattr(llm, name) for name in llm.__all__})
    page.give(pay=pay, crm=Crm(), save=save, mcp=mcp, Query=Query, backend=Backend())

    await page.run("def crawl")
    assert await outcome("crawl", {"url": "a", "pages": 1}) == ("the result", [{"page": 0}])
    assert await outcome("crm_find", {"name": "a"}) == ("A", [])

    await page.run("def within_budget")
    assert "purchase order" in (await outcome("pay", {"amount": 501}))[0]

    async with Relay() as relay, Worker(app, relay):
        page.give(relay=relay)
        await page.run("action_tool(")
        assert await outcome("notes_save", {"value": "abc"}) == (3, [])

    server = MCPServer("payments")
    server.tool()(pay)
    page.give(url_or_server=server, model=Script(calls("pay", {"amount": 1}), say("Done")))
    await page.run("mcp_tools(")
    assert "paid" in str(results(page["outcome"].histories))

    async with Server() as petstore:
        petstore.responses = [Response(b'["Rex"]', headers={"content-type": "application/json"})]
        (page.folder / "petstore.yaml").write_text(yaml.safe_dump(PETSTORE))
        page.give(url=petstore.url, token="secret")
        await page.run("openapi_tools(")
        assert await outcome("pets", {}) == (["Rex"], [])
        assert petstore.heads[0][1]["authorization"] == "secret"

    await page.run('Tool("search"')
    assert await outcome("search", {"text": "ferns"}) == (["ferns"], ["started"])
