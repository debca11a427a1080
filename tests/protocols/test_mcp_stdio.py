"""`relay-actors mcp`, as a desktop assistant runs it."""

import sys

from mcp import Client, StdioServerParameters

from tests.protocols.test_mcp_endpoint import refusal, tools_of, use


async def test_an_assistant_lists_and_calls_actions_spawns_agents_and_waits(app, serve, backend):
    @app.action("greet", available_to=["desk"])
    async def greet(ctx, name: str) -> str:
        return f"Hello, {name}, from {ctx.caller.name}."

    app.register_action("payroll", lambda ctx: "paid", available_to=["accounts"])

    @app.agent("adder")
    async def adder(ctx, first: int) -> int:
        return first + (await ctx.receive(int)).data

    await serve()
    where = ["--url", backend["url"], "--namespace", backend["namespace"], "--name", "desk"]
    async with Client(
        StdioServerParameters(command=sys.executable, args=["-m", "relay_actors", "mcp", *where])
    ) as client:
        assert {"greet", "spawn_adder", "payroll"} & (await tools_of(client)).keys() == {"greet", "spawn_adder"}
        assert await use(client, "greet", input="Ada") == "Hello, Ada, from desk."
        assert "action_denied" in await refusal(client, "call_action", name="payroll")

        app.register_action("later", lambda ctx: "here")
        await serve()
        assert [each["name"] for each in (await use(client, "list_actions"))["actions"]] == ["greet", "later"]
        assert await use(client, "call_action", name="later") == "here"

        agent = (await use(client, "spawn_adder", input=40))["agent"]
        assert await use(client, "wait_for_result", agent=agent, timeout_seconds=0) == {"reason": "timeout"}
        assert (await use(client, "agent_status", agent=agent))["kind"] == "adder"
        await use(client, "send_message", to=agent, data=2)
        assert (await use(client, "wait_for_result", agent=agent))["data"] == 42
        assert "not_found" in await refusal(client, "wait_for_result", agent="nobody")
