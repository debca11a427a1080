"""Validation while arguments stream, and corrections after."""

import asyncio
from typing import Annotated

import msgspec
import pytest

from relay_actors import Issue
from relay_actors.llm import Conversation, InvalidCall, Prompts, Text, TurnEnded, function_tool
from relay_actors.llm.adapters import CallPiece, Finish
from tests.llm.support import STOP, Script, call, calls, results, say


class Score(msgspec.Struct):
    company: str
    score: Annotated[int, msgspec.Meta(le=100)]


class Ranking(msgspec.Struct):
    title: str
    scores: list[Score]


async def test_watch_goes_through_its_phases(lookup):
    gates = [asyncio.Event() for _ in range(3)]
    pieces = [CallPiece(0, '{"company": "Ac', "1", "lookup"), CallPiece(0, 'me", "li'), CallPiece(0, 'mit": "2"}')]
    script = Script([*(chunk for pair in zip(pieces, gates, strict=True) for chunk in pair), STOP])
    async with Conversation(script, tools=[lookup]).conversate("Go") as turn:
        part, seen = await anext(turn), []
        async for state in part.watch():
            seen.append((state.phase, state.snapshot, part.locked()))
            if gates:
                gates.pop(0).set()
        assert "".join([piece async for piece in part.stream()]) == '{"company": "Acme", "limit": "2"}'
    whole = {"company": "Acme", "limit": 2}
    assert seen == [
        ("streaming", {"company": "Ac"}, {}),
        ("locked", {"company": "Acme"}, {"company": "Acme"}),
        ("locked", whole, whole),
        ("validated", whole, whole),
    ]


@pytest.mark.parametrize(("patience", "hangs_up"), [(256, True), (None, False)])
async def test_a_hopeless_value_stops_the_stream(patience, hangs_up):
    bad = calls("final_answer", {"scores": [{"company": "A", "score": 140}] + [{"company": "B", "score": 1}] * 200})
    script = Script(bad)
    async with Conversation(script, patience=patience).conversate("Rank", output=Ranking) as turn:
        states = [state async for state in (await anext(turn)).watch()]
    assert (states[-1].phase, states[-1].issues[0].path) == ("failed", "$.scores[0].score")
    assert (script.hung_up, script.sent < len(bad) / 10) == (hangs_up, hangs_up)


async def test_feedback_marks_each_error_in_the_models_own_json():
    bad = {"scores": [{"company": "A", "score": 1}, {"company": "B", "score": 140}, {"score": 2}]}
    script = Script(calls("final_answer", bad), calls("final_answer", {"title": "T", "scores": []}))
    chat = Conversation(script, prompts=Prompts(feedback="$annotated"))
    assert await chat.structured(Ranking, "Rank") == Ranking("T", [])
    assert results(script.requests[1].messages)[0].error.splitlines() == [
        "{",
        '  "scores": [',
        '    {"company": "A", "score": 1},',
        "    {",
        '      "company": "B",',
        '      "score": 140  // ERROR: must be at most 100, got 140',
        "    },",
        "    {",
        '      "score": 2',
        "      // ERROR: $.scores[2].company is required",
        "    }",
        "  ]",
        "  // ERROR: $.title is required",
        "}",
    ]


async def test_the_history_keeps_only_the_corrected_call(lookup, ran):
    script = Script(
        [*call("lookup", {"limit": "x"}), *call("lookup", {"company": "B"}, index=1), STOP],
        [Text("Sorry!"), *calls("lookup", {"company": "A"})],
        say("Done"),
    )
    chat, attempts = Conversation(script, tools=[lookup]), []
    async for part in chat.conversate("Go"):
        if part.type == "tool":
            while not await part.success():
                part = await part.feedback()
            attempts.append(part.attempt)
            await part.execute()
    assert (ran, attempts) == (["A", "B"], [2, 1])
    assert [made.arguments for made in chat.history[1].calls] == [{"company": "A"}, {"company": "B"}]
    assert [message.text for message in chat.history] == ["Go", "", "", "Done"]


async def test_feedback_raises_when_the_retries_run_out(lookup):
    script = Script(*[calls("lookup", {})] * 3, say("I give up"))
    turn = Conversation(script, tools=[lookup], retries=2).conversate("Go")
    part = await (await (await anext(turn)).feedback()).feedback()
    with pytest.raises(InvalidCall, match="after 2 retries") as raised:
        await part.feedback()
    assert raised.value.issues[0].path == "$.company"
    assert (await turn.join()).text == "I give up"


async def test_a_valid_call_can_be_sent_back_with_a_reason(lookup, ran):
    script = Script(calls("lookup", {"company": "acme"}), calls("lookup", {"company": "Acme"}))
    async with Conversation(script, tools=[lookup]).conversate("Go") as turn:
        first = await anext(turn)
        with pytest.raises(ValueError, match="is valid"):
            await first.feedback()
        second = await first.feedback("Use the legal name", issues=[Issue("$.company", "needs a capital")])
        with pytest.raises(InvalidCall, match="replaced"):
            await first.execute()
        await second.execute()
    told = results(script.requests[1].messages)[0].error
    assert "Use the legal name" in told
    assert '"acme"  // ERROR: needs a capital' in told
    assert ran == ["Acme"]


def returns_text(arguments):
    return "is unknown" if arguments["company"] == "X" else None


async def returns_issues(arguments):
    return [Issue("$.company", "is unknown")] * (arguments["company"] == "X")


def raises(arguments):
    if arguments["company"] == "X":
        raise ValueError("is unknown")


@pytest.mark.parametrize("validator", [returns_text, returns_issues, raises])
async def test_users_validators_are_fed_back(lookup, ran, validator):
    script = Script(calls("lookup", {"company": "X"}), calls("lookup", {"company": "Acme"}), say("Done"))
    tool = function_tool(lookup, validators=[validator])
    await Conversation(script, tools=[tool], on_unhandled="execute").conversate("Go").join()
    assert "// ERROR: is unknown" in results(script.requests[1].messages)[0].error
    assert ran == ["Acme"]


async def test_an_unknown_tool_is_corrected(lookup, ran):
    script = Script(calls("look up!", {"company": "Acme"}), calls("lookup", {"company": "Acme"}), say("Done"))
    await Conversation(script, tools=[lookup], on_unhandled="execute").conversate("Go").join()
    assert "there are: lookup" in results(script.requests[1].messages)[0].error
    assert (script.requests[1].messages[1].calls[0].name, ran) == ("look_up_", ["Acme"])


async def test_structured_runs_tools_on_the_way(lookup, ran):
    answer = {"company": "Acme", "score": 80}
    script = Script(calls("lookup", {"company": "Acme"}), calls("final_answer", answer), say("Welcome"))
    chat = Conversation(script, tools=[lookup])
    assert await chat.structured(Score, "Score Acme") == Score("Acme", 80)
    await chat.conversate("Thanks").join()
    assert (ran, script.requests[0].tool_choice) == (["Acme"], "required")
    assert msgspec.json.decode(script.requests[2].messages[-2].text) == answer


@pytest.mark.parametrize("mode", ["native", "text"])
async def test_structured_takes_a_value_written_as_text(mode):
    script = Script(say("I think it is great."), say("Here: ```json\n{company: 'Acme', score: '80',}\n``` Enjoy"))
    assert await Conversation(script, tool_mode=mode).structured(Score, "Score Acme") == Score("Acme", 80)


@pytest.mark.parametrize(
    ("output", "written", "value"),
    [
        (list[Score], [{"company": "A", "score": "1"}], [Score("A", 1)]),
        (int | None, None, None),
        ({"type": "array", "items": {"$ref": "#"}}, [[], [[]]], [[], [[]]]),
        ({"$schema": "http://json-schema.org/draft-07/schema#", "type": "array", "items": [{"$ref": "#"}]}, [[]], [[]]),
    ],
)
async def test_an_output_that_is_no_object_travels_in_one(output, written, value):
    script = Script(calls("final_answer", {"value": written}))
    assert await Conversation(script).structured(output, "Go") == value
    assert script.requests[0].tools[0].parameters["type"] == "object"


async def test_structured_says_why_it_has_no_value():
    script = Script(calls("final_answer", {"value": 3}), say("I cannot.", finish=Finish("refusal")))
    chat = Conversation(script, retries=0)
    with pytest.raises(InvalidCall, match=r"\$\.value must be even"):
        await chat.structured(int, "Go", validators=[lambda number: "must be even" if number % 2 else None])
    with pytest.raises(TurnEnded, match="I cannot") as raised:
        await chat.structured(int, "Go")
    assert raised.value.stop == "refused"
