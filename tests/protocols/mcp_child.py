"""A `Command` that uses the official MCP client: it submits a bad result, then a good one, and prints what it saw."""

import asyncio
import json
import os

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def main(line):
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {os.environ['RELAY_MCP_TOKEN']}"})
    async with http, Client(streamable_http_client(os.environ["RELAY_MCP_URL"], http_client=http)) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        refused = await client.call_tool("submit_result", {"data": {"score": 140, "findings": [{"line": 0}]}})
        await client.call_tool("submit_result", {"data": {"score": 90, "findings": [{"line": line}]}})
    print(json.dumps({"tools": tools, "refused": refused.is_error, "why": refused.content[0].text}))


asyncio.run(main(json.loads(input())))
