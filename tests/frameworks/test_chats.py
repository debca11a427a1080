"""`durable_agent(chat=True)`, for every framework."""

import asyncio

import pytest
from redis import Redis

from relay_actors import App, InvalidInput, Worker
from relay_actors.protocols.chat_events import conversation_events
from relay_actors.testing import replay_log, save_log
from tests.agents.support import logged
from tests.frameworks.provider import USAGE, script
from tests.model_agents.support import PATIENCE, activity, first_event
from tests.server.support import of_type, read_all, stream
from tests.server.test_ag_ui import request
from tests.server.test_ag_ui_inputs import DATA, PAINT, part

PDF = "application/pdf"
SLOW = ("look", {"city": "slow"})


def say(agent, *replies):
    return asyncio.ensure_future(agent.request(script(*replies), PATIENCE))


async def test_a_turn_that_fails_is_forgotten_and_the_chat_goes_on(helper, relay, provider):
    agent = await relay.spawn(await helper(chat=True))

    assert await say(agent, "One") == "One"
    failed = await say(agent, 400)
    assert await say(agent, "Two") == "Two"
    assert (failed["code"], "not now" in failed["error"]) == ("turn_failed", True)
    assert provider.sent() == [("user", script("One")), ("assistant", "One"), ("user", script("Two"))]


async def test_a_chat_window_gets_its_text_once(helper, relay):
    agent = await relay.spawn(await helper(chat=True))
    await say(agent, [("add", {"a": 1, "b": 2})], "Three")

    shown = []
    async for event, _ in conversation_events(agent, None):
        shown.append(event)
        if event["type"] == "done":
            break
    assert [event["text"] for event in shown if event["type"] == "chunk"] == ["Three"]


async def test_a_stop_in_a_stream_keeps_the_text_so_far(helper, relay, provider):
    agent = await relay.spawn(await helper(chat=True))
    first = say(agent, "Once upon| a time")
    await first_event(agent, "text.delta")

    assert await agent.stop_turn()
    assert (await first)["code"] == "stopped"
    assert await say(agent, "Next") == "Next"
    assert provider.sent()[:2] == [("user", script("Once upon| a time")), ("assistant", "Once upon")]
    events = [type for type, _ in await activity(agent) if not type.startswith("turn.")]
    assert events[:5] == ["model.requested", "text.delta", "text.completed", "model.failed", "model.requested"]


async def test_an_interruption_gives_the_open_call_a_result(helper, relay, provider, effects):
    agent = await relay.spawn(await helper(chat=True, busy="interrupt"))
    first = say(agent, [SLOW], "Never")
    await effects.wait_for("began")

    assert await say(agent, "Next") == "Next"
    assert (await first)["code"] == "stopped"
    assert [role for role, _ in provider.sent()] == ["user", "call", "tool", "user"]
    assert "interrupted" in provider.sent()[2][1]
    assert "interrupted" in (await activity(agent, "tool.completed"))[0][1]["error"]


async def test_a_message_steers_the_turn_and_stays_where_it_joined(helper, relay, provider, effects):
    agent = await relay.spawn(await helper(chat=True, busy="steer"))
    first = say(agent, [SLOW], [("add", {"a": 1, "b": 2})], "Done")
    await effects.wait_for("began")
    await agent.send("Be brief")
    effects.open("slow")

    assert await first == "Done"
    assert await say(agent, "Next") == "Next"
    assert provider.sent(1)[-2:] == [("tool", "cold in slow"), ("user", "Be brief")]
    roles = ["user", "call", "tool", "user", "call", "tool", "assistant", "user"]
    assert [role for role, _ in provider.sent()] == roles


async def test_a_message_that_steers_brings_its_state_context_and_tools(helper, http, relay, provider, effects):
    await helper(chat=True, busy="steer", force_replay=False)
    one = {"id": "one", "role": "user", "content": script([SLOW], [("paint", {"colour": "red"})], "Painted")}
    two, clashing = one | {"id": "two", "content": "Red"}, one | {"id": "clashing", "content": script("Never")}
    first = request(messages=[one], state={"row": 7}, tools=[PAINT | {"name": "erase"}])
    second = request(messages=[one, two], state={"row": 8}, context=[{"description": "Page", "value": "Bills"}])
    second["tools"] = [PAINT]
    async with stream(http, "/ag-ui/helper", first):
        await effects.wait_for("began")
    for body in (request(messages=[one, clashing], tools=[PAINT | {"name": "look"}]), second):
        async with stream(http, "/ag-ui/helper", body):
            pass
    effects.open("slow")

    agent = await relay.attach("helper:thread")
    await logged(agent, "model.completed", 2)
    marks = '{"row":7}', "'name': 'erase'", '{"row":8}', "Page: Bills", "'name': 'paint'"
    assert [[mark for mark in marks if mark in str(each)] for each in provider.requests] == [[*marks[:2]], [*marks[2:]]]
    await relay.answer((await logged(agent, "question.asked")).question_id, {"content": "it is red"})
    assert (await read_all(http, "/ag-ui/helper", second))[-1]["result"] == "Painted"
    assert provider.sent(2)[-1] == ("tool", "it is red")
    assert "'look'" in (await logged(agent, "message.replied", 3)).data["error"]


async def test_a_deploy_that_drops_an_open_approval_blocks_before_the_call_runs(
    app, framework, serve, relay, provider, effects, tmp_path
):
    framework.durable_agent(app, "helper", framework.build(provider.url), chat=True)
    framework.durable_agent(unguarded := App(), "helper", framework.build(provider.url, approves=False), chat=True)
    async with Worker(app, relay, drain=0):
        agent = await relay.spawn("helper")
        reply = say(agent, [("refund", {"order": "A-1"}), ("add", {"a": 1, "b": 2})], "Kept")
        asked = await first_event(agent, "question.asked")
    await save_log(relay, agent.name, tmp_path / "log")
    await relay.answer(asked.question_id, False)
    async with Worker(unguarded, relay, drain=0):
        assert "asked about a call of refund" in (await first_event(agent, "agent.blocked")).error
    assert effects.of("refunded") == []
    assert (await replay_log(unguarded, tmp_path / "log")).verdict == "blocks"

    await serve(force_replay=False)
    await relay.resume(agent.name)
    assert (await reply, effects.of("refunded")) == ("Kept", [])


@pytest.mark.parametrize("answer", [False, True])
async def test_a_retry_without_the_approval_does_not_run_a_refused_call(
    app, framework, serve, relay, provider, effects, answer
):
    framework.durable_agent(app, "helper", framework.build(provider.url))
    framework.durable_agent(unguarded := App(), "helper", framework.build(provider.url, approves=False))
    async with Worker(app, relay, drain=0):
        agent = await relay.spawn("helper", script([("refund", {"order": "A-1"})], 400, "Done"))
        await relay.answer((await first_event(agent, "question.asked")).question_id, answer)
        await agent.wait_for_exit(PATIENCE)
    async with Worker(unguarded, relay, drain=0):
        agent = await relay.retry(agent.name)
        ending = await first_event(agent, "agent.result" if answer else "agent.blocked")
    if not answer:
        assert "asked about a call of refund" in ending.error
        await serve(force_replay=False)
        await relay.resume(agent.name)
    assert (framework.text_of(await agent.result(PATIENCE)), len(effects.of("refunded"))) == ("Done", int(answer))


async def test_an_approval_that_a_deploy_adds_is_only_for_new_calls(app, framework, serve, relay, provider, effects):
    framework.durable_agent(app, "helper", framework.build(provider.url), chat=True)
    framework.durable_agent(unguarded := App(), "helper", framework.build(provider.url, approves=False), chat=True)
    first, *others, new = ([("refund", {"order": order})] for order in "123456")
    async with Worker(unguarded, relay, drain=0):
        agent = await relay.spawn("helper")
        assert await say(agent, [("add", {"a": 1, "b": 2}), *first], *others, "Five") == "Five"
    before = provider.sent()
    await serve(force_replay=False)
    reply = say(agent, new, "Six")

    async for event in agent.events():
        if event.type in ("question.asked", "agent.blocked"):
            break
    assert event.type == "question.asked", event.error
    assert event.details["arguments"] == {"order": "6"}
    await relay.answer(event.question_id, True)
    assert await reply == "Six"
    assert (effects.values("refunded"), len(effects.of("added"))) == (list("123456"), 1)
    assert (provider.sent()[: len(before)], len(provider.requests)) == (before, 8)
    assert [data["name"] for _, data in await activity(agent, "tool.called")].count("refund") == 6


@pytest.mark.parametrize("framework", ["pydantic_ai"], indirect=True)
async def test_a_tool_that_runs_again_finds_its_background_children(app, framework, serve, relay, provider):
    started, is_taken_over = asyncio.Queue(), asyncio.Event()

    @app.agent("digger")
    async def digger(ctx, depth: int) -> str:
        return (await ctx.receive()).data

    async def dig() -> str:
        """Dig."""
        started.put_nowait([(await framework.spawn_in_background(digger, depth))["agent"] for depth in (3, 3, 4)])
        await is_taken_over.wait()
        return "begun"

    framework.durable_agent(app, "helper", framework.build(provider.url, more=[dig]), chat=True)
    async with Worker(app, relay, drain=0):
        agent = await relay.spawn("helper")
        reply = say(agent, [("dig", {})], "Begun")
        children = await started.get()
    is_taken_over.set()
    await serve()

    assert (await reply, await started.get()) == ("Begun", children)
    assert sorted(each.name for each in await relay.agents(kind="digger")) == sorted(children)
    await relay.send(children[0], "gold")
    assert (await logged(agent, "turn.started", 2)).data["message"].endswith("gold")
    assert await say(agent, [("dig", {})], "Again") == "Again"
    assert len({*children, *await started.get()}) == 6
    await agent.release()
    assert (await (await relay.attach(children[1])).wait_for_exit(PATIENCE)).cause == "released"


async def test_a_background_child_outlives_a_stop_and_a_fresh_start_and_is_told_once(
    app, helper, framework, relay, provider, monkeypatch
):
    monkeypatch.setattr("relay_actors.protocols.chat_loop._MESSAGES_A_RUN", 1)
    started = asyncio.Queue()

    @app.agent("digger")
    async def digger(ctx, depth: int) -> str:
        return (await ctx.receive()).data

    async def dig() -> str:
        """Dig."""
        with pytest.raises(InvalidInput):
            await framework.spawn_in_background(digger, "deep")
        started.put_nowait((await framework.spawn_in_background(digger, 3))["agent"])
        return await asyncio.Future()  # So that no record of the step has the child.

    only_scripts = {"type": "string", "pattern": r"^\["}
    agent = await relay.spawn(await helper(chat=True, built={"more": [dig]}, input=only_scripts))
    await agent.send(script([("dig", {})]))
    child = await started.get()
    await agent.stop_turn()
    assert await say(agent, "Waiting") == "Waiting"
    await first_event(agent, "agent.continued")
    await relay.send(child, "gold")
    await first_event(agent, "turn.ended")

    assert await say(agent, "Good") == "Good"
    news = [text for role, text in provider.sent() if role == "user" and not text.startswith("[")]
    assert news == [f"The background agent {child} has finished. Its result:\ngold"]


@pytest.mark.parametrize(
    ("framework", "chat"),
    [("pydantic_ai", True), ("openai_agents", True), ("langgraph", True), ("langgraph", False)],
    indirect=["framework"],
)
async def test_ag_ui_brings_attachments_state_context_and_tools(helper, http, provider, chat):
    await helper(chat=chat)
    text = {"type": "text", "text": script([("paint", {"colour": "red"})], "Painted")}
    message = {"id": "one", "role": "user", "content": [text, part("image", "image/png"), part("document", PDF)]}
    brought = {"tools": [PAINT], "state": {"row": 7}, "context": [{"description": "The page", "value": "Invoices"}]}
    run = {"threadId": "t", "runId": "1", "messages": [message], **brought}

    [call] = (await read_all(http, "/ag-ui/helper", run))[-1]["outcome"]["pendingToolCallIds"]
    result = {"id": "r", "role": "tool", "toolCallId": call, "content": "it is red"}
    after = await read_all(http, "/ag-ui/helper", run | {"messages": [message, result]})

    assert [each["delta"] for each in of_type(after, "TEXT_MESSAGE_CONTENT")] == ["Painted"]
    assert provider.sent()[-1] == ("tool", "it is red")
    expected = f"data:image/png;base64,{DATA}", f"data:{PDF};base64,{DATA}", "The page: Invoices", '{"row":7}', "Help."
    assert [each for each in (*expected, PAINT["description"]) if each not in str(provider.requests[0])] == []
    if chat:
        elsewhere = {"type": "document", "source": {"type": "url", "value": "s3://bucket/key"}}
        for more, named in (
            ({"messages": [message | {"id": "two", "content": [text, elsewhere]}]}, "document"),
            ({"messages": [message | {"id": "three"}], "tools": [PAINT | {"name": "look"}]}, "'look'"),
        ):
            refused = (await read_all(http, "/ag-ui/helper", run | more))[-1]
            assert (refused["type"], named in refused["message"]) == ("RUN_ERROR", True)
        await read_all(http, "/ag-ui/helper", request(script("Bye"), threadId="t"))
        assert [each in str(provider.requests[2]) for each in (DATA, "Invoices", "Paint the")] == [True, False, False]


@pytest.mark.slow
async def test_the_log_grows_linearly_and_the_history_is_whole(helper, relay, provider, backend):
    def size():
        with Redis.from_url(backend["url"]) as redis:
            (log,) = redis.keys(f"*{backend['namespace']}*log:{agent.name}")
            return sum(len(name) + len(value) for _, fields in redis.xrange(log) for name, value in fields.items())

    agent, sizes = await relay.spawn(await helper(chat=True, force_replay=False)), {}
    texts = [" ".join(f"{turn * 7919 * word % 10007:x}" for word in range(40)) for turn in range(1, 101)]
    for turn, text in enumerate(texts, 1):
        assert await say(agent, text) == text
        if turn in (10, 100):
            sizes[turn] = size()

    print(f"100 turns take {sizes[100] / sizes[10]:.1f} times the bytes of 10: {sizes}")
    assert sizes[100] <= 12 * sizes[10]
    assert [text for role, text in provider.sent() if role == "assistant"] == texts[:-1]


async def test_ag_ui_shows_its_calls_text_and_usage_and_takes_an_approval(helper, http, effects):
    await helper(chat=True)
    message = {"id": "one", "role": "user", "content": script([("refund", {"order": "A-1"})], "Refunded")}
    run = {"threadId": "t", "runId": "1", "messages": [message], "tools": [], "context": []}

    before = await read_all(http, "/ag-ui/helper", run)
    (asked,) = before[-1]["outcome"]["interrupts"]
    resume = [{"interruptId": asked["id"], "status": "resolved", "payload": True}]
    after = await read_all(http, "/ag-ui/helper", run | {"runId": "2", "resume": resume})

    assert [each["toolCallName"] for each in of_type(before + after, "TOOL_CALL_START")] == ["refund"]
    assert [each["content"] for each in of_type(after, "TOOL_CALL_RESULT")] == ["refunded A-1"]
    assert [each["delta"] for each in of_type(after, "TEXT_MESSAGE_CONTENT")] == ["Refunded"]
    assert (after[-1]["result"], after[-1]["usage"][0]["outputTokens"]) == ("Refunded", USAGE[1])
