import json
from typing import Annotated, Literal

import msgspec
import pydantic
import pytest

from relay_actors.llm import StreamParser, parse_lenient
from tests.llm.support import DATA, needs_data


class Score(msgspec.Struct):
    company: str
    score: Annotated[int, msgspec.Meta(ge=0, le=100)]


def field(schema):
    return {"type": "object", "properties": {"a": schema}, "required": ["a"]}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('{"a":1 "b":2}', {"a": 1, "b": 2}),
        ('{"a":1"b":true"c":[2]}', {"a": 1, "b": True, "c": [2]}),
        ('{ # first\n"a":1, # one }\n"b":2}', {"a": 1, "b": 2}),
        (repr({"a": "no\xa0break\U000e0001"}), {"a": "no\xa0break\U000e0001"}),
        (r'{"a":"C:\x64"}', {"a": r"C:\x64"}),
        ("[1,,2,]", [1, 2]),
        ("[1 2]", [1, 2]),
        ('{,"a":1,}', {"a": 1}),
        ("{a:1, b_2: 2}", {"a": 1, "b_2": 2}),
        ("{'a':'it\\'s \"so\"'}", {"a": 'it\'s "so"'}),
        ('{"a":True,"b":None,"c":False}', {"a": True, "b": None, "c": False}),
        ("[.5, +1, 2.]", [0.5, 1, 2.0]),
        ('{"a":1, // one }\n /* two ] */ "b":2/**/}', {"a": 1, "b": 2}),
        ('{"a":"line\nbreak"}', {"a": "line\nbreak"}),
        (r'{"a":"\d+ C:\users"}', {"a": r"\d+ C:\users"}),
    ],
)
def test_mends_and_says_so(text, value):
    parsed = parse_lenient(text)
    assert (parsed.value, parsed.complete, parsed.errors) == (value, True, ())
    assert parsed.repairs


@pytest.mark.parametrize(
    "text",
    [
        '```json\n{"a":1}\n```',
        '```\n{"a":1}',
        '```json{"a":1}```',
        'JSON: {"a":1}\n{"a":1}',
        'see [1] then {"a":1}',
        '1. here: {"a":1}',
        'Use {curly braces} or {}, as in {"a":1}. That\'s it.',
        '"Unbalanced quote\n{"a":1}',
        '"Acme" gets {"a":1}',
        '[citation needed] {"a":1}',
        '// not {"a":2}\n{"a":1}',
        '{{"a":1}}',
        '# Answer {"a":1}',
        'See [# of items] and [90\'s music]: {"a":1}',
        '\ufeff{"a":1}',
    ],
)
def test_finds_the_value_among_prose(text):
    parsed = parse_lenient(text)
    assert (parsed.value, parsed.errors) == ({"a": 1}, ())


def test_a_fence_inside_a_string_is_data():
    assert parse_lenient('```json\n{"a":"```py\\nx\\n```"}\n```').value == {"a": "```py\nx\n```"}


def test_a_scalar_counts_on_a_line_of_its_own():
    assert parse_lenient("The score is:\n```\n12\n```", int).typed == 12
    assert parse_lenient("12 monkeys", int).errors
    assert not parse_lenient("12 monkeys").complete


@pytest.mark.parametrize(
    ("text", "preview"),
    [
        ('{"a":"hel', {"a": "hel"}),
        ('{"a":12', {}),
        ('{"a":-', {}),
        ('{"a":tru', {}),
        ('{"a"', {}),
        ('{"a":[1,{"b":2}', {"a": [1, {"b": 2}]}),
        ('{"a":"x\\ud83d', {"a": "x"}),
        ('```json\n{"a":1\n```', {"a": 1}),
        ('see [1] then {"a":', {}),
    ],
)
def test_a_cut_off_value_is_only_a_preview(text, preview):
    parsed = parse_lenient(text)
    assert (parsed.value, parsed.complete, parsed.typed) == (preview, False, None)
    assert "cut off" in parsed.errors[-1].message


def test_a_bare_number_can_be_declared_cut_off():
    parser = StreamParser()
    parser.feed("12")
    assert not parser.close(cut_off=True).complete
    with pytest.raises(ValueError, match="closed"):
        parser.feed("3")


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ('{"a":abc"}', "$.a"),
        ('{"a":NaN}', "$.a"),
        ('{"a":007}', "$.a"),
        ('{"a":1/2}', '$["/"]'),
        ('{"a":,"b":1}', "$.a"),
        ('{"a" 1, "b": {"c": 1}}', "$.a"),
        ('[oops, {"c": 1}]', "$[0]"),
        ('{"a":[1,2}}', "$.a"),
        ('["say "1" now"]', "$[1]"),
        ('{"a":' + "9" * 5000 + "}", "$.a"),
        ("", "$"),
        ("no value here", "$"),
    ],
)
def test_reports_what_has_no_single_reading(text, path):
    assert path in [error.path for error in parse_lenient(text).errors]


def test_nesting_is_limited():
    assert not parse_lenient("[" * 128 + "]" * 128).errors
    assert "nested" in parse_lenient("[" * 50_000 + "]" * 50_000).errors[0].message


def test_a_schema_picks_the_value_that_fits():
    text = 'Like {"company": "X"} or [1]: {"company": "Acme", "score": 80}'
    assert parse_lenient(text, Score).typed == Score("Acme", 80)


def test_with_no_fit_the_likeliest_value_is_reported():
    parsed = parse_lenient('[1] {"score": 140}', Score)
    assert (parsed.value, parsed.complete) == ({"score": 140}, True)
    assert {error.path for error in parsed.errors} == {"$.score", "$.company"}


@pytest.mark.parametrize(
    ("type_", "written", "value"),
    [
        ("integer", "12", 12),
        ("integer", 12.0, 12),
        ("number", " -1.5e2 ", -150.0),
        ("boolean", "True", True),
        (["integer", "null"], "null", None),
        (["integer", "string"], "12", "12"),
        ("array", "[1, 2]", [1, 2]),
        ("object", "{'b': None}", {"b": None}),
        ("object", json.dumps(json.dumps({"b": 1})), {"b": 1}),
    ],
)
def test_coerces_as_the_schema_leads(type_, written, value):
    parsed = parse_lenient(json.dumps({"a": written, "undeclared": "42"}), field({"type": type_}))
    assert repr(parsed.typed) == repr({"a": value, "undeclared": "42"})


@pytest.mark.parametrize(
    ("type_", "written"),
    [
        *(
            ("number", text)
            for text in ["12abc", "2024-01-05", "1,000", "-", "", "007", "1e999", "0.1234567890123456789"]
        ),
        ("integer", "1.5"),
        ("integer", 1.5),
        ("boolean", "1"),
        ("string", 12),
        ("object", '{"b": 1} and more'),
        ("object", '{"b": 1'),
    ],
)
def test_coercion_loses_nothing(type_, written):
    parsed = parse_lenient(json.dumps({"a": written}), field({"type": type_}))
    assert parsed.value == {"a": written}
    assert [error.path for error in parsed.errors] == ["$.a"]


@pytest.mark.parametrize(("written", "value"), [("auto", "auto"), ("12", 12), ('"auto"', None), ("many", None)])
def test_a_string_that_is_none_of_a_unions_words_may_be_its_number(written, value):
    assert parse_lenient(json.dumps(written), Literal["auto"] | int).typed == value


def test_unwraps_stringified_objects_at_every_level():
    inner = json.dumps({"company": "Acme", "score": "80"})
    assert parse_lenient(json.dumps(json.dumps([inner])), list[Score]).typed == [Score("Acme", 80)]


class Count(pydantic.BaseModel):
    kind: Literal["count"]
    value: int


class Code(pydantic.BaseModel):
    kind: Literal["code"]
    value: str


def test_a_tag_decides_the_coercion_wherever_it_stands():
    text = '[{"value": "12", "kind": "count"}, {"value": "12", "kind": "code"}, {"kind": "count", "value": "3"}]'
    assert [item.value for item in parse_lenient(text, list[Count | Code]).typed] == [12, "12", 3]


def test_snapshot_previews_and_locked_holds_only_what_passed():
    parser = StreamParser(list[Score])
    parser.feed('[{"company": "Acme", "score": "80"}, {"company": "Ini')
    assert parser.snapshot() == [{"company": "Acme", "score": 80}, {"company": "Ini"}]
    assert parser.locked() == [{"company": "Acme", "score": 80}, {}]
    assert parser.faults() == []

    parser.feed('tech", "score": 140}, {"company": "Hooli",')
    assert [str(fault) for fault in parser.faults()] == ["$[1].score must be at most 100, got 140"]
    assert parser.locked() == [{"company": "Acme", "score": 80}, {"company": "Initech"}]


@pytest.mark.parametrize(
    ("schema", "start"),
    [
        ({"type": "integer"}, "["),
        ({"enum": ["hot", "cold"]}, '"lukewarm and '),
        ({"type": "string", "maxLength": 3}, '"abcd'),
        ({"type": "array", "maxItems": 1}, "[1, 2,"),
        ({"type": "object", "additionalProperties": False}, '{"b": 1,'),
        ({"type": "object", "required": ["b"]}, "{}"),
        ({"anyOf": [{"const": 1}, {"const": 2}]}, "3,"),
    ],
)
def test_sees_a_hopeless_value_before_its_end(schema, start):
    parser = StreamParser(field(schema))
    parser.feed('{"a": ' + start)
    assert parser.faults()[0].path.startswith("$.a")


@needs_data
def test_never_faults_or_alters_what_the_json_schema_test_suite_calls_valid():
    checked = 0
    for file in (DATA / "json-schema" / "draft2020-12").glob("*.json"):
        for group in json.loads(file.read_text()):
            if any(
                remote in json.dumps(group["schema"]) for remote in ("localhost:1234", '"$ref": "https://json-schema')
            ):
                continue
            for data in (test["data"] for test in group["tests"] if test["valid"]):
                parser = StreamParser(group["schema"])
                for character in json.dumps(data):
                    parser.feed(character)
                    assert parser.faults() == [], group["description"]
                parsed = parser.close()
                assert (parsed.value, parsed.errors) == (data, ()), group["description"]
                checked += 1
    assert checked > 600
