"""Which specs `Schema.of` takes, and the JSON Schemas it gives back."""

import socket
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal, TypedDict
from uuid import UUID

import annotated_types
import msgspec
import pydantic
import pytest
from pydantic import BaseModel, Field

from relay_actors import InvalidPayload, InvalidSchema, Schema

Small = Annotated[int, msgspec.Meta(le=9)]


class Struct(msgspec.Struct):
    """A score."""

    score: Small = 0


class Model(BaseModel):
    score: int


class MetaInModel(BaseModel):
    score: Small


class FieldInStruct(msgspec.Struct):
    score: Annotated[int, Field(le=9)]


class Arbitrary(BaseModel, arbitrary_types_allowed=True):
    connection: socket.socket


@dataclass
class Dangling:
    other: "Missing"  # noqa: F821


def test_schemas_are_cached_without_confusing_equal_forms():
    assert Schema.of(list[Model]) is Schema.of(list[Model])
    assert Schema.of({"type": "string"}) is Schema.of({"type": "string"})
    assert Schema.of(Schema.of(int)) is Schema.of(int)
    assert Schema.of(list[int | str]).json_schema != Schema.of(list[str | int]).json_schema
    assert Schema.of(Literal[1]).decode("1") == 1
    assert Schema.of(Literal[True]).decode("true") is True
    assert Schema.of({"const": 1}) is not Schema.of({"const": True})
    assert Schema.of(Annotated[int, ["unhashable"]]).decode("1") == 1


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        (socket.socket, "socket.* has no JSON form"),
        (list[socket.socket], "socket.* has no JSON form"),
        (Arbitrary, "socket has no JSON form"),
        (Callable[[int], int], "has no JSON form"),
        (Dangling, "Missing"),
        ("Model", "pass the type itself"),
        (lambda score: score, "it is a function"),
        (42, "42 cannot be a payload type"),
        ([int], "cannot be a payload type"),
        (Model | Struct, "union"),
        (MetaInModel, "pydantic model cannot check msgspec.Meta"),
        (FieldInStruct, "only pydantic checks the FieldInfo annotation"),
    ],
)
def test_an_unusable_type_is_refused_at_once(spec, reason):
    with pytest.raises(InvalidSchema, match=reason):
        Schema.of(spec)


@pytest.mark.parametrize("rule", [msgspec.Meta(le=9), Field(le=9), annotated_types.Le(9)])
def test_either_librarys_constraint_holds_in_neutral_types(rule):
    @dataclass
    class Data:
        n: Annotated[int, rule]

    class Typed(TypedDict):
        n: Annotated[int, rule]

    for spec in (Data, Typed, dict[str, Annotated[int, rule]]):
        with pytest.raises(InvalidPayload, match=r"\$\[0\].n must be at most 9, got 10"):
            Schema.of(list[spec]).decode('[{"n": 10}]')


def test_pydantics_defaults_and_validators_hold_in_a_plain_dataclass():
    @dataclass
    class Limited:
        n: int = Field(0, le=9)

    @dataclass
    class Checked:
        n: int

        @pydantic.field_validator("n")
        @classmethod
        def never(cls, n):
            raise ValueError("no")

    for spec in (Limited, Checked):
        with pytest.raises(InvalidPayload):
            Schema.of(spec).decode('{"n": 10}')


def test_the_root_is_inlined_and_the_copy_is_the_callers():
    Schema.of(Struct).json_schema["properties"].clear()
    assert Schema.of(Struct).json_schema == {
        "title": "Struct",
        "description": "A score.",
        "type": "object",
        "properties": {"score": {"type": "integer", "maximum": 9, "default": 0}},
        "required": [],
    }


def test_a_recursive_root_is_inlined_too():
    class Node(BaseModel):
        next: "Node | None"

    assert Schema.of(Node).json_schema["type"] == "object"
    with pytest.raises(InvalidPayload, match=r"\$.next.next is required"):
        Schema.of(Schema.of(Node).portable()).decode('{"next": {}}')


class Validated(BaseModel):
    n: int

    @pydantic.field_validator("n")
    @classmethod
    def even(cls, n):
        return n


@dataclass
class Initialised:
    def __post_init__(self): ...


class Hooked(BaseModel):
    def model_post_init(self, context): ...


class Configured(BaseModel, str_max_length=3):
    text: str


@pytest.mark.parametrize(
    ("spec", "rule"),
    [
        (list[Validated], "the validator Validated.even"),
        (tuple[Struct, Validated], "the validator Validated.even"),
        (Initialised, "Initialised.__post_init__"),
        (Initialised | Model, "Initialised.__post_init__"),
        (Hooked, "Hooked.model_post_init"),
        (Configured, "str_max_length"),
        (pydantic.AwareDatetime, "tz_constraint of a datetime"),
        (pydantic.HttpUrl, "validator"),
        (Annotated[datetime, msgspec.Meta(tz=True)], "time zone"),
        (Annotated[bytes, msgspec.Meta(max_length=4)], "length of bytes"),
        (Annotated[Decimal, Field(gt=0)], "gt of a decimal"),
        (Annotated[int, pydantic.WithJsonSchema({})], "WithJsonSchema"),
        (dict[Small, int], "keys"),
        (dict[float, Model], "keys"),
    ],
)
def test_a_rule_that_cannot_travel_is_named(spec, rule):
    assert isinstance(Schema.of(spec).json_schema, dict)
    with pytest.raises(InvalidSchema, match=rule):
        Schema.of(spec).portable()


class Yes(BaseModel):
    kind: Literal["yes"] = "yes"


class No(BaseModel):
    kind: Literal["no"] = "no"
    why: str


@pytest.mark.parametrize(
    ("spec", "good", "bad"),
    [
        *(
            (form, good, bad)
            for kind, good, bad in [
                (datetime, "2026-01-01T00:00:00Z", "2026-02-30T00:00:00Z"),
                (timedelta, "P1D", "a day"),
                (UUID, str(UUID(int=1)), "1234"),
                (Decimal, "1.10", "one"),
                (bytes, "+/8A", "not base64"),
                (dict[int, int], {"-1": 1}, {"one": 1}),
                (dict[UUID, int], {str(UUID(int=1)): 1}, {"one": 1}),
            ]
            for form in (kind, Annotated[kind, Field(title="for pydantic")])
        ),
        (Annotated[str, Field(pattern="^a$")], "a", "a\n"),
        (dict[Annotated[str, Field(pattern="^a")], int], {"a": 1}, {"b": 1}),
        (Annotated[Yes | No, Field(discriminator="kind")], {"kind": "yes"}, {}),
    ],
)
def test_a_portable_schema_refuses_what_its_type_refuses(spec, good, bad):
    for schema in (Schema.of(spec), Schema.of(Schema.of(spec).portable())):
        schema.decode(msgspec.json.encode(good))
        with pytest.raises(InvalidPayload):
            schema.decode(msgspec.json.encode(bad))


def test_any_is_portable_as_the_empty_schema():
    assert Schema.of(Any).portable() == {}


def test_slow_libraries_load_only_when_needed():
    code = (
        "import sys; from relay_actors import Schema; Schema.of(list[int]).encode([1]);"
        "print(*{'pydantic', 'jsonschema', 'regex'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
