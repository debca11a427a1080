"""The tests' agent, in LangChain."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core._api import suppress_langchain_beta_warning
from langchain_openai import ChatOpenAI

from relay_actors.integrations.langgraph import durable_agent as durable_agent
from relay_actors.integrations.langgraph import durable_run as durable_run
from relay_actors.integrations.langgraph import spawn_in_background as spawn_in_background
from tests.frameworks.tools import MCP_COMMAND, add, look, refund


def model(url, name="gpt-4o", stream_usage=None):
    return ChatOpenAI(model=name, base_url=url, api_key="made-up", max_retries=0, stream_usage=stream_usage)


def mcp_tools():
    from fastmcp.client.transports import StdioTransport

    with suppress_langchain_beta_warning():
        from langchain.mcp import MCPAdapter

    with ThreadPoolExecutor() as thread:
        adapter = MCPAdapter(StdioTransport(**MCP_COMMAND, keep_alive=False))
        return thread.submit(asyncio.run, adapter.list_tools()).result()


def build(url, *, instructions="Help.", name="gpt-4o", mcp=False, more=(), approves=True):
    review = [HumanInTheLoopMiddleware({"refund": True})] if approves else []
    inner = create_agent(model(url, name), [add, refund], middleware=review)

    async def expert(input: str) -> str:
        """Ask an expert."""
        return (await inner.ainvoke({"messages": [("user", input)]}))["messages"][-1].text

    tools = [look, add, refund, expert, *more, *(mcp_tools() if mcp else [])]
    return create_agent(model(url, name), tools, system_prompt=instructions, middleware=review)


def text_of(result):
    return result["messages"][-1]["content"]
