"""A number keeps its digits, or is refused."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import msgspec
import pytest
from pydantic import AliasChoices, BaseModel, Field

from relay_actors import InvalidPayload, Schema

LONG = ["0.12345678901234567890123", "1.000000000000000001", "12345678901234567.89", "1e-999", str(10**30 + 1)]


class Model(BaseModel):
    amount: Decimal | None = Field(None, validation_alias=AliasChoices("amount", "sum"))
    ratio: float = 0
    note: Any = None


@dataclass
class Data:
    amount: Decimal | None = None
    ratio: float = 0
    note: Any = None


class Outer(msgspec.Struct):
    inner: list[Model]


@pytest.mark.parametrize("number", LONG)
@pytest.mark.parametrize("cls", [Model, Data])
def test_a_decimal_keeps_the_digits_of_a_json_number(cls, number):
    text = f'{{"amount": {number}, "ratio": 0.10000000000000001, "note": 0.10000000000000001}}'
    schema = Schema.of(cls)
    stored = [each.encode(msgspec.Raw(text)) for each in (schema, Schema.of(Any), Schema.of(schema.json_schema))]
    for read in (schema.strict.decode(text), *map(schema.decode, [text, *stored])):
        assert (read.amount, read.ratio, read.note, type(read.note)) == (Decimal(number), 0.1, 0.1, float)


@pytest.mark.parametrize("number", LONG)
def test_also_under_an_alias_in_a_model_inside_a_struct(number):
    assert Schema.of(Outer).decode(f'{{"inner": [{{"sum": {number}}}]}}').inner[0].amount == Decimal(number)


@pytest.mark.parametrize("cls", [Model, Data])
@pytest.mark.parametrize(
    ("field", "number", "message"),
    [
        ("amount", float(LONG[0]), r"\$.amount must be a string"),
        ("amount", float("100000000000000000000.5"), r"\$.amount must be a string"),
        ("ratio", 2**53 + 1, r"\$.ratio would be read back as 9007199254740992.0, not 9007199254740993"),
    ],
)
def test_what_was_or_would_be_rounded_is_refused_as_raw_input(cls, field, number, message):
    schema, text = Schema.of(cls), msgspec.json.encode({field: number})
    with pytest.raises(InvalidPayload, match=message):
        schema.encode({field: number})
    with pytest.raises(InvalidPayload, match=message):
        schema.strict.decode(text)
    assert float(getattr(schema.decode(text), field)) == float(number)  # what is stored already still opens


@pytest.mark.parametrize("cls", [Model, Data])
def test_short_numbers_and_big_integers_pass(cls):
    schema = Schema.of(cls)
    read = schema.decode(schema.encode({"amount": 19.99, "ratio": 2**53, "note": 10**30 + 1}))
    assert (read.amount, read.ratio, read.note) == (Decimal("19.99"), 2**53, 10**30 + 1)


@pytest.mark.parametrize("text", ["NaN", "1e999", "1e-99999999999999999999", "1,"])
def test_json_text_is_checked_like_any_other_value(text):
    for spec in (Any, Model):
        with pytest.raises(InvalidPayload, match="not valid JSON"):
            Schema.of(spec).encode(msgspec.Raw(f'{{"ratio": {text}}}'))
