import json

import msgspec
import pytest

from relay_actors.llm import Conversation, InvalidCall, ModelError, TurnEnded
from tests.llm.support import (
    LENGTH,
    Script,
    anthropic_stream,
    call,
    calls,
    openai_call,
    openai_stream,
    results,
    say,
)

LIMIT = 200  # In characters, which the stand-in takes for tokens.


class Row(msgspec.Struct):
    number: int
    note: str
    scores: list[float]


class Report(msgspec.Struct):
    rows: list[Row]
    essay: str


REPORTS = {
    "many rows": Report([Row(n, f'row "{n}" é😀', [n / 7, -1e-9]) for n in range(46)], ""),
    "one string": Report([], "".join(f"Line {n}:  a \\ 😀 <tool_call> ```\n" for n in range(89))),
    "all alike": Report([Row(0, "", [0.0] * 820)], ""),
}


def text_of(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


def stand_in(provider):
    """A model with no memory: the first message names the report, and the rest show how much of it is written."""

    def answer(body):
        messages = [message for message in body["messages"] if message["role"] != "system"]
        whole = json.dumps(msgspec.to_builtins(REPORTS[text_of(messages[0])]))
        start, tool = 0, None
        if len(messages) == 1:
            tool = "final_answer" if "tools" in body else None
        else:
            written = text_of(messages[1]).removeprefix('<tool_call name="final_answer">')
            assert whole.startswith(written)
            start = len(written)
            if messages[-1]["role"] == "user":
                start = written.rindex(text_of(messages[-1]).partition(":\n")[2])
            else:
                assert written == written.rstrip()
        end = start + body["max_tokens"]
        text, cut = whole[start:end], end < len(whole)
        if provider == "anthropic":
            return anthropic_stream(text, tool=tool, stop="max_tokens" if cut else "end_turn")
        return openai_stream(openai_call(tool, text) if tool else text, finish="length" if cut else "stop")

    return answer


@pytest.mark.parametrize("name", REPORTS)
@pytest.mark.parametrize("strategy", ["remainder", "prefill"])
@pytest.mark.parametrize(("provider", "mode"), [("openai", "native"), ("openai", "text"), ("anthropic", "native")])
async def test_a_value_20_times_the_limit_arrives_whole(server, connect, provider, mode, strategy, name):
    assert len(json.dumps(msgspec.to_builtins(REPORTS[name]))) >= 20 * LIMIT
    server.answer = stand_in(provider)
    adapter = connect(provider, max_tokens=LIMIT, prefill=True)
    chat = Conversation(adapter, tool_mode=mode, continuation=strategy, max_continuations=30, retries=0)
    assert await chat.structured(Report, name) == REPORTS[name]
    assert server.requests[-1]["messages"][-1]["role"] == ("user" if strategy == "remainder" else "assistant")
    assert len(chat.history) == 2


async def test_prefill_falls_back_where_the_adapter_cannot(server, connect):
    server.answer = stand_in("openai")
    chat = Conversation(connect("openai", max_tokens=3000), continuation="prefill")
    assert await chat.structured(Report, "many rows") == REPORTS["many rows"]
    assert server.requests[1]["messages"][-1]["role"] == "user"
    assert server.requests[1]["tool_choice"] == "none"


async def test_running_out_ends_as_ceiling(server, connect):
    server.answer = stand_in("openai")
    with pytest.raises(TurnEnded) as raised:
        await Conversation(connect("openai", max_tokens=LIMIT), max_continuations=2).structured(Report, "many rows")
    assert (raised.value.stop, len(server.requests)) == ("ceiling", 3)


ARGUMENTS = '{"company": "Acme Holdings and Sons, of Müllheim", "limit": 125}'


def cut_reply(mode, text):
    return (
        calls("lookup", text, finish=LENGTH)
        if mode == "native"
        else say('<tool_call name="lookup">', text, finish=LENGTH)
    )


@pytest.mark.parametrize("mode", ["native", "text"])
async def test_a_call_cut_anywhere_is_a_preview_and_never_runs(mode, ran):
    async def lookup(company: str = "", limit: int = 1):  # Even no arguments at all would be valid.
        ran.append(company)

    for at in range(len(ARGUMENTS)):
        script = Script(cut_reply(mode, ARGUMENTS[:at]))
        turn = Conversation(script, tools=[lookup], tool_mode=mode, max_continuations=0).conversate("Go")
        part = await anext(turn)
        assert "cut off" in (await part.validate())[0].message
        with pytest.raises(InvalidCall, match="cut off"):
            await part.execute()
        with pytest.raises(TurnEnded, match="max_continuations"):
            await part.feedback()
        outcome = await turn.join()
        assert outcome.stop == "ceiling"
        assert "cut off" in results(outcome.histories)[0].error
    assert ran == []


async def test_a_stream_cut_at_any_byte_never_runs_its_call(server, connect, lookup, ran):
    whole = openai_stream(openai_call("lookup", '{"company":"ü"}'), finish=None).replace(b"\\u00fc", "ü".encode())
    adapter = connect("openai")
    for at in range(len(whole.strip())):
        server.responses.append(whole[:at])
        with pytest.raises(ModelError, match="ended before the reply did"):
            await Conversation(adapter, tools=[lookup], on_unhandled="execute").conversate("Go").join()
    assert ran == []


async def test_a_call_cut_before_its_arguments_is_not_taken_for_one_without_any(ran):
    async def wipe(only: str = ""):
        ran.append(only)

    script = Script(calls("wipe", "", finish=LENGTH), say())
    await Conversation(script, tools=[wipe], on_unhandled="execute", retries=0, max_steps=1).conversate("Go").join()
    assert ran == []


async def test_a_text_call_can_be_cut_anywhere_even_in_its_tags(lookup, ran):
    whole = f'Looking.\n<tool_call name="lookup">{ARGUMENTS}</tool_call>'

    def go_on(request):
        written, asked = (message.text for message in request.messages[-2:])
        return say(whole[written.rindex(asked.partition(":\n")[2]) :])

    for at in range(1, len(whole)):
        script = Script(say(whole[:at], finish=LENGTH), go_on)
        chat = Conversation(script, tools=[lookup], tool_mode="text", on_unhandled="execute", max_steps=1)
        assert (await chat.conversate("Go").join()).text == "Looking.\n"
    assert ran == [json.loads(ARGUMENTS)["company"]] * (len(whole) - 1)


@pytest.mark.parametrize(
    "replies",
    [
        ["Sure, here is the rest:\n```json\n" + ARGUMENTS[15:] + "\n```"],
        [ARGUMENTS],
        ['<tool_call name="lookup">' + ARGUMENTS],
        [ARGUMENTS[5:]],
        ['Sorry about that."}', ARGUMENTS[15:]],
    ],
    ids=["preamble and fence", "starts over", "starts over with a tag", "repeats more", "ignores the anchor"],
)
async def test_a_wayward_continuation_does_not_corrupt_the_value(lookup, ran, replies):
    script = Script(cut_reply("native", ARGUMENTS[:40]), *(say(*reply) for reply in replies))
    await Conversation(script, tools=[lookup], on_unhandled="execute", max_steps=1).conversate("Go").join()
    assert ran == [json.loads(ARGUMENTS)["company"]]


async def test_a_later_record_is_not_mistaken_for_the_repeated_characters():
    rows = [{"number": number, "a_rather_long_key_in_every_row": 0} for number in range(3)]
    whole = json.dumps({"rows": rows})
    cut = whole.index(": 0}")
    script = Script(say(whole[:cut], finish=LENGTH), say(whole[cut:]), say(whole[cut - 24 :]))
    assert await Conversation(script, tool_mode="text").structured({"type": "object"}, "Go") == {"rows": rows}


async def test_a_model_that_only_starts_over_ends_as_ceiling_soon():
    script = Script(*[say(ARGUMENTS[:40], finish=LENGTH)] * 9)
    with pytest.raises(TurnEnded) as raised:
        await Conversation(script, tool_mode="text", retries=0).structured(dict[str, str], "Go")
    assert (raised.value.stop, len(script.requests)) == ("ceiling", 3)


async def test_a_whole_call_before_the_cut_still_runs(lookup, ran):
    script = Script([*call("lookup", {"company": "A"}), *call("lookup", '{"company": "B', index=1), LENGTH])
    chat = Conversation(script, tools=[lookup], on_unhandled="execute", max_continuations=0)
    assert ((await chat.conversate("Go").join()).stop, ran) == ("ceiling", ["A"])


async def test_a_hopeless_value_is_corrected_and_not_continued(lookup, ran):
    script = Script(cut_reply("native", '{"company": [1, 2'), calls("lookup", {"company": "Acme"}))
    await Conversation(script, tools=[lookup], on_unhandled="execute", max_steps=1).conversate("Go").join()
    assert ran == ["Acme"]
    assert "must be string" in results(script.requests[1].messages)[0].error


@pytest.mark.parametrize("rest", ["Once upon a time, the end.", "time, the end."])
async def test_prose_is_continued_as_one_part(rest):
    turn = Conversation(Script(say("Once upon a ", finish=LENGTH), say(*rest))).conversate("Go")
    assert [await part.join() async for part in turn] == ["Once upon a time, the end."]
    assert turn.outcome.usage.tokens == 30
