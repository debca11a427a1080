"""What a program's chat shares with a model's: background sub-agents, and what an AG-UI run brings."""

import asyncio

import pytest

from relay_actors.processes import ClaudeCode, Command, cli_agent
from tests.processes.support import PATIENCE, first, init, result
from tests.protocols.test_mcp_endpoint import client_of, use
from tests.server.conftest import gateway, host, http  # noqa: F401
from tests.server.support import read_all
from tests.server.test_ag_ui import request
from tests.server.test_ag_ui_inputs import DATA, PAINT, part, with_parts

# ruff: noqa: F811


@pytest.fixture
def worker_options():
    return {"force_replay": True}


async def test_a_background_childs_result_comes_in_a_turn_of_its_own(app, start, stand_in, relay):
    @app.agent("digger")
    async def digger(ctx, depth: int) -> str:
        return f"{(await ctx.receive()).data} at {depth}"

    cli = stand_in([init(), {"wait": "go"}, result("Begun.")], [init(), result("Not yet.")], [init(), result("Gold!")])
    agent = await start(ClaudeCode(executable=cli.path), None, chat=True, spawns=[digger])
    await agent.send("Dig")
    async with client_of(await cli.run()) as client:
        child = (await use(client, "background_digger", input=3))["agent"]
    cli.open("go")
    assert await agent.request("Any news?", PATIENCE) == "Not yet."
    await relay.send(child, "gold")

    assert (await first(agent, "turn.ended")).data["reply"] == "Gold!"
    assert (await cli.run(2))["stdin"] == f"The background agent {child} has finished. Its result:\ngold at 3"


@pytest.mark.parametrize(("owner", "told"), [("acme", "gold"), ("zeta", "there is no agent")])
async def test_a_spawns_memo_cannot_fetch_the_result_of_another_tenants_agent(app, serve, relay, owner, told):
    @app.agent("digger")
    async def digger(ctx) -> str:
        return "gold"

    chat = cli_agent(app, "worker", Command(["cat"]), chat=True)
    await serve()
    await relay.spawn(digger, name="dig", tenant=owner)
    agent = await relay.spawn(chat, tenant="acme", memo={"background": {"dig": "1"}})
    assert told in (await first(agent, "turn.started")).data["message"]


async def test_a_models_cli_gets_what_a_run_brings(app, serve, stand_in, http):
    cli = stand_in([init(), {"wait": "go"}, result("Painted.")])
    cli_agent(app, "worker", ClaudeCode(executable=cli.path), chat=True)
    await serve()
    messages = with_parts(part("image", "image/png"), part("document", "text/csv"))
    body = request(messages=messages, tools=[PAINT], state={"row": 7})
    running = asyncio.create_task(read_all(http, "/ag-ui/worker", body))

    async with client_of(run := await cli.run()) as client:
        assert '- Its state: {"row":7}\n\nLook\n\nThe user attached 2' in run["stdin"]
        [image] = (await client.call_tool("read_attachment", {"number": 1})).content
        assert (image.data, await use(client, "read_attachment", number=2)) == (DATA, "bytes")
        painting = asyncio.create_task(use(client, "paint", colour="red"))
        [call] = (await running)[-1]["outcome"]["pendingToolCallIds"]
        messages.append({"id": "r", "role": "tool", "toolCallId": call, "content": "it is red"})
        running = asyncio.create_task(read_all(http, "/ag-ui/worker", body))
        assert await painting == "it is red"
    cli.open("go")
    assert (await running)[-1]["result"] == "Painted."

    sound = [{"id": "m2", "role": "user", "content": [part("audio", "audio/mpeg")]}]
    refused = (await read_all(http, "/ag-ui/worker", request(messages=sound)))[-1]
    assert (refused["code"], "audio/mpeg" in refused["message"], cli.count) == ("invalid_input", True, 1)


@pytest.mark.parametrize("chat", [True, False])
async def test_a_command_refuses_all_but_the_text_and_takes_that_alone(app, serve, http, chat):
    cli_agent(app, "worker", Command(["cat"]), chat=chat)
    await serve()

    refused = (await read_all(http, "/ag-ui/worker", request(tools=[PAINT], state={"row": 7})))[-1]
    assert "a Command cannot take the front end's state or tools" in refused["message"]
    assert (await read_all(http, "/ag-ui/worker", request(tools=[], state={})))[-1]["result"] == '"Go"\n'
