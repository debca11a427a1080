"""The tests' agent, in Pydantic AI."""

from openai import AsyncOpenAI
from pydantic_ai import Agent, Tool
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from relay_actors.integrations.pydantic_ai import durable_agent as durable_agent
from relay_actors.integrations.pydantic_ai import durable_run as durable_run
from relay_actors.integrations.pydantic_ai import spawn_in_background as spawn_in_background
from tests.frameworks.tools import MCP_COMMAND, add, look, refund


def model(url, name="gpt-4o"):
    client = AsyncOpenAI(base_url=url, api_key="made-up", max_retries=0)
    return OpenAIChatModel(name, provider=OpenAIProvider(openai_client=client))


def build(url, *, instructions="Help.", name="gpt-4o", mcp=False, more=(), approves=True):
    inner = Agent(model(url, name), tools=[add, Tool(refund, requires_approval=True)])

    async def expert(input: str) -> str:
        return (await inner.run(input)).output

    toolsets = []
    if mcp:
        from fastmcp.client.transports import StdioTransport
        from pydantic_ai.mcp import MCPToolset

        toolsets.append(MCPToolset(StdioTransport(**MCP_COMMAND, keep_alive=False)))
    tools = [look, add, expert, Tool(refund, requires_approval=approves), *more]
    return Agent(model(url, name), instructions=lambda: instructions, tools=tools, toolsets=toolsets)


def text_of(result):
    return result
