"""A tenant's token, on every route and stream, and a tenant's MCP client, on every tool."""

import json
from contextlib import suppress
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from mcp import Client

from relay_actors import ActionFailed, Limit
from relay_actors.llm import llm_agent
from relay_actors.protocols.mcp.desktop import desktop_server
from relay_actors.server import Access
from tests.server.crew import Parrot
from tests.server.support import bearer, error_of, read_all, stream

SECRET = "s3cr3t"
TOKENS = {"ada-token": "ada", "acme-token": Access("ada", tenant="acme")}
RUN = {"runId": "r", "state": {}, "tools": [], "context": [], "forwardedProps": {}}
HELLO = [{"id": "m", "role": "user", "content": "hello"}]


def requests_for(it):
    """By operation, the requests that aim at `it`: the values of the path's parameters, a query, and a body."""
    agent, failed = {"name": it.agent}, {"name": it.failed}
    lists = [({}, query, None) for query in ({}, {"tenant": it.tenant}, {"label": f"note={SECRET}"})]
    return {
        **{name: [({}, {}, None)] for name in ("get_session", "get_overview", "get_catalog", "list_actions")},
        **{name: [({}, {}, None)] for name in ("list_limits", "list_schedules", "get_archive")},
        "get_usage": lists,
        "list_agents": [*lists, *(({}, query, None) for query in ({"parent": it.agent}, {"search": it.agent}))],
        "list_questions": [*lists, ({}, {"agent": it.agent}, None)],
        "list_dead_letters": lists,
        "list_failures": [({}, {"of": of, "minute": it.minute}, None) for of in ("calls", "agents")],
        "stream_feed": [({}, {"after": "oldest"}, None)],
        "call_action": [
            ({"name": "broken"}, {}, {"input": "x", "tenant": it.tenant, "timeout": 0}),
            ({"name": "notes.read"}, {}, {"key": it.actor}),
        ],
        "get_invocation": [({"id": it.call}, {}, None)],
        "cancel_invocation": [({"id": it.delayed}, {}, None)],
        "spawn_agent": [
            ({}, {}, {"kind": "asker", "input": SECRET, "name": it.agent, "if_exists": if_exists})
            for if_exists in ("attach", "replace", "retry")
        ],
        **{
            name: [(agent, {}, None), (failed, {}, None), ({"name": f"notes/{it.actor}"}, {}, None)]
            for name in ("get_agent", "list_inbox", "list_agent_events", "stream_agent_events", "stream_chat")
        },
        **{
            name: [(agent, {}, {}), (failed, {}, {})]
            for name in ("stop_turn", "release_agent", "retry_agent", "resume_agent", "pause_agent", "cancel_agent")
        },
        "wait_for_agent": [(failed, {"timeout": 0}, None)],
        "diff_agents": [({"name": "acme:own", "other": it.agent}, {}, None), (agent | {"other": "acme:own"}, {}, None)],
        "send_message": [(agent, {}, {"data": 1}), ({"name": it.channel}, {}, {"data": 1})],
        "search_messages": [({"name": it.channel}, {}, None)],
        **{
            name: [({"name": it.channel, "id": it.message, "emoji": emoji}, {}, None)]
            for name, emoji in (("add_reaction", "+1"), ("remove_reaction", "eyes"))
        },
        "request_reply": [(agent, {}, {"data": 1, "timeout": 0})],
        "fork_agent": [(failed, {}, {"at": "note"})],
        "delete_agent": [(failed, {}, None), ({"name": f"notes/{it.actor}"}, {}, None)],
        "answer_question": [({"id": it.question}, {}, {"value": True})],
        "redrive_dead_letter": [({"id": it.letter}, {}, None)],
        "discard_dead_letter": [({"id": it.letter}, {}, None)],
        "set_limit": [({"name": "all"}, {}, {"concurrency": 0})],
        "put_schedule": [({"name": it.schedule}, {}, {"when": "0 0 1 1 *", "target": "broken", "input": "x"})],
        "pause_schedule": [({"name": it.schedule}, {}, {"paused": True})],
        "remove_schedule": [({"name": it.schedule}, {}, None)],
        "send_chat_message": [({}, {}, {"kind": "chat", "name": f"chat:{it.thread}", "message": "hello"})],
        "run_ag_ui": [({"kind": "chat"}, {}, RUN | {"threadId": it.thread, "messages": HELLO})],
    }


@pytest.fixture
async def http(gateway):
    return await gateway(tokens=TOKENS)


@pytest.fixture(params=["globex", None])
async def theirs(request, app, relay, serve):
    """One of everything, with the secret in it, of another tenant or of none."""

    @app.agent("asker", limit=Limit("all", concurrency=50))
    async def asker(ctx, text: str):
        await ctx.step("note", lambda: text)
        assert not text.endswith("!"), text
        return await ctx.ask(text)

    @app.action("broken", retries=1, backoff=0)
    async def broken(ctx, text: str):
        raise ValueError(text)

    app.actor("notes", state=dict).action("read")(lambda ctx: SECRET)
    llm_agent(app, "chat", chat=True, adapter=Parrot(), input=str)
    await serve()
    marks = {"tenant": request.param, "labels": {"note": SECRET}}
    agent = await relay.spawn(asker, SECRET, name="their-agent", channels=["theirs"], **marks)
    failed = await relay.spawn(asker, f"{SECRET}!", name="their-failure", **marks)
    chat = await relay.spawn("chat", SECRET, name="chat:their-thread", **marks)
    own = await relay.for_tenant("acme").spawn(asker, "ours", name="acme:own")
    call = await relay.invoke(broken, SECRET, **marks)
    with suppress(ActionFailed):
        await call.result(30)
    for each in (agent, failed, chat, own):
        await each.wait_for_idle(30)
    message = await relay.send("#theirs", SECRET)
    await relay.acting_as("ada").channel("#theirs").react(message, "eyes")
    await agent.send(SECRET)
    await relay.schedule("their-schedule", "0 0 1 1 *", broken, SECRET, **marks)
    return SimpleNamespace(
        tenant=request.param or "globex",
        agent=agent.name,
        failed=failed.name,
        thread="their-thread",
        actor="their-key",
        channel="#theirs",
        message=message,
        schedule="their-schedule",
        call=call.id,
        delayed=(await relay.invoke(broken, SECRET, delay=3600, **marks)).id,
        question=(await relay.questions(agent=agent.name))[0].id,
        letter=(await relay.dead_letters()).items[0].id,
        minute=(await failed.status()).spawned_at.isoformat(),
    )


async def state_of(relay, it):
    agents = [await relay.attach(name) for name in (it.agent, it.failed, f"chat:{it.thread}")]
    with pytest.raises(TimeoutError):
        await relay.invocation(it.delayed).result(0)
    return (
        [[event.id async for event in agent.events(follow=False)] for agent in agents],
        [message.id for message in await relay.inbox(it.agent)],
        [each.id for each in await relay.questions(agent=it.agent)],
        [each.id for each in await relay.dead_letters()],
        await relay.channel(it.channel).history(),
        await relay.schedules(),
        [(each.name, each.is_set) for each in await relay.limits()],
    )


async def answer_to(http, token, method, path, query, body):
    """The status and the text. A stream that has no end is read up to an event of an agent that is spawned for that."""
    async with http.stream(method, path, params=query, json=body, headers=bearer(token)) as response:
        if path != "/api/events":
            return response.status_code, (await response.aread()).decode()
        last = await http.post("/api/agents", json={"kind": "asker", "input": "!"}, headers=bearer(token))
        text = ""
        async for piece in response.aiter_text():
            if last.json()["name"] in (text := text + piece):
                break
        return response.status_code, text


async def test_every_route_and_stream_shows_and_changes_nothing_of_anothers(http, relay, theirs):
    document, requests = (await http.get("/api/openapi.json")).json(), requests_for(theirs)
    routes = {
        route["operationId"]: (method.upper(), path)
        for path, methods in document["paths"].items()
        for method, route in methods.items()
    }
    assert routes.keys() == requests.keys(), "a new route needs its requests in this test"
    before = await state_of(relay, theirs)

    for operation, (method, template) in routes.items():
        for parameters, query, body in requests[operation]:
            path = template.format_map({name: quote(value, safe="") for name, value in parameters.items()})
            status, text = await answer_to(http, "acme-token", method, path, query, body)

            said = f"{method} {path} {query}: {status} {text}"
            assert status in (200, 403, 404, 409), said
            assert SECRET not in text, said
            assert status != 200 or "their-" not in text.replace("chat:their-thread", "").replace(
                '"their-thread', ""
            ), said

    assert await state_of(relay, theirs) == before
    # The same requests do find the secret, for a caller who may see it.
    for operation in (
        "list_agents",
        "list_questions",
        "list_dead_letters",
        "list_failures",
        "stream_feed",
        "list_inbox",
    ):
        (parameters, query, _), (method, template) = requests[operation][0], routes[operation]
        assert SECRET in (await answer_to(http, "ada-token", method, template.format_map(parameters), query, None))[1]


async def test_every_mcp_tool_shows_and_changes_nothing_of_anothers(relay, theirs):
    agent = {"agent": theirs.agent}
    calls = {
        "list_actions": [{}],
        "call_action": [{"name": "notes.read", "key": theirs.actor}],
        "notes_read": [{"key": theirs.actor}],
        "wait_for_result": [{"agent": theirs.failed}],
        "release_agent": [agent],
        "agent_status": [agent],
        "send_message": [{"to": theirs.agent, "data": 1}, {"to": theirs.channel, "data": 1}],
        "search_messages": [{"channel": theirs.channel}],
        "react_to_message": [{"channel": theirs.channel, "message_id": theirs.message, "emoji": "+1"}],
    }
    starts = {"spawn_asker", "spawn_chat", "broken"}
    before = await state_of(relay, theirs)

    async with Client(desktop_server(relay.for_tenant("acme"))) as client:
        assert {tool.name for tool in (await client.list_tools()).tools} == calls.keys() | starts
        for tool, tries in calls.items():
            for arguments in tries:
                answer = await client.call_tool(tool, arguments)
                assert answer.is_error == (tool != "list_actions"), (tool, answer)
                assert SECRET not in answer.model_dump_json()
        started = (await client.call_tool("spawn_asker", {"input": "ours"})).structured_content["agent"]

    assert (await (await relay.attach(started)).status()).tenant == "acme"
    assert await state_of(relay, theirs) == before


async def test_a_tenants_chats_and_threads_are_named_for_it_and_its_work_is_marked(app, http, relay, serve):
    llm_agent(app, "chat", chat=True, adapter=Parrot(), input=str)
    await serve()
    http.headers |= bearer("acme-token")

    for message in ("one", "two"):
        await read_all(http, "/api/chat", {"kind": "chat", "name": "help", "message": message})
    await read_all(http, "/ag-ui/chat", RUN | {"threadId": "t", "messages": HELLO})
    spawn = {"kind": "chat", "input": "hi", "name": "acme:third", "labels": {"plan": "pro"}}

    assert error_of(await http.post("/api/agents", json=spawn | {"priority": "high"})) == (403, "action_denied")
    assert (await http.post("/api/agents", json=spawn | {"priority": "low"})).status_code == 201
    assert {each.name: (each.tenant, each.labels, each.priority) for each in await relay.agents()} == {
        "acme:help": ("acme", {}, "normal"),
        "acme:chat:t": ("acme", {}, "normal"),
        "acme:third": ("acme", {"plan": "pro"}, "low"),
    }
    async with stream(http, "/api/chat/help") as frames:
        assert "one" in json.dumps([(await anext(frames)).data for _ in range(3)])


def test_a_tenant_of_none_is_refused():
    with pytest.raises(ValueError, match="leave tenant= out"):
        Access("ada", tenant=None)


async def test_an_agent_is_paused_resumed_cancelled_and_deleted_and_a_limit_is_set(app, http, relay, serve):
    @app.agent("waiter", limit=Limit("seats", concurrency=2))
    async def waiter(ctx):
        await ctx.receive()

    await serve()
    agent = await relay.spawn(waiter, name="w")
    await agent.wait_for_idle(30)

    assert (await http.post("/api/agents/w/pause")).json() == {"quiet": True}
    assert (await http.get("/api/agents/w")).json()["status"]["state"] == "paused"
    assert (await http.post("/api/agents/w/resume")).json() == {"resumed": True}
    assert error_of(await http.delete("/api/agents/w")) == (409, "conflict")
    assert (await http.post("/api/agents/w/cancel", json={"reason": "enough"})).json() == {"cancelled": True}
    assert (await agent.wait_for_exit(30)).error == "enough"
    assert (await http.delete("/api/agents/w")).status_code == 204
    assert error_of(await http.get("/api/agents/w")) == (404, "not_found")

    assert (await http.put("/api/limits/seats", json={"tenant": "acme", "concurrency": 1})).status_code == 204
    rows = (await http.get("/api/limits")).json()["items"]
    assert [(each["tenant"], each["concurrency"]) for each in rows] == [(None, 2), ("acme", 1)]
