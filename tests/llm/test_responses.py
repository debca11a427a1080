"""OpenAI's Responses API, through the real SDK."""

import pytest

from relay_actors import Usage
from relay_actors.llm import Audio, Conversation, File, Image, ModelError
from relay_actors.llm.adapters import Finish, Request
from tests.llm.support import events, openai_stream, refusal, responses_call, responses_stream

THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
CUT = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}


async def test_the_request(server, connect, lookup):
    usage = {
        "input_tokens": 9,
        "output_tokens": 5,
        "input_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 2},
    }
    server.responses.append(responses_stream("Hi", usage=usage | {"output_tokens_details": {"reasoning_tokens": 3}}))
    adapter = connect("responses", tools=[{"type": "web_search"}], include=["web_search_call.results"])
    chat = Conversation(adapter, system="Be brief", tools=[lookup])
    outcome = await chat.conversate(["Look", Image("data:image/png;base64,AAAA"), File(b"%PDF", name="a.pdf")]).join()

    (body,) = server.requests
    assert (server.heads[0][0], body["store"], body["instructions"]) == ("POST /responses", False, "Be brief")
    assert body["include"] == ["reasoning.encrypted_content", "web_search_call.results"]
    assert [(tool["type"], tool.get("strict")) for tool in body["tools"]] == [("web_search", None), ("function", False)]
    assert body["input"][0]["content"] == [
        {"type": "input_text", "text": "Look"},
        {"type": "input_image", "image_url": "data:image/png;base64,AAAA", "detail": "auto"},
        {"type": "input_file", "filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBERg=="},
    ]
    assert outcome.usage == Usage(
        input_tokens=9, output_tokens=5, cached_tokens=4, cache_write_tokens=2, reasoning_tokens=3
    )
    with pytest.raises(ModelError, match="takes no audio"):
        await chat.conversate(Audio(b"RIFF")).join()


async def test_every_item_goes_back_in_order_after_a_dump(server, connect, lookup, ran):
    search = {"type": "web_search_call", "id": "ws_1", "status": "completed"}
    first = responses_call("lookup", '{"company":"A"}', id="a", namespace="crm")
    second = responses_call("lookup", '{"company":"B"}', id="b")
    said = {"type": "message", "text": "Looking", "phase": "commentary"}
    server.responses += [responses_stream(THOUGHT, search, said, first, second), responses_stream("Done")]
    chat = Conversation(connect("responses"), tools=[lookup], on_unhandled="execute", max_steps=1)
    await chat.conversate("Go").join()
    outcome = await Conversation(connect("responses"), tools=[lookup], history=chat.dump()).conversate().join()

    assert (ran, outcome.text) == (["A", "B"], "Done")
    assert server.requests[1]["input"][1:] == [
        THOUGHT,
        search,
        {"type": "message", "role": "assistant", "content": "Looking", "phase": "commentary"},
        first,
        second,
        {"type": "function_call_output", "call_id": "a", "output": '{"company":"A","staff":12}'},
        {"type": "function_call_output", "call_id": "b", "output": '{"company":"B","staff":12}'},
    ]


@pytest.mark.parametrize(
    "reply", [responses_stream(THOUGHT, **CUT), responses_stream(THOUGHT | {"encrypted_content": None}, "Hi")]
)
async def test_reasoning_that_would_be_refused_stays_behind(server, connect, reply):
    server.responses += [reply, responses_stream("Hello")]
    chat = Conversation(connect("responses"))
    await chat.conversate("One").join()
    await chat.conversate("Two").join()
    assert {item["type"] for item in server.requests[1]["input"]} == {"message"}


async def test_a_typed_value_is_forced_and_goes_on_past_the_output_limit(server, connect):
    server.responses += [
        responses_stream(responses_call("final_answer", '{"city": "Os'), **CUT),
        responses_stream('{"city": "Oslo"}'),
    ]
    assert await Conversation(connect("responses")).structured(dict[str, str], "A city") == {"city": "Oslo"}
    assert [body["tool_choice"] for body in server.requests] == [{"type": "function", "name": "final_answer"}, "none"]


async def test_a_budget_sees_its_cap_or_gives_it_one(server, connect):
    server.responses.append(responses_stream("Hi"))
    chunks = [chunk async for chunk in connect("responses").stream(Request(messages=(), max_tokens=50))]
    assert (chunks[-1], server.requests[0]["max_output_tokens"]) == (Finish("stop"), 50)
    assert connect("responses", max_output_tokens=70).max_tokens == 70


async def test_a_call_that_comes_whole_runs(server, connect, lookup, ran):
    whole = {"type": "response.output_item.done", "item": responses_call("lookup", '{"company":"A"}')}
    server.responses += [events(whole) + responses_stream(), responses_stream("Done")]
    await Conversation(connect("responses"), tools=[lookup], on_unhandled="execute").conversate("Go").join()
    assert ran == ["A"]


async def test_summaries_are_reasoning_and_a_refusal_ends_the_turn(server, connect):
    summaries = [
        {"type": "response.reasoning_summary_text.delta", "delta": "One"},
        {"type": "response.reasoning_summary_part.added", "summary_index": 1},
        {"type": "response.reasoning_summary_text.delta", "delta": "Two"},
    ]
    server.responses.append(events(*summaries, {"type": "response.refusal.delta", "delta": "No"}) + responses_stream())
    turn = Conversation(connect("responses")).conversate("Go")
    assert [(part.type, await part.join()) async for part in turn] == [("reasoning", "One\n\nTwo"), ("text", "No")]
    assert turn.outcome.stop == "refused"


@pytest.mark.parametrize(
    ("ending", "message", "final"),
    [
        ({"status": "failed", "error": {"code": "server_error", "message": "Oops"}}, "Oops", False),
        ({"status": "failed", "error": {"code": "context_length_exceeded", "message": "Full"}}, "Full", True),
        ({"status": "incomplete", "incomplete_details": {"reason": "max_messages"}}, "max_messages", True),
    ],
)
async def test_a_response_that_fails_is_counted_and_runs_nothing(server, connect, lookup, ran, ending, message, final):
    call = responses_call("lookup", '{"company":"A"}')
    server.responses.append(responses_stream(call, usage={"input_tokens": 9}, **ending))
    chat = Conversation(connect("responses"), tools=[lookup], on_unhandled="execute")
    with pytest.raises(ModelError, match=message) as raised:
        await chat.conversate("Go").join()
    assert (raised.value.final, chat.usage.input_tokens, ran) == (final, 9, [])


async def test_chat_completions_points_to_it_and_is_not_sent_its_items(server, connect):
    server.responses += [responses_stream(THOUGHT, "Hi"), refusal(400, "Use /v1/responses"), openai_stream("Hello")]
    chat = Conversation(connect("responses"))
    await chat.conversate("One").join()
    with pytest.raises(ModelError, match="Use OpenAIResponses"):
        await Conversation(connect("openai"), history=chat.dump()).conversate("Two").join()
    assert server.requests[1]["messages"][1] == {"role": "assistant", "content": "Hi"}
