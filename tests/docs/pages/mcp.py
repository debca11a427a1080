import json
import os
import sys

from mcp import Client, StdioServerParameters
from pydantic import BaseModel, Field

from relay_actors import ActionContext, App, Relay, Worker
from relay_actors.processes import Command, cli_agent

app = App()
counter = cli_agent(app, "counter", Command([sys.executable, "count.py"]), result=int)


class Finding(BaseModel):
    line: int = Field(ge=1)


class Review(BaseModel):
    score: int = Field(le=100)
    findings: list[Finding]


@app.action("review", available_to=["assistant"])
async def review(ctx: ActionContext, review: Review) -> None: ...


async def walk(page):
    await page.run("# count.py")
    refusal = await page.take("Correct these")
    desktop = json.loads(await page.take("mcpServers"))["mcpServers"]["relay"]
    async with Relay() as relay, Worker(app, relay):
        assert await (await relay.spawn(counter, "one two three")).result() == 3
        async with Client(StdioServerParameters(**desktop, env=dict(os.environ))) as client:
            result = await client.call_tool("review", {"score": 140, "findings": [{"line": 0}]})
    assert (result.is_error, result.content[0].text) == (True, refusal.strip())
