"""What a run's input can bring, as the official client sends it."""

import asyncio
from base64 import b64encode

import pytest
from ag_ui import core

from relay_actors.llm import Audio, File, Image, ModelError, Text, agent_tool, llm_agent
from relay_actors.llm.adapters import Reasoning
from relay_actors.server import ToolBehavior
from relay_actors.testing import ScriptedModel, tool_call
from tests.model_agents.support import first_event
from tests.model_agents.test_stopping import Gate
from tests.server.crew import pay
from tests.server.support import error_of, of_type, read_all, read_until, stream
from tests.server.test_ag_ui import client, request, resolving, run  # noqa: F401

# ruff: noqa: F811

pytestmark = pytest.mark.timeout(300)  # The first may have to wait for npm.

PAINT = {"name": "paint", "description": "Paint the page.", "parameters": {"type": "object", "required": ["colour"]}}
DATA = b64encode(b"bytes").decode()


@pytest.fixture
def define(app, serve):
    async def define(*replies, chat=True, **options):
        model = ScriptedModel(*replies, otherwise="Done.")
        llm_agent(app, "chat", chat=chat, adapter=model, input=str, **options)
        await serve()
        return model

    return define


def part(type, media_type):
    return {"type": type, "source": {"type": "data", "value": DATA, "mimeType": media_type}}


def with_parts(*parts):
    return [{"id": "m1", "role": "user", "content": [{"type": "text", "text": "Look"}, *parts]}]


async def test_an_edit_runs_in_place_of_the_call_and_a_bad_one_runs_nothing(define, http, run):
    model = await define(tool_call("pay", {"amount": 900}), tools=[pay], approve=["pay"])
    asked = await run(http, "Pay")
    again = await run(http, resume=resolving(asked, {"approved": True, "editedArgs": {"amount": "a lot"}}))
    assert again.last["outcome"]["interrupts"][0]["message"].startswith("The edit was not valid: $.amount")

    await run(http, resume=resolving(again, {"approved": True, "editedArgs": {"amount": 90}}))
    [told] = model.requests[1].messages[-1].content
    assert told.text == 'A person changed the arguments to {"amount":90}. The call with those gave: paid 90'


async def test_an_edit_of_a_question_that_takes_none_is_refused(app, serve, relay, http):
    @app.agent("own")
    async def own(ctx, text: str) -> bool:
        return await ctx.ask("Pay 900?")

    await serve()
    [interrupt] = (await read_all(http, "/ag-ui/own", request()))[-1]["outcome"]["interrupts"]
    entry = {"interruptId": interrupt["id"], "status": "resolved", "payload": {"approved": True, "editedArgs": {}}}
    assert error_of(await http.post("/ag-ui/own", json=request(resume=[entry]))) == (422, "invalid_input")
    assert len(await relay.questions()) == 1


@pytest.mark.parametrize(("busy", "between"), [("queue", [("assistant", "Next.")]), ("steer", [])])
async def test_a_message_that_comes_with_a_resume_is_answered_in_that_run(define, http, run, busy, between):
    model = await define(
        tool_call("pay", {"amount": 9}), *(text for _, text in between), tools=[pay], approve=["pay"], busy=busy
    )
    [interrupt] = (await run(http, "Pay")).last["outcome"]["interrupts"]
    outcome = await run(http, "Use my card", resume=[{"interruptId": interrupt["id"], "status": "cancelled"}])

    assert [each.text for each in model.requests[-1].messages if each.role == "user"] == ["Pay", "Use my card"]
    assert [each for each in outcome.said if each[0] == "assistant"] == [*between, ("assistant", "Done.")]
    assert [text for role, text in outcome.said if role == "user"] == ["Pay", "Use my card"]


async def test_a_resume_entry_from_elsewhere_is_passed_over(define, relay, http, run):
    await define(tool_call("pay", {"amount": 9}), tools=[pay], approve=["pay"])
    [others] = (await read_all(http, "/ag-ui/chat", request(threadId="other")))[-1]["outcome"]["interrupts"]
    resume = [{"interruptId": id, "status": "resolved", "payload": True} for id in ("foreign", others["id"])]

    assert (await run(http, "Go", resume=resume)).last["result"] == "Done."
    assert len(await relay.questions()) == 1


@pytest.mark.parametrize("chat", [True, False])
async def test_attachments_state_and_context_reach_the_model(define, http, run, chat):
    model = await define(chat=chat, system="Be brief.")
    parts = [part("image", "image/png"), part("document", "application/pdf"), part("audio", "audio/mpeg")]
    context = [{"description": "The open page", "value": "Invoices"}]
    await run(http, messages=with_parts(*parts, part("video", "video/mp4")), context=context, state={"row": 7})

    *seen, video = model.requests[0].messages[0].content
    assert seen == [Text("Look"), Image(f"data:image/png;base64,{DATA}"), File(b"bytes"), Audio(b"bytes", "mp3")]
    assert "left out" in video.text
    assert model.requests[0].system.startswith("Be brief.\n\n")
    assert model.requests[0].system.endswith('- The open page: Invoices\n- Its state: {"row":7}')


@pytest.mark.parametrize("chat", [True, False])
async def test_an_attachment_that_the_provider_refuses_does_not_fail_the_run(define, http, run, chat):
    model = await define(ModelError("no pictures", 400), chat=chat)
    assert (await run(http, messages=with_parts(part("image", "image/png")))).last["result"] == "Done."
    assert [type(each) for each in model.requests[1].messages[0].content] == [Text, Text]


async def test_an_agent_of_ones_own_gets_the_text_and_finds_the_rest_in_the_metadata(app, serve, http, run):
    @app.agent("chat")
    async def own(ctx) -> None:
        message = await ctx.receive(str)
        await ctx.reply(message, [message.data, message.metadata["front_end"]["state"]])
        await ctx.receive()

    await serve()
    assert (await run(http, "Hi", state={"row": 7})).last["result"] == ["Hi", {"row": 7}]


@pytest.mark.parametrize("chat", [True, False])
@pytest.mark.parametrize("worker_options", [{"force_replay": True}])
async def test_the_front_end_runs_its_own_tool_and_the_turn_goes_on(define, http, run, chat):
    model = await define(["Sure.", tool_call("paint", {"colour": "red"})], chat=chat, tools=[pay])
    tools = [PAINT, PAINT | {"name": "pay"}, {"name": "odd", "description": "", "parameters": {"type": 7}}]
    first = await run(http, "Red", tools=tools)
    [call] = first.last["outcome"]["pendingToolCallIds"]
    result = {"id": "r", "role": "tool", "toolCallId": call, "content": "painted"}
    second = await run(http, messages=[*first.messages, result], tools=tools, state={"changed": True})

    assert [(each.name, each.description) for each in model.requests[0].tools][:2] == [
        ("pay", "Pay."),
        ("paint", "Paint the page."),
    ]
    assert model.requests[1].messages[-1].content[0].value == "painted"
    assert second.said == [("user", "Red"), ("assistant", "Sure."), ("tool", "painted"), ("assistant", "Done.")]
    assert of_type(second.events, "TOOL_CALL_START") == []


async def test_a_message_in_place_of_a_tools_result_is_not_held_up(define, http, run):
    model = await define(tool_call("paint", {"colour": "red"}))
    await run(http, "Red", tools=[PAINT])

    assert (await run(http, "Never mind")).last["result"] == "Done."
    assert "was not run" in model.requests[1].messages[-1].content[0].error
    assert (model.requests[2].messages[-1].text, model.requests[2].tools) == ("Never mind", ())


@pytest.mark.parametrize("chat", [True, False])
async def test_the_same_messages_retry_a_turn_that_failed_and_rejoin_one_that_did_not(define, http, run, chat):
    model = await define(*[ModelError("overloaded", 529)] * 2, chat=chat)
    ends = [(await run(http, say)).last["type"] for say in ("Hi", None, None, None)]

    assert ends == ["RUN_ERROR", "RUN_ERROR", "RUN_FINISHED", "RUN_FINISHED"]
    assert [[each.text for each in sent.messages] for sent in model.requests] == [["Hi"]] * 3


async def test_reasoning_is_not_doubled_by_a_second_attempt_or_a_rejoin(define, http, run):
    await define([Reasoning("First try."), "Half", ModelError("cut")], [Reasoning("Second try."), "Hello"])
    expected = [("user", "Hi"), ("reasoning", "Second try."), ("assistant", "Hello")]
    assert (await run(http, "Hi")).said == expected
    assert (await run(http)).said == expected


async def test_a_stop_cancels_the_run_and_its_text_stays(define, http, run):
    await define(["Once ", asyncio.Event()])
    async with stream(http, "/ag-ui/chat", request()) as frames:
        await read_until(frames, "TEXT_MESSAGE_CONTENT")
        assert (await http.post("/api/agents/chat:thread/stop")).json() == {"stopped": True}
        await read_until(frames, "RUN_FINISHED")

    told_again = await run(http, messages=request()["messages"])
    assert (told_again.last["outcome"], told_again.said[-1]) == ({"type": "cancelled"}, ("assistant", "Once "))


async def test_neither_a_run_nor_done_waits_for_a_background_child(app, define, relay, http, run):
    @app.agent("digger")
    async def digger(ctx) -> str:
        await ctx.sleep(3600)
        return "gold"

    await define(tool_call("digger"), "Begun.", tool_call("digger"), tools=[agent_tool(digger, background=True)])
    assert (await run(http, "Dig")).last["result"] == "Begun."
    events = await read_all(http, "/api/chat", {"kind": "chat", "name": "c", "message": "Dig"})
    assert events[-1]["type"] == "done"

    async with stream(http, "/api/chat/c") as frames:
        await read_until(frames, "caught_up")
        await (await relay.attach(of_type(events, "agent_spawn")[0]["agent"])).release("enough")
        [news] = of_type(await read_until(frames, "done"), "user")
    assert (news["sender"], "enough" in news["message"]) == (None, True)


async def test_the_next_run_tells_once_what_came_of_a_background_child(app, define, relay, http, run):
    @app.agent("digger")
    async def digger(ctx) -> str:
        return (await ctx.receive()).data

    replies = tool_call("digger"), "Begun.", ["Gold!", tool_call("pay", {"amount": 9})], "Paid.", "Yes."
    await define(*replies, tools=[agent_tool(digger, background=True), pay], approve=["pay"])
    [started] = of_type((await run(http, "Dig")).events, "SUBAGENT_STARTED")
    await relay.send(started["metadata"]["agent"], "gold")
    await first_event(await relay.attach("chat:thread"), "question.asked")

    asked = await run(http, "Any news?")
    told = [text for role, text in (await run(http, resume=resolving(asked, True))).said if role == "assistant"]
    assert told == ["Begun.", "Gold!", "Paid.", "Yes."]
    for say, more in ((None, []), ("Thanks", ["Done."])):
        assert [text for role, text in (await run(http, say)).said if role == "assistant"] == told + more


async def test_a_failed_run_that_is_sent_again_keeps_what_it_told_of_a_background_child(app, define, relay, http, run):
    @app.agent("digger")
    async def digger(ctx) -> str:
        return (await ctx.receive()).data

    replies = tool_call("digger"), "Begun.", "Gold!", *[ModelError("overloaded", 529)] * 2, "Yes."
    await define(*replies, tools=[agent_tool(digger, background=True)])
    [started] = of_type((await run(http, "Dig")).events, "SUBAGENT_STARTED")
    await relay.send(started["metadata"]["agent"], "gold")
    await first_event(await relay.attach("chat:thread"), "turn.ended")

    for say, more in (("Any news?", []), (None, []), (None, ["Yes."]), (None, ["Yes."])):
        told = [text for role, text in (await run(http, say)).said if role == "assistant"]
        assert told == ["Begun.", "Gold!", *more]


async def test_a_run_that_interrupts_cancels_the_one_before(define, http, run):
    await define(["Once ", asyncio.Event()], busy="interrupt")
    async with stream(http, "/ag-ui/chat", request()) as frames:
        await read_until(frames, "TEXT_MESSAGE_CONTENT")
        assert (await run(http, "No, this")).said == [("user", "No, this"), ("assistant", "Done.")]
        assert (await read_until(frames, "RUN_FINISHED"))[-1]["outcome"] == {"type": "cancelled"}


@pytest.mark.parametrize(("busy", "ending"), [("steer", "done"), ("interrupt", "error")])
async def test_each_request_to_a_busy_chat_comes_to_its_end(define, http, busy, ending):
    gate = Gate()
    await define(tool_call("work"), tools=[gate.work], busy=busy)
    body = {"kind": "chat", "name": "c"}
    async with stream(http, "/api/chat", body | {"message": "One"}) as first:
        await gate.entered.wait()
        async with stream(http, "/api/chat", body | {"message": "Two"}) as second:
            if busy == "steer":
                gate.open.set()
            assert [each["text"] for each in of_type(await read_until(second, "done"), "chunk")] == ["Done."]
        assert (await read_until(first, ending))[-1].get("code", "stopped") == "stopped"


async def test_a_message_that_steers_brings_its_state_context_and_tools(define, relay, http):
    gate = Gate()
    model = await define(tool_call("work"), tool_call("paint", {"colour": "red"}), tools=[gate.work], busy="steer")
    one, two = ({"id": text, "role": "user", "content": text} for text in ("One", "Two"))
    context = [{"description": "The page", "value": "Bills"}]
    second = request(messages=[one, two], state={"row": 8}, context=context, tools=[PAINT])
    async with stream(http, "/ag-ui/chat", request(messages=[one], state={"row": 7}, tools=[PAINT | {"name": "wipe"}])):
        await gate.entered.wait()
    async with stream(http, "/ag-ui/chat", second) as frames:
        gate.open.set()
        ending = (await read_until(frames, "RUN_FINISHED"))[-1]

    assert model.requests[1].system.endswith('information:\n- The page: Bills\n- Its state: {"row":8}')
    [call] = ending["outcome"]["pendingToolCallIds"]
    await relay.send("chat:thread", "Three")
    second["messages"].append({"id": "r", "role": "tool", "toolCallId": call, "content": "painted"})
    assert (await read_all(http, "/ag-ui/chat", second))[-1]["result"] == "Done."
    assert [[tool.name for tool in each.tools] for each in model.requests] == [
        ["work", "wipe"],
        *[["work", "paint"]] * 2,
    ]
    assert [each.text for each in model.requests[2].messages if each.role == "user"] == ["One", "Two", "Three"]


async def test_an_actions_values_reach_its_tools_handler_and_a_tools_come_while_it_works(app, define, gateway, run):
    seen, shown = [], asyncio.Event()

    @app.action("search")
    async def search(ctx):
        for value in ("a", "b", "found"):
            yield value

    async def work():
        yield "started"
        await shown.wait()
        yield "worked"

    async def handler(context):
        seen.append(context.stream_data)
        if context.tool_name == "work":
            shown.set()
        yield core.CustomEvent(name="hit", value=context.stream_data)

    await define(tool_call("search"), tool_call("work"), tools=[search, work])
    behaviors = dict.fromkeys(("search", "work"), ToolBehavior(tool_stream_event_handler=handler))
    outcome = await run(await gateway(tool_behaviors=behaviors), "Go")
    assert seen == ["a", "b", "started"]
    assert [text for role, text in outcome.said if role == "tool"] == ["found", "worked"]
