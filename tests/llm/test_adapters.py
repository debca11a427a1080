"""What goes over the wire, and what comes of a wire that misbehaves."""

import json
import subprocess
import sys

import pytest

from relay_actors import Usage
from relay_actors.llm import Audio, Conversation, File, Image, ModelError, ToolError
from tests.llm.support import Response, anthropic_stream, openai_call, openai_stream, refusal, responses_stream, results

every = pytest.mark.parametrize("provider", ["openai", "responses", "anthropic"])
HELLO = {
    "openai": openai_stream("Hello"),
    "responses": responses_stream("Hello"),
    "anthropic": anthropic_stream("Hello"),
}
UNFINISHED = {
    "openai": openai_stream("Hel", finish=None, done=False),
    "responses": responses_stream("Hel", status=None),
    "anthropic": anthropic_stream("Hel", stop=None),
}
ERROR_EVENT = b'event: error\ndata: {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}\n\n'


@every
async def test_options_that_the_sdk_does_not_know_reach_the_server(server, connect, provider):
    server.responses.append(HELLO[provider])
    adapter = connect(provider, temperature=0, top_k=3, extra_body={"min_p": 0.1})
    await Conversation(adapter).conversate("Hi").join()
    assert server.requests[0].items() >= {"temperature": 0, "top_k": 3, "min_p": 0.1}.items()


async def test_anthropic_is_never_sent_an_empty_error(server, connect):
    async def fail() -> None:
        raise ToolError()

    server.responses += [anthropic_stream("", tool="fail", stop="tool_use"), HELLO["anthropic"]]
    chat = Conversation(connect("anthropic", thinking=None), tools=[fail], on_unhandled="execute")
    await chat.conversate("Hi").join()
    assert server.requests[1]["messages"][-1]["content"][0]["content"] == "The tool failed."


@every
async def test_429_and_5xx_are_retried(server, connect, provider):
    server.responses += [refusal(429), refusal(503), HELLO[provider]]
    outcome = await Conversation(connect(provider)).conversate("Hi").join()
    assert (outcome.text, len(server.requests)) == ("Hello", 3)


@every
@pytest.mark.parametrize(("status", "attempts"), [(500, 2), (400, 1)])
async def test_an_error_that_stays_is_raised(server, connect, provider, status, attempts):
    server.answer = lambda body: refusal(status, "out of order")
    with pytest.raises(ModelError, match="out of order") as raised:
        await Conversation(connect(provider, max_retries=1)).conversate("Hi").join()
    assert (raised.value.status, len(server.requests)) == (status, attempts)


@every
@pytest.mark.parametrize(
    ("tail", "headers", "message"),
    [
        (b"", {}, "ended before the reply did"),
        (ERROR_EVENT, {}, "Overloaded"),
        (b"event: message_delta\ndata: {nonsense\n\n", {}, "."),
        (b"", {"content-length": "99999"}, "stand-in"),
    ],
    ids=["no finish", "error event", "garbage", "dropped connection"],
)
async def test_a_stream_that_breaks_after_200_fails_and_can_be_tried_again(
    server, connect, provider, tail, headers, message
):
    server.responses += [
        Response(UNFINISHED[provider] + tail, headers={"content-type": "text/event-stream", **headers})
    ]
    server.responses += [HELLO[provider]]
    chat = Conversation(connect(provider))
    with pytest.raises(ModelError, match=message):
        await chat.conversate("Hi").join()
    assert (await chat.conversate().join()).text == "Hello"
    assert server.requests[0] == server.requests[1]


@pytest.mark.parametrize(
    "body",
    [
        openai_stream("Hello", finish=None),
        openai_stream("Hello", finish=None).strip(),
        openai_stream("Hello", done=False),
    ],
)
async def test_either_done_or_a_finish_reason_is_success(server, connect, body):
    server.responses.append(body)
    outcome = await Conversation(connect("openai")).conversate("Hi").join()
    assert (outcome.stop, outcome.text) == ("completed", "Hello")


@every
async def test_abort_hangs_up(server, connect, provider):
    server.responses.append(Response(UNFINISHED[provider], stay_open=True))
    turn = Conversation(connect(provider)).conversate("Hi")
    async for part in turn:
        async for _ in part.stream():
            turn.abort()
    await server.hung_up.wait()
    outcome = await turn.join()
    assert (outcome.stop, outcome.text) == ("aborted", "Hel")


@every
async def test_raw_chunks_pass_through(server, connect, provider):
    server.responses.append(HELLO[provider])
    chat, chunks = Conversation(connect(provider)), []
    chat.on("model.chunk", lambda event: chunks.append(event.data["chunk"]))
    await chat.conversate("Hi").join()
    assert chunks == [json.loads(line[5:]) for line in HELLO[provider].splitlines() if line.startswith(b"data: {")]


@pytest.mark.parametrize("arguments", ["{company: Acme Inc", "[1]", "nonsense", '{"company": "\\ud800"}'])
async def test_arguments_that_are_not_json_never_reach_a_strict_provider(server, connect, lookup, ran, arguments):
    replies = [openai_call("lookup", arguments), openai_call("lookup", '{"company": "Acme"}'), "Done"]

    def strict(body):
        for sent in (call for message in body["messages"] for call in message.get("tool_calls", ())):
            if not isinstance(json.loads(sent["function"]["arguments"]), dict):
                return refusal(400)
        return openai_stream(replies.pop(0))

    server.answer = strict
    outcome = await Conversation(connect("openai"), tools=[lookup], on_unhandled="execute").conversate("Go").join()
    assert (outcome.text, ran) == ("Done", ["Acme"])
    assert server.requests[1]["tool_choice"] == {"type": "function", "function": {"name": "lookup"}}


async def test_calls_that_share_an_index_are_told_apart_by_id(server, connect, lookup, ran):
    first, second = (openai_call("lookup", json.dumps({"company": name}), id=name) for name in "AB")
    server.responses += [openai_stream({"reasoning_content": "Hm"}, first, second), HELLO["openai"]]
    await Conversation(connect("openai"), tools=[lookup], on_unhandled="execute").conversate("Go").join()
    assert ran == ["A", "B"]
    assert server.requests[1]["messages"][1]["reasoning_content"] == "Hm"


async def test_awkward_unicode_arrives_whole(server, connect):
    server.responses.append(openai_stream("a\ud83d", "\ude00", "SEP").replace(b"SEP", "\u2028".encode()))
    assert (await Conversation(connect("openai")).conversate("Hi").join()).text == "a😀\u2028"


async def test_openai_request(server, connect, lookup):
    server.responses.append(HELLO["openai"])
    content = ["Look", Image("data:image/png;base64,AAAA"), File(b"%PDF", name="a.pdf"), Audio(b"RIFF")]
    await Conversation(connect("openai", temperature=0), system="Be brief", tools=[lookup]).conversate(content).join()
    (body,) = server.requests
    assert (body["temperature"], body["stream_options"]) == (0, {"include_usage": True})
    assert body["tools"][0]["function"]["parameters"]["required"] == ["company"]
    assert body["messages"][0] == {"role": "system", "content": "Be brief"}
    assert body["messages"][1]["content"] == [
        {"type": "text", "text": "Look"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA", "detail": "auto"}},
        {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBERg=="}},
        {"type": "input_audio", "input_audio": {"data": "UklGRg==", "format": "wav"}},
    ]


async def test_anthropic_request(server, connect, lookup):
    server.responses.append(HELLO["anthropic"])
    chat = Conversation(connect("anthropic"), system="Be brief", tools=[lookup], price=lambda usage: usage.tokens / 10)
    outcome = await chat.conversate(
        [Image("data:image/png;base64,AAAA"), File(b"%PDF"), File(b"hi", "text/csv")]
    ).join()
    (body,) = server.requests
    assert (body["system"][0]["text"], body["tools"][0]["description"]) == ("Be brief", "Find a company.")
    assert [block["source"] for block in body["messages"][0]["content"]] == [
        {"type": "base64", "media_type": "image/png", "data": "AAAA"},
        {"type": "base64", "media_type": "application/pdf", "data": "JVBERg=="},
        {"type": "text", "media_type": "text/plain", "data": "hi"},
    ]
    assert outcome.usage == Usage(input_tokens=123, cached_tokens=20, cache_write_tokens=100, output_tokens=7, usd=13)
    with pytest.raises(ModelError, match="no audio"):
        await chat.conversate(Audio(b"RIFF")).join()


@pytest.mark.parametrize("stop", ["model_context_window_exceeded", "schema_enforcement_failed"])
async def test_anthropic_replies_that_must_be_discarded(server, connect, lookup, ran, stop):
    server.responses.append(anthropic_stream('{"company": "Acme"}', tool="lookup", stop=stop))
    with pytest.raises(ModelError, match=stop) as raised:
        await Conversation(connect("anthropic"), tools=[lookup], on_unhandled="execute").conversate("Go").join()
    assert (ran, raised.value.final) == ([], True)


async def test_the_calls_of_a_refused_reply_do_not_run(server, connect, lookup, ran):
    server.responses.append(anthropic_stream('{"company": "Acme"}', tool="lookup", stop="refusal"))
    outcome = await Conversation(connect("anthropic"), tools=[lookup], on_unhandled="execute").conversate("Go").join()
    assert (outcome.stop, ran) == ("refused", [])
    assert "refused" in results(outcome.histories)[0].error


async def test_a_paused_reply_is_sent_back(server, connect):
    server.responses += [anthropic_stream("Searching", stop="pause_turn"), HELLO["anthropic"]]
    assert (await Conversation(connect("anthropic")).conversate("Go").join()).text == "Hello"
    assert server.requests[1]["messages"][-1] == {
        "role": "assistant",
        "content": [{"type": "text", "text": "Searching"}],
    }


def test_extras_are_needed_only_when_used():
    program = """
import sys
sys.modules.update(dict.fromkeys(["openai", "anthropic", "mcp", "httpx2", "yaml"]))
from relay_actors.llm import AnthropicMessages, OpenAIChat, openapi_tools
for use in (OpenAIChat, AnthropicMessages, lambda _: openapi_tools({"openapi": "3.1.0"}, base_url="")):
    try:
        use("model")
    except ImportError as error:
        print(error)
"""
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert [line.split()[-2] for line in printed.splitlines()] == ["[openai]", "[anthropic]", "[openapi]"]
