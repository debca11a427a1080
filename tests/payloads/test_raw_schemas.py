"""JSON Schemas given as they are."""

import json
import socket
import time
from pathlib import Path
from typing import Annotated

import msgspec
import pydantic
import pytest

from relay_actors import InvalidPayload, InvalidSchema, Schema

SUITE = Path(__file__).parents[3] / "shared" / "data" / "json-schema" / "draft2020-12"
NEED_A_REMOTE = {
    "strict-tree schema, guards against misspelled properties",
    "tests for implementation dynamic anchor and reference link",
    "$ref and $dynamicAnchor are independent of order - $defs first",
    "$ref and $dynamicAnchor are independent of order - $ref first",
    "$ref to $dynamicRef finds detached $dynamicAnchor",
    "schema that uses custom metaschema with with no validation vocabulary",
    "ignore unrecognized optional vocabulary",
}


@pytest.fixture(autouse=True)
def no_fetching(monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **kwargs: pytest.fail("a schema was fetched"))


def accepts(schema, value):
    try:
        schema.encode(value)
    except InvalidPayload:
        return False
    return True


@pytest.mark.skipif(not SUITE.is_dir(), reason="the JSON Schema Test Suite is not in ../shared/data/json-schema")
@pytest.mark.parametrize("file", sorted(SUITE.glob("*.json")) or [None], ids=lambda file: file and file.stem)
def test_the_official_suite(file):
    for group in json.loads(file.read_bytes()):
        if group["description"] in NEED_A_REMOTE:
            with pytest.raises(InvalidSchema, match="never fetched"):
                Schema.of(group["schema"])
            continue
        schema = Schema.of(group["schema"])
        assert schema.json_schema == schema.portable() == group["schema"]
        for case in group["tests"]:
            if "only an annotation" in case["description"]:  # So it is in stored data.
                assert schema.decode(json.dumps(case["data"])) == case["data"]
            else:
                assert accepts(schema, case["data"]) == case["valid"], (group["description"], case["description"])


@pytest.mark.parametrize(
    ("schema", "reason"),
    [
        ({"properties": {"a": {"$ref": "https://example.invalid/a.json"}}}, "never fetched"),
        ({"$ref": "#/$defs/missing"}, "points at nothing"),
        ({"$ref": "#/aside", "aside": {"$ref": "urn:elsewhere"}}, "never fetched"),
        ({"$ref": "#/title", "title": "text"}, "invalid"),
        ({"anyOf": [{"type": "null"}, {"$ref": "#"}]}, "back to itself"),
        ({"type": "integr"}, r"\$.type must be one of"),
        ({"maximum": float("nan")}, "not JSON"),
        ({"score": int}, "not JSON"),
        ({"pattern": "("}, "cannot be used"),
        ({"pattern": "(a{9999}){9999}"}, "repeats too much"),
    ],
)
def test_an_unusable_schema_is_refused_at_once(schema, reason):
    with pytest.raises(InvalidSchema, match=reason):
        Schema.of(schema)


def test_an_older_draft_keeps_its_meaning():
    schema = Schema.of({"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"pattern": r"^\p{Lu}"}]})
    assert accepts(schema, ["É", "free"])
    assert not accepts(schema, ["é"])


def test_changing_a_schema_afterwards_changes_nothing():
    spec = {"maximum": 1}
    schema = Schema.of(spec)
    spec["maximum"] = 5
    assert not accepts(schema, 3)
    assert accepts(Schema.of(spec), 3)


SLOW, BAIT = "^(a|aa)+$", "a" * 80 + "!"
DRAFT = "https://json-schema.org/draft/2020-12/schema"


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"not": {"pattern": SLOW}}, BAIT),
        ({"additionalProperties": False, "patternProperties": {SLOW: True}}, {BAIT: 1}),
        ({"unevaluatedProperties": False, "patternProperties": {SLOW: True}}, {BAIT: 1}),
        ({"$schema": DRAFT, "items": {"$ref": "#"}, "pattern": SLOW}, [BAIT]),
        ({"items": {"not": {"pattern": SLOW}}}, ["a" * 22 + "!"] * 5000),
    ],
)
def test_a_pattern_cannot_stall(schema, value):
    start = time.process_time()
    with pytest.raises(InvalidPayload, match="takes too long to match"):
        Schema.of(schema).encode(value)
    assert time.process_time() - start < 2


def test_a_recursive_schema_takes_the_deepest_payload():
    schema = Schema.of({"anyOf": [{"type": "null"}, {"type": "array", "items": {"$ref": "#"}}]})
    assert schema.decode("[" * 128 + "]" * 128)


@pytest.mark.parametrize(
    ("items", "unique"),
    [
        ([{"a": 1, "b": [{"c": 2, "d": 3}]}, {"b": [{"d": 3, "c": 2}], "a": 1.0}], False),
        ([1e20, 10**20], False),
        ([[1], [True], ["1"], [1.5]], True),
        ([[1, 2], [2, 1], {"a": None}, {}, [], [["a", None]]], True),
    ],
)
def test_items_are_unique_by_their_json_value(items, unique):
    assert accepts(Schema.of({"uniqueItems": True}), items) is unique


def takes(spec, value):
    try:
        Schema.of(spec).encode(value)
    except InvalidPayload:
        return False
    return True


def test_a_multiple_is_judged_by_its_decimal_digits():
    assert all(takes({"multipleOf": 0.01}, cents / 100) for cents in range(2000))
    assert [takes({"multipleOf": 0.01}, each) for each in (19.995, 1e308, 10**400, "x")] == [False, True, True, True]


@pytest.mark.parametrize(
    "spec",
    [
        Annotated[float, pydantic.Field(multiple_of=0.1)],
        Annotated[float, msgspec.Meta(multiple_of=0.1)],
        Annotated[str, pydantic.Field(pattern=r"^\w+$")],
    ],
)
def test_a_portable_schema_judges_multiples_and_patterns_as_its_type_does(spec):
    values = [0.2, 0.3, 0.1 + 0.2, 0.25, "café", "a b"]
    assert [takes(Schema.of(spec).portable(), each) for each in values] == [takes(spec, each) for each in values]


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^\d$", "1", "\uff11"),
        (r"^[\w-.]+$", "a-b.c_", "é"),
        (r"^\W[^\D]$", "é1", "a1"),
        (r"^\s\S$", "\ufeff\x85", "\x85a"),
        (r"caf\b", "café", "cafe"),
        (r"^.$", "😀", "\r"),
        (r"^[^]$|[]", "\n", "ab"),
        (r"^\u{1F600}[\ud83d\ude00]\u0041$", "😀😀A", "uuA"),
        (r"^(?<x>.)\k<x>\cJ$", "aa\n", "ab\n"),
        (r"^\\d\p{L}$", "\\dé", "1é"),
    ],
)
def test_patterns_are_those_of_ecma_262(pattern, good, bad):
    assert (takes({"pattern": pattern}, good), takes({"pattern": pattern}, bad)) == (True, False)


@pytest.mark.parametrize(
    ("format", "good", "bad"),
    [
        ("email", "zoë+news@example.org", "ada at example.org"),
        ("date-time", "2024-02-29T10:00:00+01:00", "2023-02-29T10:00:00Z"),
        ("date", "2024-02-29", "02/01/2024"),
        ("time", "00:00:00", "25:00:00"),
        ("uuid", "123e4567-e89b-12d3-a456-426614174000", "123"),
        ("uri", "https://example.org/a?b", "example.org"),
        ("ipv4", "192.0.2.1", "192.0.2.256"),
        ("ipv6", "2001:db8::1", "2001:db8:::1"),
    ],
)
def test_a_format_binds_new_data_and_not_what_is_stored(format, good, bad):
    schema = Schema.of({"format": format})
    assert schema.strict.decode(schema.encode(good)) == good
    for check in (lambda: schema.encode(bad), lambda: schema.strict.decode(f'"{bad}"')):
        with pytest.raises(InvalidPayload, match=f"must be a valid {format}"):
            check()
    assert schema.decode(f'"{bad}"') == bad


def test_formats_tell_alternatives_apart_and_unknown_ones_bind_nothing():
    schema = Schema.of({"oneOf": [{"format": "date"}, {"format": "email"}]})
    assert schema.decode(schema.encode("2024-02-29")) == "2024-02-29"
    assert Schema.of({"format": "password"}).encode("x") == b'"x"'
