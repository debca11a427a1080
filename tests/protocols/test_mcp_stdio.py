"""`relay-actors mcp`, as a desktop assistant runs it."""

import sys
from dataclasses import dataclass

from mcp import Client, StdioServerParameters

from tests.protocols.test_mcp_endpoint import refusal, tools_of, use


@dataclass
class Lock:
    pass


@dataclass
class Turned:
    key: str


async def test_an_assistant_lists_and_calls_actions_spawns_agents_and_waits(app, serve, backend):
    @app.action("greet", available_to=["desk"])
    async def greet(ctx, name: str) -> str:
        return f"Hello, {name}, from {ctx.caller.name}."

    app.register_action("payroll", lambda ctx: "paid", available_to=["accounts"])

    @app.agent("adder")
    async def adder(ctx, first: int) -> int:
        return first + (await ctx.receive(int)).data

    door = app.actor("door", state=Lock)
    door.action("unhinge", available_to=["joiner"])(lambda ctx: None)

    @door.action("open")
    async def open_door(ctx, turned: Turned) -> str:
        return f"{ctx.key} with {turned.key}"

    await serve()
    where = ["--url", backend["url"], "--namespace", backend["namespace"], "--name", "desk"]
    async with Client(
        StdioServerParameters(command=sys.executable, args=["-m", "relay_actors", "mcp", *where])
    ) as client:
        tools = await tools_of(client)
        assert {"greet", "spawn_adder", "door_open"} <= tools.keys()
        assert not {"payroll", "door_unhinge", "spawn_door"} & tools.keys()
        assert await use(client, "greet", input="Ada") == "Hello, Ada, from desk."
        assert "action_denied" in await refusal(client, "call_action", name="payroll")

        assert await use(client, "door_open", key="front", input={"key": "brass"}) == "front with brass"
        assert await use(client, "call_action", name="door.open", key="back", input={"key": "tin"}) == "back with tin"
        assert "key" in await refusal(client, "door_open", input={"key": "brass"})
        assert "send its `key`" in await refusal(client, "call_action", name="door.open")
        assert "with no key" in await refusal(client, "call_action", name="greet", key="front", input="Ada")
        assert "action_denied" in await refusal(client, "call_action", name="door.unhinge", key="front")

        app.register_action("later", lambda ctx: "here")
        await serve()
        listed = [(each["name"], each["needs_key"]) for each in (await use(client, "list_actions"))["actions"]]
        assert listed == [("greet", False), ("later", False), ("door.open", True)]
        assert await use(client, "call_action", name="later") == "here"

        agent = (await use(client, "spawn_adder", input=40))["agent"]
        assert await use(client, "wait_for_result", agent=agent, timeout_seconds=0) == {"reason": "timeout"}
        assert (await use(client, "agent_status", agent=agent))["kind"] == "adder"
        await use(client, "send_message", to=agent, data=2)
        assert (await use(client, "wait_for_result", agent=agent))["data"] == 42
        assert "not_found" in await refusal(client, "wait_for_result", agent="nobody")

        sent = await use(client, "send_message", to="#crew", data="Ship it?")
        await use(client, "react_to_message", channel="#crew", emoji="+1", **sent)
        [found] = (await use(client, "search_messages", channel="#crew", query="ship"))["messages"]
        assert found["reactions"] == {"+1": ["desk"]}
