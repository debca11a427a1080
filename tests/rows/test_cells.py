"""How a cell is read by the type of its field."""

import enum
from datetime import date, datetime, time
from decimal import Decimal
from typing import Literal

import msgspec
import pydantic
import pytest


class Tier(enum.Enum):
    KEY = "key_account"
    OTHER = "other"


class Address(pydantic.BaseModel):
    city: str
    floor: int = 0
    within: "Address | None" = None


@pytest.fixture
def column(rows):
    """Reads cells as one column of a table, and gives each one's value or error."""

    def column(kind, *cells, separator=";", **options):
        model = pydantic.create_model("Model", id=int, x=kind)
        quoted = ('"' + cell.replace('"', '""') + '"' for cell in cells)
        content = f"id{separator}x\n" + "".join(f"1{separator}{cell}\n" for cell in quoted)
        return [row.error or row.value.get("x", "absent") for row in rows(content, model, **options)]

    return column


@pytest.mark.parametrize(
    ("kind", "cell", "expected"),
    [
        (str, "007", "007"),
        (str, "", ""),
        (str | None, "", None),
        (str | None, "NA", "NA"),
        ((int, 5), "", "absent"),
        (int | None, "n/a", None),
        (int, "12.0", 12),
        (int, "1 250", 1250),
        (int, "12,34,567", 1234567),
        (int, str(2**200), 2**200),
        (int | str, "7", 7),
        (int | str, "007", "007"),
        (float, "1'234.5", 1234.5),
        (float, "(1.234,5)", -1234.5),
        (float, "\N{MINUS SIGN}1,5E-3", -0.0015),
        (float, "0,125", 0.125),
        (Decimal, "1.234,50", "1234.50"),
        (Decimal, "0.12345678901234567890123456789012345", "0.12345678901234567890123456789012345"),
        (bool, "Yes", True),
        (bool, "0", False),
        (Tier, "Key Account", "key_account"),
        (Literal["C", "C++"], "c++", "C++"),
        (Literal[1, 2], "2", 2),
        (Literal["auto"] | int, "AUTO", "auto"),
        (date, "Jan 2nd, 2024", "2024-01-02"),
        (date, "2024/1/2 0:00", "2024-01-02"),
        (datetime, "1/31/2024 12:05 AM", "2024-01-31T00:05:00"),
        (datetime, "2024-01-02T03:04:05.678+02:00", "2024-01-02T03:04:05.678000+02:00"),
        (time, "3 pm", "15:00:00"),
        (list[str], "a, b", ["a", "b"]),
        (list[str], "", []),
        (list[float], "1,5; 2", [1.5, 2]),
        (list[int], "[1, 2]", [1, 2]),
        (tuple[str, bool], "1|1", ["1", True]),
        (Address, '{"City": "Oslo", "floor": "2"}', {"city": "Oslo", "floor": 2}),
    ],
)
def test_a_cell_is_read_by_its_type(column, kind, cell, expected):
    assert column(kind, cell) == [expected]


@pytest.mark.parametrize(
    ("kind", "cell", "message"),
    [
        (int, "", "is empty"),
        (int, "1.5", "not a whole number"),
        (int, "1.23457E+15", "lost its last digits"),
        (int, "10²", "not a number"),
        (int, "9" * 5000, "1,000 digits"),
        (float, "9" * 400, "too large"),
        (float, "1e999", "too large"),
        (float, "NaN", "not a number"),
        (float, "12%", "not a number"),
        (float, "1,23,4", "not a number"),
        (float, "1.250", "can be 1.250 or 1250, and the other rows do not settle it. Pass --decimal"),
        (bool, "maybe", "not a yes or a no"),
        (Tier, "gold", 'not one of "key_account", "other"'),
        (date, "01/02/2024", "can be 2024-02-01 or 2024-01-02"),
        (date, "31/01/24", "--date-order"),
        (date, "2024-02-30", "not a date"),
        (date, "2024-01-02 10:00", "has a time of day"),
        (date, "45366", "count of days"),
        (list[int], "1,250", "one number or several"),
        (list[str], "['a']", "not valid JSON"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_cell_that_would_be_a_guess_is_refused(column, kind, cell, message):
    [error] = column(kind, cell)
    assert error.startswith('row 1 (line 2): column "x": ')
    assert message in error


def test_a_later_row_settles_an_earlier_one(column):
    assert column(float, "1.250", "2,5") == [1250, 2.5]
    assert column(float, "1.250", "2.5") == [1.25, 2.5]
    assert column(date, "01/02/2024", "2024-05-06", "31/01/2024")[0] == "2024-02-01"
    assert column(date, "01/02/2024", "5 May 2024", "01/31/2024")[0] == "2024-01-02"


def test_rows_that_disagree_settle_nothing(column):
    assert "--decimal" in column(float, "1.250", "2,5", "2.5")[0]
    assert "--date-order" in column(date, "01/02/2024", "31/01/2024", "01/31/2024")[0]


def test_an_option_settles_it_and_binds_every_row(column):
    settled, contrary = column(float, "1.250", "2.5", decimal=",")
    assert settled == 1250
    assert "not a number with --decimal ','" in contrary
    assert column(date, "01/02/24", "2024-05-06", date_order="mdy") == ["2024-01-02", "2024-05-06"]


def test_commas_between_cells_suggest_points_in_numbers(column):
    assert column(float, "1.250", separator=",") == [1.25]
    assert column(int, "1,250", separator=",") == [1250]
    assert "--decimal" in column(float, "1,250", separator=",")[0]


def test_nested_objects_spread_over_columns(values):
    model = pydantic.create_model("Model", id=int, home=Address | None)
    assert values("id,home.city,Home Floor,home.within.city\n1,Oslo,2,Norway\n2,Rome,,\n3,,,\n", model) == [
        {"id": 1, "home": {"city": "Oslo", "floor": 2, "within": {"city": "Norway"}}},
        {"id": 2, "home": {"city": "Rome"}},
        {"id": 3, "home": None},
    ]


def test_a_tagged_union_of_structs(values):
    class Card(msgspec.Struct, tag=True):
        amount: Decimal

    class Gift(msgspec.Struct, tag=True):
        count: int

    found = values("type;amount;count\ncard;1,50;\ngift;;2\n", msgspec.json.schema(Card | Gift))
    assert msgspec.convert(found, list[Card | Gift]) == [Card(Decimal("1.50")), Gift(2)]


def test_a_field_that_takes_numbers_or_text_keeps_each_as_it_was_written(values):
    cells = values("size\n1.5\n12\n1.10\n007\nlarge\n", dict[str, float | str], header_line=1)
    assert [row["size"] for row in cells] == [1.5, 12, "1.10", "007", "large"]
    assert values('[1.5, "1.5", "1,500"]', float | str, "data.json") == [1.5, "1.5", "1,500"]


def test_a_structs_times_are_read_as_people_write_them(values):
    class Visit(msgspec.Struct):
        at: datetime

    assert values("at\n31 Jan 2024 2:30 PM\n", Visit) == [{"at": "2024-01-31T14:30:00"}]
