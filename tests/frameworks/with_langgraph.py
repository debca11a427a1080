"""The tests' agent, in LangChain."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

from relay_actors.integrations.langgraph import durable_agent as durable_agent
from relay_actors.integrations.langgraph import durable_run as durable_run
from tests.frameworks.tools import MCP_COMMAND, add, look, refund


def model(url, name="gpt-4o", stream_usage=True):
    return ChatOpenAI(model=name, base_url=url, api_key="made-up", max_retries=0, stream_usage=stream_usage)


@tool
async def stamp(path: str) -> str:
    """In LangChain a tool of an MCP server is a tool like any other, which opens a session for each call."""
    from mcp import ClientSession, StdioServerParameters, stdio_client

    async with stdio_client(StdioServerParameters(**MCP_COMMAND)) as streams, ClientSession(*streams) as session:
        await session.initialize()
        return (await session.call_tool("stamp", {"path": path})).content[0].text


def build(url, *, instructions="Help.", name="gpt-4o", mcp=False):
    review = [HumanInTheLoopMiddleware({"refund": True})]
    inner = create_agent(model(url, name), [add, refund], middleware=review)

    async def expert(input: str) -> str:
        """Ask an expert."""
        return (await inner.ainvoke({"messages": [("user", input)]}))["messages"][-1].text

    tools = [look, add, refund, expert, *([stamp] if mcp else [])]
    return create_agent(model(url, name), tools, system_prompt=instructions, middleware=review)


def text_of(result):
    return result["messages"][-1]["content"]
