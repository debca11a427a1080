"""A key that the type does not have is refused where raw input enters, and ignored in what was stored."""

import json
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, NotRequired

import msgspec
import pydantic
import pytest
from pydantic import AliasChoices, AliasPath, BaseModel, Field
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from relay_actors import InvalidPayload, Schema


class Model(BaseModel):
    table: str
    dry_run: bool = False


class Struct(msgspec.Struct, omit_defaults=True):
    table: str
    dry_run: bool = False


@dataclass(frozen=True)
class Data:
    table: str
    dry_run: bool = False


@pydantic.dataclasses.dataclass
class PydanticData:
    table: str
    dry_run: bool = False


class Typed(TypedDict):
    table: str
    dry_run: NotRequired[bool]


class Prepared(Model):
    @pydantic.model_validator(mode="before")
    @classmethod
    def passes_through(cls, data):
        return data


class Initialised(Model):
    def __init__(self, **fields):
        super().__init__(**fields)


class Other(BaseModel):
    count: int


RECORDS = [Model, Struct, Data, PydanticData, Typed, Prepared, Initialised, Annotated[Typed, Field(title="pydantic")]]
RIGHT, WRONG = {"table": "t", "dry_run": False}, {"table": "t", "dryRun": True}
MESSAGE = '.dryRun is not a known field (did you mean "dry_run"?)'


def entrances(spec):
    """Python, text with the type at hand, and the JSON Schema of a caller that lacks it."""
    schema = Schema.of(spec)
    return [
        schema.encode,
        lambda value: schema.encode(msgspec.Raw(json.dumps(value))),
        lambda value: schema.strict.decode(json.dumps(value)),
        Schema.of(schema.strict.json_schema).encode,
    ]


def assert_refused(spec, value, message):
    for enter in entrances(spec):
        with pytest.raises(InvalidPayload) as caught:
            enter(value)
        assert str(caught.value) == message


@pytest.mark.parametrize("record", RECORDS)
@pytest.mark.parametrize(
    ("wrap", "place", "path"),
    [
        (lambda record: record, lambda value: value, "$"),
        (lambda record: record | None, lambda value: value, "$"),
        (lambda record: dict[str, list[record]], lambda value: {"a": [RIGHT, value]}, "$.a[1]"),
        (lambda record: NamedTuple("Pair", [("n", int), ("it", record)]), lambda value: [1, value], "$[1]"),
    ],
)
def test_a_misspelt_key_is_refused_at_any_depth(record, wrap, place, path):
    spec = wrap(record)
    assert_refused(spec, place(WRONG), path + MESSAGE)
    for enter in entrances(spec):
        enter(place(RIGHT))
    assert Schema.of(spec).decode(json.dumps(place(WRONG))) == Schema.of(spec).decode(json.dumps(place({"table": "t"})))


@pytest.mark.parametrize("record", [Model, Data, PydanticData, Typed, Prepared])
def test_a_union_with_a_dict_gives_it_what_a_record_would_drop(record):
    schema = Schema.of(list[record | dict[str, Any]])
    for stored in (schema.encode([WRONG]), json.dumps([WRONG])):
        assert schema.decode(stored) == schema.strict.decode(stored) == [WRONG]
    assert schema.decode(json.dumps([RIGHT])) == [record(**RIGHT)]


def test_a_union_with_a_dict_leaves_a_record_the_keys_that_it_asks_for_or_that_the_dict_cannot_take():
    class Lenient(Model, extra="ignore"): ...

    assert Schema.of(Lenient | dict[str, Any]).decode(json.dumps(WRONG)) == Lenient(table="t")
    assert Schema.of(Model | dict[str, int]).decode(json.dumps(WRONG)) == Model(table="t")


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = 9


class Dog(BaseModel):
    kind: Literal["dog"]
    good: bool = True


class On(msgspec.Struct, tag=True):
    level: int = 0


class Off(msgspec.Struct, tag=True): ...


@pytest.mark.parametrize(
    ("spec", "value", "message"),
    [
        (Other | Model, WRONG, "$" + MESSAGE),
        (pydantic.RootModel[Model], WRONG, "$" + MESSAGE),
        (frozenset[Data], [RIGHT | {"table": "z"}, WRONG], "$[1]" + MESSAGE),
        (msgspec.defstruct("Outer", [("it", Model)]), {"it": WRONG}, "$.it" + MESSAGE),
        (pydantic.create_model("Outer", it=Data), {"it": WRONG}, "$.it" + MESSAGE),
        (
            Annotated[Cat | Dog, Field(discriminator="kind")],
            {"kind": "dog", "lives": 1},
            "$.lives is not a known field",
        ),
        (On | Off, {"type": "Off", "level": 1}, "$.level is not a known field"),
        (
            msgspec.defstruct("Camel", [("dry_run", bool, False)], rename="camel"),
            {"dry_run": True},
            '$.dry_run is not a known field (did you mean "dryRun"?)',
        ),
        (
            pydantic.create_model("Camel", dry_run=(bool, Field(False, alias="dryRun"))),
            {"dry_run": True},
            '$.dry_run is not a known field (did you mean "dryRun"?)',
        ),
    ],
)
def test_unions_mixtures_and_renamed_fields(spec, value, message):
    assert_refused(spec, value, message)


class Aliased(BaseModel, validate_by_name=True):
    named: int = Field(0, alias="Named")
    choice: int = Field(0, validation_alias=AliasChoices("a", "b.c"))
    deep: int = Field(0, validation_alias=AliasPath("x", 0))
    hidden: SkipJsonSchema[int] = 0

    @pydantic.computed_field
    def total(self) -> int:
        return self.named + self.choice + self.deep + self.hidden


def test_every_key_that_a_field_is_read_by_is_known():
    value = {"named": 1, "b.c": 2, "x": [4], "hidden": 8, "total": 15}
    for enter in entrances(Aliased):
        enter(value)
    assert Schema.of(Aliased).strict.decode(json.dumps(value)).total == 15
    assert_refused(Aliased, {"b-c": 2}, '$["b-c"] is not a known field')


class Ignoring(Model, extra="ignore"): ...


class Allowing(Model, extra="allow"): ...


@dataclass(frozen=True)
class IgnoringData(Data):
    __pydantic_config__ = pydantic.ConfigDict(extra="ignore")


class IgnoringStruct(Struct):
    __pydantic_config__ = pydantic.ConfigDict(extra="ignore")


@pytest.mark.parametrize("spec", [Ignoring, Allowing, IgnoringData, IgnoringStruct, Any, dict, {"type": "object"}])
def test_a_type_that_says_so_takes_any_key(spec):
    for enter in entrances(spec):
        enter(WRONG)
    stored = json.loads(Schema.of(spec).encode(WRONG))
    assert ("dryRun" in stored) is (spec not in (Ignoring, IgnoringData, IgnoringStruct))


def test_ignoring_extras_does_not_reach_into_another_model():
    outer = pydantic.create_model("Outer", __config__={"extra": "ignore"}, it=Model)
    assert_refused(outer, {"spare": 1, "it": WRONG}, "$.it" + MESSAGE)


@pytest.mark.parametrize("spec", [Model, Struct])
def test_only_the_strict_json_schemas_are_closed(spec):
    schema = Schema.of(spec)
    assert Schema.of(schema.portable()).decode(json.dumps(WRONG)) == WRONG
    assert schema.strict.json_schema == schema.json_schema | {"additionalProperties": False}
    assert schema.strict.portable() == schema.portable() | {"additionalProperties": False}


def test_a_key_is_refused_even_if_the_type_has_no_usable_json_schema():
    spec = msgspec.defstruct("Odd", [("code", Annotated[str, msgspec.Meta(pattern="(a{9999}){9999}|b")])])
    with pytest.raises(InvalidPayload, match=r"\$.spare is not a known field"):
        Schema.of(spec).encode({"code": "b", "spare": 1})
