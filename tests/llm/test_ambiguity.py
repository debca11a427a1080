"""What a model wrote is read exactly, or goes back to it."""

from decimal import Decimal

import pytest
from msgspec.structs import replace
from pydantic import BaseModel

from relay_actors.llm import Conversation, Steps, StreamParser, parse_lenient
from relay_actors.testing import ScriptedModel, final_answer

EXAMPLE = 'The format is {"score": 0}. My answer: '
LONG = "1.000000000000000001"


class Score(BaseModel):
    score: int


@pytest.mark.parametrize("schema", [Score, None])
@pytest.mark.parametrize("answer", ['{"score": 80}', '{"score": 8', '{"score": eighty}'])
def test_an_example_does_not_win_over_the_answer_however_the_text_is_split(schema, answer):
    parsed, parser = parse_lenient(EXAMPLE + answer, schema), StreamParser(schema)
    for character in EXAMPLE + answer:
        parser.feed(character)

    assert parser.close() == parsed
    assert parsed.typed is None
    assert "followed by a different value" in parsed.errors[0].message


@pytest.mark.parametrize("rest", ["So: {score: '80'}", "See [1], and use {braces}.", 'Not {"other": 1}.'])
def test_a_repeat_or_something_else_after_the_value_is_no_rival(rest):
    assert parse_lenient('{"score": 80} ' + rest, Score).typed == Score(score=80)


async def test_the_model_is_asked_which_value_it_meant():
    model = ScriptedModel(EXAMPLE + '{"score": 80}', '{"score": 80}')
    assert await Conversation(model, tool_mode="text").structured(Score, "Go.") == Score(score=80)
    assert "write only the one that you mean" in model.requests[1].messages[-1].text


class Earlier(Steps):
    """Gives each reply as a record that has no `strict` gives it."""

    isolated = True

    async def reply(self, id, request, send):
        return replace(await send(), strict=False)


async def test_a_reply_that_was_recorded_under_laxer_rules_keeps_its_verdict():
    model = ScriptedModel(final_answer('{"score": 0, "spare": 1} {"score": 80}'), final_answer(f'{{"value": {LONG}}}'))
    chat = Conversation(model, steps=Earlier())
    assert await chat.structured(Score, "Go.") == Score(score=0)
    assert await chat.structured(Decimal, "Go.") == 1


@pytest.mark.parametrize("written", [LONG, f"+{LONG}", "10.00000000000000001e-1"])
async def test_a_decimal_keeps_every_digit(written):
    assert parse_lenient(f'{{"a": [2.5, {written}]}}', dict[str, list[Decimal]]).typed == {"a": [2.5, Decimal(LONG)]}
    model = ScriptedModel(final_answer(f'{{"value": {written}}}'))
    assert await Conversation(model).structured(Decimal, "Go.") == Decimal(LONG)
    assert parse_lenient(f"[{written}]", list[float]).typed == [1.0]
    assert parse_lenient(f"[{written}]", list[int]).errors
