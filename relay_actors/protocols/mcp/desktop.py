"""The server behind `relay-actors mcp`: a namespace's actions and agents, for an assistant."""

from typing import Any

from mcp.server import Server
from mcp.server.stdio import stdio_server

from relay_actors import ActionInfo, Caller, Channel, Relay

from ..actions import actions_for, invoke_by_name
from ..tool_schemas import arguments
from .catalog_tools import AGENT, TEXT, action_tool, actor_tool, handle_tools, message_tool, spawn_tool
from .channel_tools import channel_tools
from .tools import ServedTool, server_of


def desktop_server(relay: Relay) -> Server[Any]:
    me = Caller(relay.name)

    async def list_actions() -> Any:
        return {"actions": list(map(_listed, actions_for(me, await relay.catalog())))}

    async def call_action(name: str, input: Any = None, key: str | None = None) -> Any:
        return await (await invoke_by_name(relay, name, input, key)).result()

    async def agent_status(agent: str) -> Any:
        status = await (await relay.attach(agent)).status()
        waiting_on = [f"{wait.type}: {wait.subject}" for wait in status.waiting_on]
        return {"kind": status.kind, "state": status.state, "waiting_on": waiting_on, "cause": status.cause}

    async def open_channel(name: str) -> Channel:
        return relay.channel(name)

    fixed = [
        ServedTool(
            "list_actions", "List the actions that you may call now, with their schemas.", arguments(), list_actions
        ),
        ServedTool(
            "call_action",
            "Call an action by name, and get its output. For those that have no tool of their own yet.",
            arguments(
                "name",
                name={"type": "string"},
                input={"description": "As the action's input schema says"},
                key=TEXT | {"description": "Which stateful actor, for an action with needs_key"},
            ),
            call_action,
        ),
        *handle_tools(relay.attach),
        ServedTool("agent_status", "See what an agent is doing.", arguments("agent", agent=AGENT), agent_status),
        message_tool(relay.send),
        *channel_tools(open_channel),
    ]

    async def tools() -> list[ServedTool]:
        catalog = await relay.catalog()
        return [
            *fixed,
            *(spawn_tool(relay, agent) for agent in catalog.agents.values()),
            *((actor_tool if each.actor else action_tool)(relay, each) for each in actions_for(me, catalog)),
        ]

    return server_of(tools, f"The actions and agents of the relay-actors namespace {relay.namespace!r}.")


def _listed(action: ActionInfo) -> dict[str, Any]:
    schemas = {"input": action.input, "output": action.output}
    return {"name": action.name, "description": action.description, **schemas, "needs_key": action.actor is not None}


async def serve_stdio(relay: Relay) -> None:
    """Serve until the client closes stdin."""
    server = desktop_server(relay)
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())
