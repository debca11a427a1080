"""Every recorded stream, served from loopback through the real SDK."""

import json

import pytest

from relay_actors import Usage
from relay_actors.llm import Conversation, ModelError, Tool
from tests.llm.support import DATA, anthropic_stream, needs_data, openai_stream

pytestmark = needs_data

TOOLS = [
    *("GetWeatherArgs", "get_stock_price", "get_something_by_name", "llm_version", "get_weather", "make_file"),
    *("pelican_name_generator", "fixed_version", "bash_code_execution"),
]
# The first reply's parts as (type, start of the text) or (tool, arguments); how the turn stops; tokens in and out.
EXPECTED = {
    "openai/openai-text": ([("text", "I'm unable to provide real-time")], "completed", 14, 30),
    "openai/openai-tool-call-single": (
        [("GetWeatherArgs", {"city": "Edinburgh", "country": "UK", "units": "c"})], "step_limit", 76, 24),
    "openai/openai-tool-calls-parallel": (
        [
            ("GetWeatherArgs", {"city": "Edinburgh", "country": "GB", "units": "c"}),
            ("get_stock_price", {"ticker": "AAPL", "exchange": "NASDAQ"}),
        ], "step_limit", 149, 60),
    "openai/openai-length-cutoff": ([("text", '{"')], "ceiling", 79, 1),
    "openai/openai-refusal": ([("text", "I'm sorry, I can't assist with that request.")], "refused", 79, 11),
    "openai/openai-multiple-choices": (
        [("text", '{"city":"San Francisco","temperature":65,"units":"f"}')], "completed", 79, 42),
    "openai/deepseek-reasoning": ([("reasoning", "Hmm"), ("text", "Hello there!")], "completed", 6, 212),
    "openai/groq-reasoning-tool-call": (
        [("reasoning", "We need"), ("get_something_by_name", {"name": "example"})], "step_limit", 304, 49),
    "openai/mistral-thinking-content-array": (
        [("reasoning", "Okay, the user"), ("text", "To cross")], "completed", 10, 232),
    "openai/openrouter-kimi-repeated-name-no-finish": ([("llm_version", {})], "step_limit", 57, 17),
    "openai/openrouter-kimi-whole-args-first-delta": ([("llm_version", {})], "step_limit", 57, 17),
    "anthropic/text": ([("text", "- Captain")], "completed", 17, 10),
    "anthropic/stop-sequence": ([("text", "\ndef pelican():")], "completed", 16, 28),
    "anthropic/structured-json": ([("text", '{"name": "Biscuit"')], "completed", 230, 94),
    "anthropic/text-after-tool-results": ([("text", "Here are two great names")], "completed", 678, 82),
    "anthropic/thinking": (
        [("reasoning", "This is a straightforward"), ("text", "Here are the")], "completed", 43, 282),
    "anthropic/redacted-thinking": ([("text", "I notice that")], "completed", 92, 189),
    "anthropic/thinking-then-tool-call": (
        [("reasoning", "The user wants"), ("fixed_version", {})], "step_limit", 598, 92),
    "anthropic/tool-call-no-args": ([("pelican_name_generator", {})], "step_limit", 543, 40),
    "anthropic/tool-calls-parallel": ([("pelican_name_generator", {})] * 2, "step_limit", 542, 62),
    "anthropic/tool-call-single": (
        [("text", "I'll check the current"), ("get_weather", {"location": "Paris"})], "step_limit", 377, 65),
    "anthropic/server-tool-code-execution": (
        [("reasoning", "Let me"), ("text", "I'll calculate"), ("text", "Following")], "completed", 4714, 304),
    "anthropic/max-tokens-inside-tool-args": ([("text", "I'll create"), ("make_file", None)], "ceiling", 450, 124),
}  # fmt: skip
FAILURES = {
    "openai/groq-error-midstream": "Tool call validation failed",
    "openai/openrouter-error-after-length": "Token limit reached",
}


def recording(name):
    return (DATA / (name.replace("/", "-streams/") + ".sse")).read_bytes()


def recorded_blocks(name):
    events = [json.loads(line[5:]) for line in recording(name).splitlines() if line.startswith(b"data:")]
    return [event["content_block"] for event in events if event["type"] == "content_block_start"]


@pytest.fixture
def replay(server, connect, ran):
    async def run(arguments, progress):
        ran.append(arguments)
        return "done"

    def replay(*names, **options):
        server.responses += [recording(name) if isinstance(name, str) else name for name in names]
        tools = [Tool(name, run, input={"type": "object"}) for name in TOOLS]
        return Conversation(connect(names[0].partition("/")[0]), tools=tools, on_unhandled="execute", **options)

    return replay


def test_every_recording_is_covered():
    found = {f"{file.parent.name.removesuffix('-streams')}/{file.stem}" for file in DATA.glob("*-streams/*.sse")}
    assert found == {*EXPECTED, *FAILURES}


@pytest.mark.parametrize("name", EXPECTED)
async def test_gives_the_right_parts(replay, ran, name):
    expected, stop, tokens_in, tokens_out = EXPECTED[name]
    turn = replay(name, max_steps=1, max_continuations=0).conversate("Go")
    seen = []
    async for part in turn:
        if part.type == "tool":
            seen.append((part.name, part.snapshot() if await part.success() else None))
        else:
            seen.append((part.type, (await part.join())[: len(expected[len(seen)][1])]))
    outcome = await turn.join()
    assert seen == expected
    assert ran == [arguments for _, arguments in expected if isinstance(arguments, dict)]
    assert (outcome.stop, outcome.usage.input_tokens, outcome.usage.output_tokens) == (stop, tokens_in, tokens_out)


@pytest.mark.parametrize("name", FAILURES)
async def test_gives_the_right_error(replay, name):
    turn = replay(name).conversate("Go")
    with pytest.raises(ModelError, match=FAILURES[name]):
        await turn.join()
    assert turn.outcome.stop == "error"


async def test_reasoning_tokens_and_cost_are_reported(replay):
    chat = replay("openai/openrouter-kimi-repeated-name-no-finish", "openai/deepseek-reasoning")
    outcome = await chat.conversate("Go").join()
    assert outcome.usage == Usage(input_tokens=63, output_tokens=229, reasoning_tokens=198, usd=0.00007159)


async def test_signed_thinking_goes_back_with_the_result(replay, server):
    await replay("anthropic/thinking-then-tool-call", "anthropic/text-after-tool-results").conversate("Go").join()
    _, said, answered = server.requests[1]["messages"]
    thinking, use = said["content"]
    assert thinking["thinking"].startswith("The user wants")
    assert f'"signature":"{thinking["signature"]}"'.encode() in recording("anthropic/thinking-then-tool-call")
    assert answered["content"] == [
        {"type": "tool_result", "tool_use_id": use["id"], "content": "done", "is_error": False}
    ]


async def test_redacted_and_server_side_blocks_survive_a_dump(replay, server):
    chat = replay("anthropic/redacted-thinking", "anthropic/server-tool-code-execution")
    await chat.conversate("One").join()
    await chat.conversate("Two").join()
    await replay("anthropic/text", history=chat.dump()).conversate("Three").join()
    _, first, _, second, _ = (message["content"] for message in server.requests[2]["messages"])
    assert first[:2] == recorded_blocks("anthropic/redacted-thinking")[:2]
    assert second[2]["input"] == {"command": 'echo "65465-6544 * 65464-6+1.02255" | bc -l'}
    assert second[3] == recorded_blocks("anthropic/server-tool-code-execution")[3]


async def test_a_recorded_cut_off_call_goes_on_as_text(replay, ran):
    rest = anthropic_stream('DUCTION",\n"",\n"Filing taxes is dull."]}')
    chat = replay("anthropic/max-tokens-inside-tool-args", rest, max_steps=1)
    await chat.conversate("Go").join()
    assert ran[0]["lines_of_text"][2:] == ["## INTRODUCTION", "", "Filing taxes is dull."]


async def test_recorded_json_text_serves_as_structured_output(replay):
    schema = {"type": "object", "required": ["name", "age", "bio"]}
    assert (await replay("anthropic/structured-json").structured(schema, "A dog"))["age"] == 4
    chat = replay("openai/openai-length-cutoff", openai_stream('{"city": "Oslo"}'))
    assert await chat.structured(dict[str, str], "A city") == {"city": "Oslo"}
