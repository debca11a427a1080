"""AG-UI runs, as the official client takes them."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from ag_ui import core
from starlette.responses import Response

from relay_actors.llm import ModelError, Text, llm_agent
from relay_actors.server import ToolBehavior
from tests.llm.support import STOP, Script, call, calls, say
from tests.server.crew import chat, delegating_chat, pay, searching_chat
from tests.server.official_client import official_client
from tests.server.support import bearer, error_of, of_type, read_all, read_hanging_up, read_until, stream, types

pytestmark = pytest.mark.timeout(300)  # The first may have to wait for npm.


@pytest.fixture(scope="module")
def client():
    with official_client() as client:
        yield client


@pytest.fixture
def run(client, namespace):
    """A run of the test's one thread. The client must have no complaint, and the run one last event."""

    async def run(http, say=None, kind="chat", **options):
        url = f"{http.base_url}/ag-ui/{kind}"
        request = {"url": url, "headers": bearer("ada-token"), "thread": namespace, "say": say, **options}
        outcome = SimpleNamespace(**await asyncio.to_thread(client, **request))
        outcome.last = outcome.events[-1] if outcome.events else None
        outcome.said = [(each["role"], each["content"]) for each in outcome.messages if each.get("content")]
        if "leaveAt" not in options:
            assert outcome.complaints == []
            assert [each for each in outcome.events if each["type"] in ("RUN_FINISHED", "RUN_ERROR")] == [outcome.last]
        return outcome

    return run


@pytest.fixture
def replaying(host):
    """A server that answers with these events."""
    return lambda events: host(
        Response("".join(f"data: {json.dumps(each)}\n\n" for each in events), media_type="text/event-stream")
    )


def request(text="Go", **more):
    return {"threadId": "thread", "runId": "run", "messages": [{"id": "m1", "role": "user", "content": text}], **more}


def handled_by(handler):
    return {"search": ToolBehavior(tool_stream_event_handler=handler)}


def resolving(outcome, payload):
    interrupts = outcome.last["outcome"]["interrupts"]
    return [{"interruptId": each["id"], "status": "resolved", "payload": payload} for each in interrupts]


async def test_the_verifier_does_complain_of_a_run_that_leaves_a_message_open(run, replaying):
    ids = {"threadId": "thread", "runId": "run"}
    opened = {"type": "TEXT_MESSAGE_START", "messageId": "a", "role": "assistant"}
    broken = await replaying([{"type": "RUN_STARTED", **ids}, opened, {"type": "RUN_FINISHED", **ids}])
    with pytest.raises(AssertionError, match="RUN_FINISHED"):
        await run(broken)


async def test_text_a_tool_and_text_and_then_a_second_turn(app, serve, http, run):
    searching_chat(app)
    await serve()
    first = await run(http, "Owls?")
    assert first.said == [
        ("user", "Owls?"),
        ("reasoning", "Hm."),
        ("assistant", "Let me look."),
        ("tool", "2 on owls"),
        ("assistant", "Found two."),
    ]
    [made] = [call for message in first.messages for call in message.get("toolCalls", ())]
    assert made["function"] == {"name": "search", "arguments": '{"query":"owls"}'}
    assert [each["snapshot"] for each in of_type(first.events, "STATE_SNAPSHOT")] == [{"found": 1}, {"found": 2}]
    assert (first.state, first.last["result"]) == ({"found": 2}, "Found two.")
    assert first.last["usage"][0]["totalTokens"] == 30

    second = await run(http, "Thanks")
    assert second.said == [*first.said, ("user", "Thanks"), ("assistant", "Bye.")]


async def test_a_handlers_events_come_in_order_and_replace_the_default(app, serve, gateway, run):
    seen = []

    async def handler(context):
        seen.append(context)
        found = context.stream_data["state"]["found"]
        if found == 1:
            yield core.TextMessageStartEvent(message_id="count", role="assistant")
        yield None
        yield core.TextMessageContentEvent(message_id="count", delta=f"{found}..")
        yield core.CustomEvent(name="found", value=found)

    searching_chat(app)
    await serve()
    outcome = await run(await gateway(tool_behaviors=handled_by(handler)), "Owls?")
    names = types(outcome.events)
    assert names[names.index("TOOL_CALL_END") + 1 : names.index("TOOL_CALL_RESULT")] == [
        "TEXT_MESSAGE_START",
        *["TEXT_MESSAGE_CONTENT", "CUSTOM"] * 2,
        "TEXT_MESSAGE_END",
    ]
    assert ("assistant", "1..2..") in outcome.said
    [started] = of_type(outcome.events, "TOOL_CALL_START")
    assert {(each.tool_use_id, each.tool_name) for each in seen} == {(started["toolCallId"], "search")}


@pytest.mark.parametrize(
    "fault",
    [
        RuntimeError("broken"),
        {"type": "CUSTOM"},
        core.RunErrorEvent(message="not mine to send"),
        core.TextMessageEndEvent(message_id="never opened"),
        core.StepStartedEvent(step_name="step"),
        core.CustomEvent(name="not JSON", value=object()),
    ],
    ids=["raises", "no event", "ends the run", "ends nothing", "starts twice", "cannot be written"],
)
async def test_what_a_failed_handler_left_open_is_closed_and_the_run_goes_on(app, serve, gateway, run, caplog, fault):
    async def handler(context):
        id = str(context.stream_data["state"]["found"])
        yield core.SubagentStartedEvent(subagent_run_id=id, name="inner")
        yield core.StepStartedEvent(step_name="step")
        yield core.TextMessageStartEvent(message_id=id, role="assistant", subagent_run_id=id)
        yield core.ToolCallStartEvent(tool_call_id=f"call{id}", tool_call_name="inner")
        if isinstance(fault, Exception):
            raise fault
        yield fault

    searching_chat(app)
    await serve()
    outcome = await run(await gateway(tool_behaviors=handled_by(handler)), "Owls?")
    assert outcome.last["result"] == "Found two."
    assert len(of_type(outcome.events, "SUBAGENT_ERROR")) == 2
    assert caplog.text.count("tool_stream_event_handler of 'search' failed") == 2


def test_a_handler_that_does_not_yield_is_refused():
    async def handler(context):
        return []

    with pytest.raises(TypeError, match="async generator"):
        handled_by(handler)


async def test_parallel_subagents_own_their_text_and_one_may_fail(app, serve, http, run):
    delegating_chat(app, "owls", "bats", "fail")
    await serve()
    outcome = await run(http, "Go")
    started = {each["description"]: each for each in of_type(outcome.events, "SUBAGENT_STARTED")}
    topic_of = {each["toolCallId"]: json.loads(each["delta"]) for each in of_type(outcome.events, "TOOL_CALL_ARGS")}
    texts = {each.get("subagentRunId"): each.get("content") for each in outcome.messages if each["role"] == "assistant"}
    results = {each["subagentRunId"]: each["result"] for each in of_type(outcome.events, "SUBAGENT_FINISHED")}
    for topic in ("owls", "bats"):
        child = started[f"analyst: {topic}"]
        assert topic_of[child["parentToolCallId"]] == {"value": topic}
        assert texts[child["subagentRunId"]] == results[child["subagentRunId"]] == f"About {topic}"
    [failed] = of_type(outcome.events, "SUBAGENT_ERROR")
    assert failed["subagentRunId"] == started["analyst: fail"]["subagentRunId"]
    assert outcome.last["result"] == "All done."


@pytest.mark.parametrize(
    ("entry", "paid"),
    [
        ({"status": "resolved", "payload": True}, True),
        ({"status": "resolved", "payload": {"approved": False}}, False),
        ({"status": "cancelled"}, False),
    ],
)
async def test_an_approval_is_an_interrupt_that_another_gateway_resumes(app, serve, gateway, run, entry, paid):
    chat(app, [Text("Paying."), *calls("pay", {"amount": 9})], say("Settled."), tools=[pay], approve=["pay"])
    await serve()
    first = await run(await gateway(), "Pay")
    [interrupt] = first.last["outcome"]["interrupts"]
    assert interrupt["toolCallId"] == of_type(first.events, "TOOL_CALL_START")[0]["toolCallId"]
    assert interrupt["responseSchema"]["type"] == "boolean"

    second = await run(await gateway(), resume=[{"interruptId": interrupt["id"], **entry}])
    assert [role for role, _ in second.said] == ["user", "assistant", "tool", "assistant"]
    assert (("tool", "paid 9") in second.said) is paid
    assert second.last["outcome"] == {"type": "success"}


async def test_subagents_that_ask_are_suspended_and_go_on_in_the_next_run(app, serve, http, run):
    @app.agent("clerk")
    async def clerk(ctx, thing: str) -> str:
        return f"{await ctx.ask(f'How many {thing}?', type=int)} {thing}"

    both = [*call("clerk", {"value": "owls"}), *call("clerk", {"value": "bats"}, index=1), STOP]
    chat(app, both, say("Counted."), tools=[clerk])
    await serve()
    runs = [await run(http, "Count")]
    [asking, *_] = runs[0].last["outcome"]["interrupts"]
    ends = {each["subagentRunId"]: each["outcome"] for each in of_type(runs[0].events, "SUBAGENT_FINISHED")}
    assert ends[asking["subagentRunId"]] == {"type": "suspended", "interruptIds": [asking["id"]]}
    while runs[-1].last["outcome"]["type"] == "interrupt":  # The second may ask after the first run has ended.
        runs.append(await run(http, resume=resolving(runs[-1], 3)))
    assert sorted(text for role, text in runs[-1].said if role == "tool") == ["3 bats", "3 owls"]
    assert runs[-1].last["result"] == "Counted."


async def test_a_question_outlasts_a_bad_answer_and_a_cancellation(app, serve, relay, http):
    @app.agent("form")
    async def form(ctx, title: str) -> int:
        return await ctx.ask("How many?", type=int)

    await serve()
    [interrupt] = (await read_all(http, "/ag-ui/form", request()))[-1]["outcome"]["interrupts"]

    def resume(**entry):
        return request(resume=[{"interruptId": interrupt["id"], **entry}])

    refusal = await http.post("/ag-ui/form", json=resume(status="resolved", payload="many"))
    assert error_of(refusal) == (422, "invalid_input")
    assert (await read_all(http, "/ag-ui/form", resume(status="cancelled")))[-1]["outcome"] == {"type": "cancelled"}
    await relay.answer(interrupt["metadata"]["question"], 4)
    assert (await read_all(http, "/ag-ui/form", resume(status="resolved", payload=5)))[-1]["result"] == 4
    assert (await read_all(http, "/ag-ui/form", request()))[-1]["result"] == 4


async def test_an_error_in_mid_text_ends_the_run_once(app, serve, http, run):
    llm_agent(app, "once", adapter=Script([Text("Half a"), ModelError("overloaded", status=529)]), input=str)
    await serve()
    outcome = await run(http, "Go", kind="once")
    assert "TEXT_MESSAGE_CONTENT" in types(outcome.events)
    assert (outcome.last["type"], outcome.last["code"]) == ("RUN_ERROR", "failed")
    assert "overloaded" in outcome.last["message"]


async def test_the_text_of_a_request_that_is_tried_again_is_taken_back(app, serve, http, run):
    chat(app, [Text("Wrong st"), ModelError("the stream broke")], say("Right."))
    await serve()
    outcome = await run(http, "Go")
    assert of_type(outcome.events, "TEXT_MESSAGE_CONTENT")[0]["delta"] == "Wrong st"
    assert outcome.said == [("user", "Go"), ("assistant", "Right.")]


async def test_the_run_goes_on_when_the_client_leaves_and_the_same_request_rejoins_it(app, serve, relay, http, run):
    gate = asyncio.Event()
    script = chat(app, [Text("One, "), gate, Text("two."), STOP])
    await serve()
    assert "RUN_FINISHED" not in types((await run(http, "Count", leaveAt="TEXT_MESSAGE_CONTENT")).events)
    gate.set()
    await (await relay.attach("chat:thread")).wait_for_idle()
    assert (await run(http)).said == [("user", "Count"), ("assistant", "One, two.")]
    assert len(script.requests) == 1


async def test_a_rejoin_after_every_event_misses_none_and_reopens_what_was_unfinished(app, serve, http, run):
    delegating_chat(app, "owls", "bats")
    await serve()
    connections = await read_hanging_up(http, "/ag-ui/chat", request())
    async with stream(http, "/ag-ui/chat", request()) as frames:
        whole = [frame async for frame in frames if frame.id]
    assert [frame for frames in connections for frame in frames if frame.id] == whole
    for frame in whole:
        rejoin = await run(http, lastEventId=frame.id, messages=request()["messages"])
        assert (rejoin.events[0]["type"], rejoin.last["result"]) == ("RUN_STARTED", "All done.")


async def test_a_reader_sees_a_subagent_start_before_it_ends(app, serve, http):
    parrot = delegating_chat(app, "owls")
    parrot.gate.clear()
    await serve()
    async with stream(http, "/ag-ui/chat", request()) as frames:
        assert "SUBAGENT_STARTED" in types(await read_until(frames, "TEXT_MESSAGE_CONTENT"))
        parrot.gate.set()
        assert "SUBAGENT_FINISHED" in types(await read_until(frames, "RUN_FINISHED"))


async def test_a_typed_input_goes_in_forwarded_props(app, serve, http):
    @app.agent("adder")
    async def adder(ctx, numbers: list[int]) -> int:
        await ctx.progress({"state": {"adding": numbers}})
        return sum(numbers)

    await serve()
    assert error_of(await http.post("/ag-ui/adder", json=request())) == (422, "invalid_input")
    assert error_of(await http.post("/ag-ui/nobody", json=request())) == (404, "not_found")
    events = await read_all(http, "/ag-ui/adder", request(messages=[], forwardedProps={"input": [1, 2]}))
    assert of_type(events, "STATE_SNAPSHOT")[0]["snapshot"] == {"adding": [1, 2]}
    assert events[-1]["result"] == 3


async def test_a_call_that_outlives_its_subagent_has_its_own_result(app, serve, http, run):
    @app.agent("cli")
    async def cli(ctx, text: str) -> None:
        await ctx.emit("subagent.started", {"id": "a", "kind": "explorer"})
        await ctx.emit("tool.called", {"id": "c", "name": "dig", "subagent": "a"})
        await ctx.emit("subagent.finished", {"id": "a", "error": "the process ended first"})
        await ctx.emit("tool.completed", {"id": "c", "error": "the process ended first", "subagent": "a"})

    await serve()
    outcome = await run(http, "Go", kind="cli")
    assert [each["content"] for each in of_type(outcome.events, "TOOL_CALL_RESULT")] == ["the process ended first"]


async def test_what_a_second_attempt_abandons_is_ended_and_begun_under_new_ids(app, serve, http, run):
    @app.agent("cli")
    async def cli(ctx, text: str) -> None:
        under = {"request": "process"}
        for words in ("First try", "Second try"):
            await ctx.emit("model.requested", {"id": "process", "model": "cli"})
            await ctx.emit("tool.called", {"id": "a", "name": "Agent", "arguments": {}, **under})
            await ctx.emit("subagent.started", {"id": "a", "kind": "explorer", "agent": None, **under})
            await ctx.emit("text.delta", {"id": "t", "delta": words, "subagent": "a", **under})
        await ctx.emit("text.completed", {"id": "t", "text": "Reworded", "subagent": "a"})
        await ctx.emit("subagent.finished", {"id": "a", "result": "42", "error": None})

    await serve()
    outcome = await run(http, "Go", kind="cli")
    first, second = (each["subagentRunId"] for each in of_type(outcome.events, "SUBAGENT_STARTED"))
    assert [each["subagentRunId"] for each in of_type(outcome.events, "SUBAGENT_ERROR")] == [first]
    assert [each["subagentRunId"] for each in of_type(outcome.events, "SUBAGENT_FINISHED")] == [second]
    assert [text for role, text in outcome.said if role == "assistant"] == ["Reworded"]
    assert len(of_type(outcome.events, "TOOL_CALL_RESULT")) == 2
