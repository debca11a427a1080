"""A row, a column or a key is read as it was written, or the command says why not."""

import json
from dataclasses import dataclass, field
from typing import Literal

import pytest


@dataclass
class Home:
    town: str = ""
    floor: int = 0


@dataclass
class Guest:
    name: str
    city: str = ""
    zip_code: str = ""
    opted_out: bool = False
    home: Home = field(default_factory=Home)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("name,city\nAnn,Bern", "city,name\nGraz,Max"),
        ("name,city\nAnn,Bern", "name,zip_code\nMax,8010"),
        ("name,city,a,b,c\nAnn,Bern,,,", "name,city,d,e,f\nMax,Graz,,,"),
        pytest.param("name" + "\nAnn" * 101, "name,city\nMax,Graz", id="far down"),
        ("name\nAnn", "name\nMax"),
    ],
)
def test_another_header_stops_the_file_at_its_line(rows, first, second):
    *found, header = rows(f"{first}\n{second}\n", Guest)
    assert {row.value["name"] for row in found} == {"Ann"}
    assert f"(line {len(found) + 2}): it looks like another header" in header.error


def test_an_untyped_table_notices_swapped_columns_but_not_in_numbers(rows, values):
    assert "another header" in rows("from,to\na,b\nto,from\nc,d\n", header_line=1)[1].error
    assert values("1,2\n2,1\n", header_line=1) == [{"1": "2", "2": "1"}]


def test_a_repeated_header_may_be_spelt_otherwise_and_have_a_byte_order_mark(values):
    found = values('name,city\nAnn,Bern\n\ufeff"Name","City"\nMax,Graz\n', Guest)
    assert found == [{"name": "Ann", "city": "Bern"}, {"name": "Max", "city": "Graz"}]


@pytest.mark.parametrize(
    ("above", "cause"),
    [
        ("name\nAnn\n\n", "line 1 names fields too"),
        ("Ann,Bern\n", "line 1 may be a row"),
        ("Ann,Bern\nEva,Linz\n\n", "line 1 may be a row"),
    ],
)
def test_rows_above_the_header_are_skipped_only_when_it_is_named(refusal, values, above, cause):
    content, line = above + "name,city\nMax,Graz\n", above.count("\n") + 1
    message = refusal(content, Guest)
    assert cause in message
    assert f"--header-line {line}." in message
    assert values(content, Guest, header_line=line) == [{"name": "Max", "city": "Graz"}]


def test_a_named_header_may_be_under_anything(values):
    assert values('"Guests" of May\nname,city\nMax,Graz\n', Guest, header_line=2) == [{"name": "Max", "city": "Graz"}]


def test_an_untyped_table_does_not_take_values_for_its_header(refusal):
    assert '"31" looks like a value' in refusal("Ann,31\nMax,7\n")


@pytest.mark.parametrize("kind", [None, dict[str, str]])
def test_the_first_row_of_a_table_of_words_is_a_header_only_if_the_user_says_so(refusal, values, kind):
    assert "pass --header-line 1." in refusal("Ann,Bern\nMax,Graz\n", kind)
    assert "pass --header-line 1." in refusal("Ann,ann@example.com\nMax,max@example.com\n", kind)
    assert values("name,city\nMax,Graz\n", kind, header_line=1) == [{"name": "Max", "city": "Graz"}]
    assert values("name,mail\nMax,max@example.com\n", kind) == [{"name": "Max", "mail": "max@example.com"}]


@pytest.mark.parametrize("kind", [str, Literal["red", "blue"]])
def test_the_first_word_of_one_column_is_a_header_only_if_the_user_says_so(refusal, values, kind):
    assert "--header-line 1, or --header-line 0" in refusal("colour\nred\n", kind)
    assert values("colour\nred\n", kind, header_line=1) == ["red"]
    assert values("blue\nred\n", kind, header_line=0) == ["blue", "red"]


def test_a_header_line_that_cannot_apply_is_refused(refusal):
    assert "single value" in refusal("Ann,Bern\n", Guest, header_line=0)
    assert "is for tables" in refusal('{"name": "Ann"}', Guest, "data.json", header_line=1)
    assert "has no header" in refusal("name\nAnn\n", Guest, header_line=9)


@pytest.mark.parametrize(
    ("column", "meant"), [("optout", "opted_out"), ("ZIP", "zip_code"), ("home.flor", "home.floor")]
)
def test_a_column_that_resembles_an_unfilled_field_is_dropped_only_on_request(refusal, values, column, meant):
    content = f"name,home.town,{column}\nAnn,Bern,1\n"
    assert f'line 1: the column "{column}" resembles the field {meant}' in refusal(content, Guest)
    assert values(content, Guest, ignore=column) == [{"name": "Ann", "home": {"town": "Bern"}}]


def test_spare_columns_are_dropped_even_beside_the_field_that_they_resemble(values):
    assert values("name,opted_out,optout,colour\nAnn,yes,no,red\n", Guest) == [{"name": "Ann", "opted_out": True}]


def test_spare_keys_are_dropped_at_any_depth_unless_they_resemble_an_unfilled_field(rows):
    records = [
        {"name": "Ann", "colour": "red", "home": {"floor": 2, "lift": True}},
        {"name": "Eva", "optout": True},
        {"name": "Max", "home": {"flor": 2}},
    ]
    spare, top, nested = rows(json.dumps(records), Guest, "data.json")
    assert spare.value == {"name": "Ann", "home": {"floor": 2}}
    assert 'the key "optout" resembles the field opted_out' in top.error
    assert 'field "home": the key "flor" resembles the field floor' in nested.error
    assert rows(json.dumps(records), Guest, "data.json", ignore="optout")[1].value == {"name": "Eva"}


def test_keys_that_a_schema_takes_by_pattern_are_not_spare(values):
    schema = {"type": "object", "properties": {"id": {"type": "integer"}}, "patternProperties": {"^x_": {}}}
    assert values('{"id": 1, "x_a": 2}', schema, "data.json") == [{"id": 1, "x_a": 2}]
