"""The MCP server of a process. Mostly the test plays the process, with the URL and token that a stand-in was given."""

import asyncio
import json
import re
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
import pytest
from jsonschema import Draft202012Validator
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from pydantic import BaseModel, Field

from relay_actors import App, Exited
from relay_actors.processes import Command, cli_agent
from tests.processes.support import PATIENCE, StandIn, emitted, first


class Finding(BaseModel):
    line: int = Field(ge=1)


class Review(BaseModel):
    score: int = Field(le=100)
    findings: list[Finding] = []


class Tree(BaseModel):
    leaf: int
    branches: list["Tree"] = []


@pytest.fixture
def cli(tmp_path):
    return StandIn(tmp_path / "cli", [{"wait": "end"}])


def http_for(token):
    return httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=PATIENCE, trust_env=False)


@asynccontextmanager
async def client_of(run, mode="auto"):
    url, token = run["env"]["RELAY_MCP_URL"], run["env"]["RELAY_MCP_TOKEN"]
    async with http_for(token) as http, Client(streamable_http_client(url, http_client=http), mode=mode) as client:
        yield client


@pytest.fixture
def as_process(app, relay, serve, cli):
    @asynccontextmanager
    async def as_process(spawn=None, mode="auto", **options):
        kind = cli_agent(app, "worker", Command([cli.path]), **options)
        await serve()
        agent = await relay.spawn(kind, name="worker-1", **spawn or {})
        async with client_of(await cli.run(), mode) as client:
            yield agent, client

    return as_process


async def tools_of(client):
    return {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}


async def use(client, tool, **arguments):
    answer = await client.call_tool(tool, arguments)
    assert not answer.is_error, answer.content
    return answer.structured_content or answer.content[0].text


async def refusal(client, tool, **arguments):
    answer = await client.call_tool(tool, arguments)
    assert answer.is_error, answer.content
    return answer.content[0].text


async def test_a_child_process_mends_its_result_and_the_orchestrator_gets_it_typed(app, relay, serve):
    reviewer = cli_agent(
        app, "reviewer", Command([sys.executable, Path(__file__).with_name("mcp_child.py")]), result=Review
    )
    await serve()
    agent = await relay.spawn(reviewer, 7)

    assert await agent.result(PATIENCE) == Review(score=90, findings=[Finding(line=7)])
    assert await agent.wait_for_exit(PATIENCE) == Exited("completed", code=0)
    assert len([each async for each in agent.results()]) == 1
    seen = json.loads((await emitted(agent, "text.completed"))[0]["text"])
    assert seen["tools"][:5] == ["submit_result", "send_message", "check_inbox", "reply_to_message", "ask_person"]
    assert seen["refused"]
    assert "$.score must be at most 100, got 140" in seen["why"]
    assert "$.findings[0].line must be at least 1" in seen["why"]


BY_POINTER = {
    "type": "object",
    "properties": {"a": {"type": "integer"}, "b": {"$ref": "#/properties/a"}, "const": {"$ref": "#"}},
}
SMALL = {"properties": {"leaf": {"maximum": 9}, "branches": {"items": {"$ref": "#"}}}}
SCHEMAS = {
    "definitions": (
        {"result": Review},
        {"score": 1, "findings": [{"line": 1}]},
        {"score": 1, "findings": [{"line": 0}]},
    ),
    "recursive": ({"result": Tree}, {"leaf": 1, "branches": [{"leaf": 2}]}, {"leaf": 1, "branches": [{"leaf": "x"}]}),
    "not an object": ({"result": list[Finding]}, [{"line": 1}], [{"line": 0}]),
    "pointers": ({"spawn": {"result_schema": BY_POINTER}}, {"const": {"b": 1}}, {"const": {"b": "x"}}),
    "a reference in a constant": ({"result": {"const": {"$ref": "#"}}}, {"$ref": "#"}, {}),
    "the kind's and the spawn's": (
        {"result": Tree, "spawn": {"result_schema": SMALL}},
        {"leaf": 1, "branches": [{"leaf": 2}]},
        {"leaf": 1, "branches": [{"leaf": 20}]},
    ),
}


@pytest.mark.parametrize("case", SCHEMAS)
async def test_the_tools_schema_is_the_real_one_with_its_references_intact(as_process, case):
    options, good, bad = SCHEMAS[case]
    async with as_process(**options) as (_, client):
        advertised = Draft202012Validator((await tools_of(client))["submit_result"])
        assert advertised.is_valid({"data": good})
        assert not advertised.is_valid({"data": bad})
        await refusal(client, "submit_result", data=bad)
        await use(client, "submit_result", data=good)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_interim_results_come_before_one_final_result(as_process, cli, mode):
    async with as_process(result=int, mode=mode) as (agent, client):
        await use(client, "submit_result", data=1, final=False, metadata={"sure": False})
        assert "$.final" in await refusal(client, "submit_result", data=2, final="false")
        await use(client, "submit_result", data=3)
        assert "already" in await refusal(client, "submit_result", data=4)
    cli.open("end")
    results = [(each.data, each.final, each.metadata) async for each in agent.results()]
    assert results == [(1, False, {"sure": False}), (3, True, None)]


async def test_an_interim_result_is_not_promoted_when_the_process_ends(as_process, cli):
    async with as_process(result=int) as (agent, client):
        await use(client, "submit_result", data=1, final=False)
    cli.open("end")
    assert (await agent.wait_for_result(PATIENCE, final=True)).cause == "failed"


async def status_of(url_from, token_from):
    async with http_for(token_from["env"]["RELAY_MCP_TOKEN"]) as http:
        return (await http.post(url_from["env"]["RELAY_MCP_URL"], json={})).status_code


async def test_a_token_is_good_for_one_agent_and_one_attempt(app, relay, serve, cli):
    kind = cli_agent(app, "worker", Command([cli.path]), result=int)
    worker = await serve()
    mine = await relay.spawn(kind)
    ended = await cli.run(0)
    other = await relay.spawn(kind)
    assert await status_of(await cli.run(1), ended) == 401
    await other.release()

    async with client_of(ended) as client:
        await use(client, "submit_result", data=1)
    await worker.__aexit__()
    with pytest.raises(httpx2.TransportError):
        await status_of(ended, ended)
    await serve()
    current = await cli.run(2)
    assert await status_of(current, ended) == 401

    async with client_of(current) as client:
        assert "already" in await refusal(client, "submit_result", data=2)
    cli.open("end")
    assert (await mine.wait_for_exit(PATIENCE)).cause == "completed"


async def test_each_available_action_is_a_typed_tool_that_returns_its_output(app, as_process):
    @app.action("reviews.save", available_to=["worker-1"])
    async def save(ctx, review: Review) -> dict[str, str]:
        return {"by": ctx.caller.name, "kind": ctx.caller.kind}

    @app.action("double")
    async def double(ctx, number: int) -> int:
        return 2 * number

    @app.action("send.message")
    async def clashing(ctx):
        raise RuntimeError("out of stamps")

    app.register_action("payroll", lambda ctx: "paid", available_to=["someone-else"])

    async with as_process() as (_, client):
        tools = await tools_of(client)
        assert {"payroll", "submit_result", "wait_for_result"}.isdisjoint(tools)
        assert tools["reviews_save"]["properties"]["score"]["maximum"] == 100
        assert await use(client, "reviews_save", score=5) == {"by": "worker-1", "kind": "worker"}
        assert "$.score must be at most 100" in await refusal(client, "reviews_save", score=500)
        assert await use(client, "double", input=21) == "42"
        assert "there is no tool 'payroll'" in await refusal(client, "payroll")
        [renamed] = [name for name in tools if name.startswith("send_message_")]
        assert "out of stamps" in await refusal(client, renamed)


async def test_a_process_reads_its_inbox_replies_and_sends(app, as_process, relay):
    @app.agent("listener")
    async def listener(ctx):
        message = await ctx.receive()
        return [message.sender.name, message.data]

    async with as_process() as (agent, client):
        assert await use(client, "check_inbox") == {"messages": []}
        asking = asyncio.create_task(agent.request("How far?", PATIENCE))
        [message] = (await use(client, "check_inbox", wait_seconds=PATIENCE))["messages"]
        assert (message["from"], message["data"]) == ("sdk", "How far?")
        await use(client, "reply_to_message", message_id=message["message_id"], data={"percent": 50})
        assert await asking == {"percent": 50}

        peer = await relay.spawn(listener)
        await use(client, "send_message", to=peer.name, data="Hello.")
        assert await peer.result(PATIENCE) == ["worker-1", "Hello."]
        assert "not_found" in await refusal(client, "send_message", to="nobody", data="Hello?")


@pytest.mark.parametrize(
    ("how", "answer"), [({}, "Blue."), ({"yes_or_no": True}, False), ({"choices": ["a", "b"]}, "b")]
)
async def test_a_process_asks_a_person(as_process, relay, how, answer):
    async with as_process() as (agent, client):
        asking = asyncio.create_task(use(client, "ask_person", question="Which?", **how))
        await relay.answer((await first(agent, "question.asked")).question_id, answer)
        assert await asking == {"answer": answer}


async def test_a_call_in_flight_does_not_outlive_its_process(app, relay, serve, cli):
    async def ask():
        async with client_of(await cli.run()) as client:
            await use(client, "ask_person", question="Which?")

    kind = cli_agent(app, "worker", Command([cli.path]), chat=True)
    await serve()
    agent, asking = await relay.spawn(kind, "Go."), asyncio.create_task(ask())
    await first(agent, "question.asked")
    cli.open("end")

    await agent.wait_for_idle(PATIENCE)
    assert await relay.questions() == []
    with pytest.raises(ExceptionGroup):
        await asking


async def test_a_process_spawns_only_the_kinds_allowed_and_controls_only_its_children(app, as_process, relay):
    @app.agent("scorer")
    async def scorer(ctx, finding: Finding) -> int:
        return finding.line * 10

    @app.agent("admin")
    async def admin(ctx):
        await ctx.receive()

    async with as_process(spawns=[scorer]) as (_, client):
        assert [name for name in await tools_of(client) if name.startswith("spawn_")] == ["spawn_scorer"]
        child = (await use(client, "spawn_scorer", line=4))["agent"]
        assert (await use(client, "wait_for_result", agent=child))["data"] == 40
        assert (await relay.attach(child)).parent == "worker-1"

        stranger = await relay.spawn(admin)
        assert "not an agent that you started" in await refusal(client, "release_agent", agent=stranger.name)


async def test_a_process_gets_its_apps_actions_those_that_name_it_and_those_that_it_lists(app, serve, as_process):
    billing, ran = App(), []
    app.register_action("own", lambda ctx: "own")
    billing.register_action("refund", lambda ctx: ran.append("refund"))
    billing.register_action("naming", lambda ctx: "naming", available_to=["worker-1"])
    billing.register_action("closed", lambda ctx: ran.append("closed"), available_to=["someone"])
    listed = billing.register_action("listed", lambda ctx: "listed")
    await serve(billing)

    async with as_process(actions=[listed, "closed"]) as (_, client):
        assert [await use(client, name) for name in ("own", "naming", "listed")] == ["own", "naming", "listed"]
        for name in ("refund", "closed"):
            assert "there is no tool" in await refusal(client, name)
    assert ran == []


async def test_a_process_messages_another_apps_agent_only_if_it_lists_it_or_has_heard_from_it(relay, serve, as_process):
    billing = App()

    @billing.agent("clerk")
    async def clerk(ctx, greets: bool) -> str:
        if greets:
            await ctx.send("worker-1", "Hello.")
        return (await ctx.receive()).data

    await serve(billing)
    async with as_process(recipients=["listed"]) as (_, client):
        stranger, listed, known = [await relay.spawn(clerk, n == "known", name=n) for n in ("other", "listed", "known")]
        await relay.channel("#billing").join(stranger)
        await use(client, "check_inbox", wait_seconds=PATIENCE)
        for to in ("other", "#billing"):
            assert f"recipients=[{to!r}]" in await refusal(client, "send_message", to=to, data="Refund it.")
        for agent in (listed, known):
            await use(client, "send_message", to=agent.name, data="Done.")
            assert await agent.result(PATIENCE) == "Done."


async def test_a_tenants_process_reaches_nothing_of_anothers(app, relay, as_process):
    @app.agent("peer")
    async def peer(ctx):
        return (await ctx.receive()).data

    await relay.spawn(peer, name="theirs", tenant="globex")
    ours = await relay.spawn(peer, name="ours", tenant="acme")
    spawn = {"tenant": "acme", "channels": ["news"]}

    async with as_process(spawn, spawns=[peer], recipients=["theirs", "#news"]) as (_, client):
        aimed = {
            "send_message": [{"to": "theirs", "data": 1}, {"to": "#news", "data": 1}],
            "wait_for_result": [{"agent": "theirs"}],
            "release_agent": [{"agent": "theirs"}],
        }
        its_own = {"check_inbox", "reply_to_message", "ask_person", "spawn_peer"}
        assert (await tools_of(client)).keys() == aimed.keys() | its_own, "a new tool needs its place in this test"
        for tool, tries in aimed.items():
            for arguments in tries:
                assert re.search("no agent named|not open to the tenant", await refusal(client, tool, **arguments))
        await use(client, "send_message", to="ours", data="hello")
        child = await relay.attach((await use(client, "spawn_peer"))["agent"])

    assert await ours.result(PATIENCE) == "hello"
    assert (await child.status()).tenant == "acme"
    assert await relay.inbox("theirs") == []


async def test_a_process_searches_and_reacts_only_in_its_own_channels(relay, as_process):
    id, hidden = await relay.send("#crew", "Ship it?"), await relay.send("#billing", "Ship the refund")
    async with as_process(spawn={"channels": ["#crew"]}) as (_, client):
        await use(client, "react_to_message", channel="crew", message_id=id, emoji="+1")
        [found] = (await use(client, "search_messages", channel="#crew", query="ship"))["messages"]
        assert (found["message_id"], found["data"], found["reactions"]) == (id, "Ship it?", {"+1": ["worker-1"]})
        assert "not in #billing" in await refusal(client, "search_messages", channel="billing")
        assert "not in" in await refusal(client, "react_to_message", channel="#billing", message_id=hidden, emoji="+1")
