"""The tests' agent, in the OpenAI Agents SDK."""

from agents import Agent, OpenAIResponsesModel, function_tool, set_tracing_disabled
from openai import AsyncOpenAI

from relay_actors.integrations.openai_agents import durable_agent as durable_agent
from relay_actors.integrations.openai_agents import durable_run as durable_run
from relay_actors.integrations.openai_agents import spawn_in_background as spawn_in_background
from tests.frameworks.tools import MCP_COMMAND, add, look, refund

set_tracing_disabled(True)  # Traces go to OpenAI.


def model(url, name="gpt-4o", cls=OpenAIResponsesModel):
    return cls(name, AsyncOpenAI(base_url=url, api_key="made-up", max_retries=0))


def build(url, *, instructions="Help.", name="gpt-4o", mcp=False, more=(), approves=True):
    shared = [function_tool(add), function_tool(refund, needs_approval=approves)]
    expert = Agent("expert", model=model(url, name), tools=shared).as_tool("expert", "Ask an expert.")
    servers = []
    if mcp:
        from agents.mcp import MCPServerStdio

        servers.append(MCPServerStdio(MCP_COMMAND))
    return Agent(
        "helper",
        instructions=lambda ctx, agent: instructions,
        model=model(url, name),
        tools=[function_tool(look), *shared, expert, *map(function_tool, more)],
        mcp_servers=servers,
    )


def text_of(result):
    return result
