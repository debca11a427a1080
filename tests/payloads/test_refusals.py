"""What is refused, and in which words."""

import asyncio
import math
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, TypedDict

import msgspec
import pydantic
import pytest
from pydantic import BaseModel, Field

from relay_actors import InvalidPayload, Issue, LimitExceeded, Schema


class Model(BaseModel, extra="forbid"):
    score: int = Field(le=100)
    name: str = Field("x", min_length=1)
    tier: Literal["cold", "hot"] = "hot"
    ratio: float | None = None
    when: datetime | None = None
    counts: dict[str, list[int]] = {}


class Struct(msgspec.Struct, forbid_unknown_fields=True):
    score: Annotated[int, msgspec.Meta(le=100)]
    name: Annotated[str, msgspec.Meta(min_length=1)] = "x"
    tier: Literal["cold", "hot"] = "hot"
    ratio: float | None = None
    when: datetime | None = None
    counts: dict[str, list[int]] = {}


@dataclass
class Data:
    score: Annotated[int, Field(le=100)]
    ratio: float | None = None


class Loose(BaseModel):
    extra: Any = None


def refused(action, *args, **kwargs):
    with pytest.raises(InvalidPayload) as caught:
        action(*args, **kwargs)
    assert caught.value.issues
    return str(caught.value)


@pytest.mark.parametrize("spec", [Model, Struct, Schema.of(Model).portable(), Schema.of(Struct).portable()])
@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"score": 140}, "$.score must be at most 100, got 140"),
        ({"score": "1"}, '$.score must be an integer, got "1"'),
        ({"score": True}, "$.score must be an integer, got true"),
        ({"score": 1.0}, "$.score must be an integer, got 1.0"),
        ({}, "$.score is required"),
        ([], "$ must be an object, got an array"),
        ({"score": 1, "bonus": 2}, "$.bonus is not a known field"),
        ({"score": 1, "name": ""}, "$.name must have at least 1 character, got 0"),
        ({"score": 1, "tier": "warm"}, '$.tier must be one of "cold", "hot", got "warm"'),
        ({"score": 1, "when": "soon"}, '$.when must be a valid date-time, got "soon"'),
        ({"score": 1, "counts": {"a b": [1, None]}}, '$.counts["a b"][1] must be an integer, got null'),
    ],
)
def test_every_library_finds_a_fault_in_the_same_words(spec, value, message):
    assert refused(Schema.of(spec).encode, value) == message
    assert refused(Schema.of(spec).decode, msgspec.json.encode(value)) == message


@pytest.mark.parametrize("item", [int, Annotated[int, Field(ge=0)]])
def test_the_message_joins_the_first_few_issues(item):
    with pytest.raises(InvalidPayload, match=r"^\$\[0\] .*; \$\[1\] .*; \$\[2\] .*; and more$") as caught:
        Schema.of(list[item | bool]).encode([None] * 500)
    assert len(caught.value.issues) == 20
    assert caught.value.issues[3] == Issue("$[3]", "must be an integer or a boolean, got null")


def test_a_large_payload_is_refused_with_its_path_too():
    assert refused(Schema.of(list[int]).encode, [*range(50_000), "x"]).startswith("$[50000] ")


def test_instances_are_validated_however_they_were_made():
    mutated = Model(score=1)
    mutated.score = 140
    for value in (mutated, Model.model_construct(score=140), Struct(140), Data(140)):
        assert refused(Schema.of(type(value)).encode, value) == "$.score must be at most 100, got 140"
        assert refused(Schema.of(Any).encode, {"a": [value]}) == "$.a[0].score must be at most 100, got 140"
    assert refused(Schema.of(Model).encode, Model.model_construct()) == "$.score is required"


@pytest.mark.parametrize("cls", [Model, Struct, Data])
@pytest.mark.parametrize("number", [math.nan, math.inf])
def test_nan_does_not_become_null(cls, number):
    for value in (cls(score=1, ratio=number), {"score": 1, "ratio": number}):
        assert refused(Schema.of(cls).encode, value) == f"$.ratio must be a finite number, got {number}"


class Login(BaseModel):
    password: pydantic.SecretStr = Field(min_length=4)


class Rounded(BaseModel):
    value: Annotated[float, pydantic.PlainSerializer(lambda v: round(v, 1))]


class Hidden(BaseModel):
    note: str = Field("", exclude=True)
    _cache: int = 0


class Derived(Loose):
    more: int = 1


class Named(TypedDict):
    name: str


def with_cache():
    value = Hidden()
    value._cache = 1
    return value


@pytest.mark.parametrize(
    ("spec", "value", "start"),
    [
        (list[str], ["ok", "\ud800"], "$[1] must be valid Unicode"),
        (Model, Model.model_construct(score=1, name="\ud800"), "$.name must be valid Unicode"),
        (Any, {"\ud800": 1}, "$ has a key that must be valid Unicode"),
        (Any, [10**5000], "$[0] must have at most 4300 digits"),
        (Decimal, Decimal("NaN"), "$ must be a finite number"),
        (float, 2**70 + 1, "$ would be read back as"),
        (Any, {"a": {1: 2}}, "$.a must have string keys"),
        (Any, {"a": {1}}, "$.a would be read back as list, not set"),
        (Any, {"a": b"x"}, "$.a would be read back as str, not bytes"),
        (Any, {"a": iter([])}, "$.a must be JSON or a payload type: got list_iterator"),
        (Any, {"a": object()}, "$.a must be JSON or a payload type: got object"),
        (Any, [Loose(extra=print)], "$[0].extra must be JSON or a payload type"),
        (str, datetime(2026, 1, 1), "$ would be read back as str, not datetime"),
        (set[int], [1, 1], "$ would be read back as set, not list"),
        (Loose, Loose(extra=(1, 2)), "$.extra would be read back as list, not tuple"),
        (Loose, Derived(), "$ would be read back as Loose, not Derived"),
        (Data, Struct(1), "$ would be read back as Data, not Struct"),
        (Named, {"name": "a", "age": 1}, "$.age is not a known field"),
        (Rounded, Rounded(value=1.26), "$.value would be read back as 1.3, not 1.26"),
        (Hidden, Hidden(note="x"), '$.note would be read back as "", not "x"'),
        (Hidden, with_cache(), "$._cache is a private attribute"),
        (Login, Login(password="hunter2"), "$.password is a secret"),
        (Login, {"password": "hunter2"}, "$.password is a secret"),
        (Any, [Loose(extra=Login(password="hunter2"))], "$[0].extra.password is a secret"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_what_would_not_come_back_equal_is_refused_with_its_path(spec, value, start):
    assert refused(Schema.of(spec).encode, value).startswith(start)


def test_choices_are_quoted_whole():
    schema = Schema.of(Annotated[Literal["it's", "a or b", 2, None], Field(title="for pydantic")])
    assert refused(schema.decode, "3") == """$ must be one of "it's", "a or b", 2, null, got 3"""


def test_a_huge_integer_does_not_become_inf():
    assert refused(Schema.of(Model).decode, f'{{"score": 1, "ratio": {10**400}}}').startswith("$.ratio must be")


def test_a_secret_stays_out_of_messages():
    assert "abc" not in refused(Schema.of(Login).decode, '{"password": "abc"}')


def test_a_users_own_check_is_reported_whatever_it_raises():
    @dataclass
    class Span:
        start: int

        def __post_init__(self):
            if self.start < 0:
                raise (ValueError if self.start == -1 else KeyError)("negative")

    for spec in (list[Span], Annotated[list[Span], Field(max_length=9)]):
        assert refused(Schema.of(spec).decode, '[{"start": -1}]') == "$[0] is invalid: negative"
        assert "KeyError('negative')" in refused(Schema.of(spec).decode, '[{"start": -2}]')


def test_a_model_inside_a_struct_keeps_its_rules():
    schema = Schema.of(tuple[Struct, Model])
    assert refused(schema.decode, '[{"score": 1}, {"score": 140}]') == "$[1].score must be at most 100, got 140"


@pytest.mark.parametrize("spec", [Any, Loose, dict[str, Any], {"type": "object"}])
@pytest.mark.parametrize(
    "extra",
    [b"", b"NaN", b"1e999", b'"\\ud800"', b'"\xff"', b"1}{", b"9" * 5000, b"[" * 50_000 + b"]" * 50_000],
    ids=lambda text: repr(text[:8]),
)
def test_malformed_json_is_an_invalid_payload(spec, extra):
    assert refused(Schema.of(spec).decode, b'{"extra":' + extra + b"}").startswith("$")


def nest(levels):
    value = ['\\"[[[', "\\"]
    for _ in range(levels - 1):
        value = [value]
    return value


@pytest.mark.parametrize("spec", [Any, Loose, True])
def test_limits(spec):
    encode = Schema.of(spec).encode
    cycle = []
    cycle.append(cycle)
    assert Schema.of(spec).decode(encode({"extra": nest(127)}))
    assert len(encode({"extra": "é"}, max_bytes=14)) == 14
    with pytest.raises(LimitExceeded, match="14 bytes, over the limit of 13"):
        encode({"extra": "é"}, max_bytes=13)
    with pytest.raises(LimitExceeded, match="more than 2 levels"):
        encode({"extra": [[]]}, max_depth=2)
    for extra in (nest(128), nest(5000), cycle):
        with pytest.raises(LimitExceeded, match="more than 128 levels"):
            encode({"extra": extra})


@pytest.mark.parametrize("spec", [int, Any, list[int]])
def test_a_coroutine_is_taken_for_a_missing_await(spec):
    with closing(asyncio.sleep(0)) as forgotten, pytest.raises(InvalidPayload, match="is an `await` missing"):
        Schema.of(spec).encode(forgotten)


@pytest.mark.parametrize("number", ["NaN", "Infinity", "1e999"])
@pytest.mark.parametrize(
    ("field", "extra", "text"),
    [
        (int, "ignore", '{"value": %s}'),
        (int | float, "ignore", '{"value": %s}'),
        (list, "ignore", '{"value": [%s]}'),
        (list[float | None], "ignore", '{"value": [%s]}'),
        (dict, "ignore", '{"value": {"a": %s}}'),
        (int, "allow", '{"value": 1, "other": %s}'),
    ],
)
def test_no_place_in_a_model_takes_a_number_that_json_lacks(field, extra, text, number):
    model = pydantic.create_model("Holder", __config__={"extra": extra}, value=field)
    with pytest.raises(InvalidPayload, match="not valid JSON"):
        Schema.of(model).decode(text % number)
