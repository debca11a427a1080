"""What `encode` accepts comes back equal, and fits the type's own JSON Schema."""

import enum
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, NamedTuple, NewType, NotRequired, TypedDict, TypeVar
from uuid import UUID
from zoneinfo import ZoneInfo

import msgspec
import pydantic
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import AliasChoices, AliasPath, BaseModel, Field

from relay_actors import InvalidPayload, Schema

T = TypeVar("T")
NOW = datetime(2026, 3, 1, 12, 30, 0, 123456, UTC)
BINARY = b"\xfb\xff\x00"
briefly = settings(
    max_examples=40, deadline=None, database=None, derandomize=True, suppress_health_check=list(HealthCheck)
)


class Tier(enum.Enum):
    HOT = "hot"
    COLD = "cold"


class Point(NamedTuple):
    x: int
    y: int = 0


class Fields:
    text: str
    number: int
    ratio: float
    blob: bytes
    when: datetime
    day: date
    clock: time
    span: timedelta
    price: Decimal
    id: UUID
    tier: Tier
    point: Point
    tags: frozenset[str]
    by_id: dict[int, bool | None]


FIELDS = Fields.__annotations__
RichModel = pydantic.create_model("RichModel", **FIELDS)
RichStruct = msgspec.defstruct("RichStruct", list(FIELDS.items()), rename="pascal")
RichData = dataclass(type("RichData", (), {"__annotations__": FIELDS}))
RichDict = TypedDict("RichDict", FIELDS)


class Aliased(BaseModel):
    plain: int = Field(alias="Plain")
    split: int = Field(validation_alias="in", serialization_alias="out")
    choice: int = Field(validation_alias=AliasChoices("a", "b"))
    deep: int = Field(validation_alias=AliasPath("x", 0))

    @pydantic.computed_field
    def total(self) -> int:
        return self.plain + self.split


class Blob(BaseModel):
    data: bytes


class Awkward(BaseModel):
    type: str
    name: str
    metadata: Blob
    encoded: pydantic.Base64Bytes
    url: pydantic.HttpUrl


class Prepared(BaseModel):
    when: datetime
    sizes: Annotated[list[int], pydantic.BeforeValidator(lambda v: v.split(",") if isinstance(v, str) else v)]
    by_id: dict[int, bytes] = {}

    @pydantic.model_validator(mode="before")
    @classmethod
    def passes_through(cls, data):
        return data


class Cat(msgspec.Struct, tag=True):
    lives: int


class Dog(msgspec.Struct, tag=True):
    good: bool | msgspec.UnsetType = msgspec.UNSET


class Row(msgspec.Struct, array_like=True, tag=True):
    cells: set[int]


class Mixed(msgspec.Struct):
    blob: Blob | None
    file: Path


@dataclass
class Circle:
    radius: float


@dataclass
class Square:
    side: float


@dataclass
class Tree:
    children: list["Tree"] = field(default_factory=list)


class Thread(BaseModel):
    replies: list["Thread"] = []


@dataclass
class Box(Generic[T]):
    item: T


class Page(BaseModel, Generic[T]):
    items: list[T]


class Start(TypedDict):
    kind: Literal["start"]
    blob: NotRequired[Blob]
    then: NotRequired[list["Start"]]


class Stop(TypedDict):
    kind: Literal["stop"]
    code: Annotated[int, Field(ge=0)]


CASES = [
    (None, None),
    (int, 2**200),
    (bytes, BINARY),
    (Path, Path("a/b")),
    (NewType("UserId", int), 7),
    (Literal["a", 1, None], 1),
    (Literal[True], True),
    (Sequence[int], [1, 2]),
    (tuple[()], ()),
    (tuple[int, str], (1, "a")),
    (dict[Tier, set[int]], {Tier.HOT: {3, 1}}),
    (dict[UUID, Point], {UUID(int=1): Point(1)}),
    (Aliased, Aliased.model_validate({"Plain": 1, "in": 2, "b": 3, "x": [4]})),
    (Awkward, Awkward(type="t", name="n", metadata=Blob(data=BINARY), encoded=b"+/8A", url="https://example.com/a")),
    (Prepared, Prepared(when=NOW, sizes="1,2", by_id={1: BINARY})),
    (pydantic.RootModel[set[str]], pydantic.RootModel[set[str]]({"b", "a"})),
    (list[Cat | Dog], [Cat(9), Dog(), Dog(True)]),
    (Row, Row({2, 1})),
    (Mixed, Mixed(Blob(data=BINARY), Path("x"))),
    (tuple[Cat, Thread], (Cat(1), Thread(replies=[Thread()]))),
    (list[Circle | Square], [Square(1.5), Circle(2.5)]),
    (dict[str, Blob | Thread], {"a": Thread(), "b": Blob(data=b"")}),
    (Tree, Tree([Tree([Tree()])])),
    (Thread, Thread(replies=[Thread()])),
    (Box[bytes], Box(BINARY)),
    (Box[Blob], Box(Blob(data=BINARY))),
    (Page[Circle], Page[Circle](items=[Circle(1.0)])),
    (list[Start | Stop], [{"kind": "stop", "code": 1}, {"kind": "start", "then": [{"kind": "start"}]}]),
    (Start, {"kind": "start", "blob": Blob(data=BINARY)}),
    (Annotated[Blob | None, "a note for someone else"], None),
    (object, {"a": [1, None]}),
]


def assert_round_trip(spec, value):
    schema = Schema.of(spec)
    data = schema.encode(value)
    assert schema.decode(data) == value
    assert schema.decode(data.decode()) == value
    assert Schema.of(schema.json_schema).decode(data) == json.loads(data)
    return data


@pytest.mark.parametrize(("spec", "value"), CASES)
def test_a_value_comes_back_equal_and_its_json_stands_for_it(spec, value):
    data = assert_round_trip(spec, value)
    assert Schema.of(spec).encode(json.loads(data)) == data


rich_fields = st.fixed_dictionaries(
    {name: st.from_type(hint) for name, hint in FIELDS.items()}
    | {
        "ratio": st.floats(allow_nan=False, allow_infinity=False),
        "when": st.datetimes(timezones=st.sampled_from([None, UTC])),
        "span": st.timedeltas(timedelta(days=-99_999), timedelta(days=99_999)),
        "price": st.decimals(allow_nan=False, allow_infinity=False),
    }
)


@briefly
@given(rich_fields)
def test_every_kind_of_record_carries_every_kind_of_field(fields):
    for cls in (RichModel, RichStruct, RichData, RichDict):
        data = assert_round_trip(cls, cls(**fields))
        Schema.of(Schema.of(cls).portable()).decode(data)


def nested(leaves):
    return st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=10)


@briefly
@given(nested(st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(exclude_categories=()))))
def test_plain_values_are_refused_exactly_when_json_cannot_hold_them(value):
    try:
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except ValueError:
        with pytest.raises(InvalidPayload):
            Schema.of(Any).encode(value)
    else:
        assert repr(Schema.of(Any).decode(Schema.of(Any).encode(value))) == repr(value)


@briefly
@given(nested(st.none() | st.integers() | st.floats() | st.text() | st.binary() | st.frozensets(st.integers())))
def test_a_wrong_value_raises_only_invalid_payload(value):
    for spec, _ in CASES:
        try:
            data = Schema.of(spec).encode(value)
        except InvalidPayload as error:
            issues = error.issues
        else:
            Schema.of(spec).decode(data)
            continue
        assert issues
        assert all(issue.path.startswith("$") for issue in issues)


def test_both_libraries_write_compact_utf8_and_the_same_base64():
    @dataclass
    class Twin:
        data: bytes

    assert Schema.of(Blob).encode(Blob(data=BINARY)) == Schema.of(Twin).encode(Twin(BINARY)) == b'{"data":"+/8A"}'
    assert Schema.of(list[str]).encode(["é", "日"]) == '["é","日"]'.encode()


def test_a_time_in_the_repeated_hour_keeps_its_instant():
    moment = datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin"))
    assert Schema.of(datetime).encode(moment) == b'"2026-10-25T02:30:00+01:00"'


def test_a_class_without_eq_is_compared_by_its_fields():
    @dataclass(eq=False)
    class Plain:
        values: list[int]

    assert Schema.of(Plain).encode(Plain([1])) == b'{"values":[1]}'


def test_a_dict_is_stored_as_the_instance_it_stands_for():
    assert Schema.of(Thread).encode({"replies": [Thread(), {}]}) == b'{"replies":[{"replies":[]},{"replies":[]}]}'
    assert Schema.of(Blob).encode({"data": BINARY}) == b'{"data":"+/8A"}'
    assert Schema.of(Page[int]).encode(Page(items=[1])) == b'{"items":[1]}'


def test_any_writes_typed_values_as_their_json():
    value = {"all": (Blob(data=BINARY), Cat(9), Box(Circle(1.5)), NOW.date(), Tier.HOT, Decimal("1.10"), Path("a"))}
    expected = [{"data": "+/8A"}, {"type": "Cat", "lives": 9}, {"item": {"radius": 1.5}}, "2026-03-01", "hot"]
    for spec in (Any, dict[str, Any], dict, True):
        assert Schema.of(spec).decode(Schema.of(spec).encode(value)) == {"all": [*expected, "1.10", "a"]}


def test_sets_are_written_in_order_and_dicts_keep_theirs():
    letters = set("qwertyuiop")
    expected = json.dumps({"z": sorted(letters), "a": []}, separators=(",", ":")).encode()
    for spec in (dict[str, set[str]], dict[str, Annotated[set[str], Field(max_length=99)]]):
        assert Schema.of(spec).encode({"z": letters, "a": set()}) == expected
