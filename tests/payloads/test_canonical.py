"""The canonical form. It has no public name, but logs hold its digests, so its bytes are pinned here."""

import enum
import json
import math
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relay_actors import InvalidPayload, LimitExceeded
from relay_actors.model.payloads import canonical


class Tier(enum.Enum):
    HOT = "hot"
    COLD = "cold"


def test_the_form_is_fixed_because_logs_hold_its_digests():
    args = (1.0, 1.5, True, "é", b"\xff", Decimal("1.10"), datetime(2026, 1, 1, tzinfo=UTC), Path("a"))
    kwargs = {"z": {Tier.HOT, Tier.COLD}, "m": {10, 9}, "a": {2: None, "1": {(2, 1), frozenset("ba")}}}
    assert canonical([args, kwargs]).decode() == (
        '[[1,1.5,true,"é","/w==","1.10","2026-01-01T00:00:00Z","a"],'
        '{"a":{"1":[["a","b"],[2,1]],"2":null},"m":[9,10],"z":["cold","hot"]}]'
    )


@dataclass
class Data:
    url: str
    depth: int = 1
    tags: list[str] = field(default_factory=lambda: ["new"])


class Model(pydantic.BaseModel):
    url: str
    depth: int = 1
    tags: list[str] = pydantic.Field(default_factory=lambda: ["new"])


class Struct(msgspec.Struct):
    url: str
    depth: int = 1
    tags: list[str] = msgspec.field(default_factory=lambda: ["new"])


@pytest.mark.parametrize("cls", [Data, Model, Struct])
def test_fields_that_hold_their_default_are_left_out(cls):
    assert canonical(cls(url="u")) == canonical(cls(url="u", depth=1, tags=["new"]), format_1=True) == b'{"url":"u"}'
    assert canonical(cls(url="u", depth=2, tags=[])) == b'{"depth":2,"tags":[],"url":"u"}'


def test_a_default_that_was_given_counts_only_for_a_model_which_remembers_it():
    assert canonical(Model(url="u", depth=1)) == b'{"depth":1,"url":"u"}'
    assert canonical(Data(url="u", depth=1)) == canonical(Struct(url="u", depth=1)) == b'{"url":"u"}'


@pytest.mark.parametrize(("base", "decorate"), [(pydantic.BaseModel, lambda cls: cls), (object, dataclass)])
def test_a_tag_is_kept_though_it_holds_its_default(base, decorate):
    @decorate
    class Reject(base):
        order: int
        kind: Literal["reject"] = "reject"
        speed: Literal["slow", "fast"] = "slow"

    assert canonical({"a": [Reject(order=7)]}) == b'{"a":[{"kind":"reject","order":7}]}'
    assert canonical({"a": [Reject(order=7)]}, format_1=True) == b'{"a":[{"order":7}]}'


def test_a_default_from_a_clock_is_kept():
    @dataclass
    class Stamped:
        day: date = field(default_factory=date.today)

    value = Stamped()
    assert json.loads(canonical(value)) == {"day": value.day.isoformat()}


def test_tagged_structs_differ():
    class On(msgspec.Struct, tag=True): ...

    class Off(msgspec.Struct, tag=True): ...

    assert canonical(On()) != canonical(Off())


def test_a_field_that_only_its_model_can_write():
    class Login(pydantic.BaseModel):
        token: Annotated[pydantic.SecretStr, pydantic.PlainSerializer(lambda secret: secret.get_secret_value())]

    assert canonical(Login(token="a")) != canonical(Login(token="b"))


@pytest.mark.parametrize("bad", [object(), print, math.nan, "\ud800", iter([]), pydantic.SecretStr("x")])
def test_a_non_payload_is_refused_with_its_path(bad):
    with pytest.raises(InvalidPayload) as caught:
        canonical([(), {"lead": Data("u", tags=[bad])}])
    assert caught.value.issues[0].path == "$[1].lead.tags[0]"


def test_a_cycle_is_past_the_limit():
    cycle = {}
    cycle["again"] = cycle
    with pytest.raises(LimitExceeded):
        canonical(cycle)


@settings(max_examples=40, deadline=None, database=None, derandomize=True)
@given(st.dictionaries(st.text(), st.integers() | st.text() | st.dictionaries(st.text(), st.booleans())))
def test_key_order_never_counts(value):
    backwards = dict(reversed(value.items()))
    assert canonical(value) == canonical(backwards)
    assert json.loads(canonical(value)) == value
