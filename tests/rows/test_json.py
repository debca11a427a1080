"""JSON Lines, arrays and runs of indented objects."""

import json
from dataclasses import dataclass
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st


@dataclass
class Order:
    item: str
    unit_price: Decimal
    count: int = 1


ORDERS = [{"item": ' "é" ], {', "unit_price": "1.250"}, {"item": "", "unit_price": "2", "count": 3}]
SAVED = {
    "lines": "\r\n\r\n".join(map(json.dumps, ORDERS)),
    "lines with commas": ",\n".join(map(json.dumps, ORDERS)),
    "array": json.dumps(ORDERS),
    "indented array": json.dumps(ORDERS, indent=2, ensure_ascii=False).encode("utf-16"),
    "indented objects": "\n".join(json.dumps(order, indent=2) for order in ORDERS),
    "other keys": json.dumps(ORDERS).replace("unit_price", "unitPrice").replace("3", '"3"'),
}

JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text('"\\[]{},\né'),
    lambda inner: st.lists(inner) | st.dictionaries(st.text('"\\]a'), inner),
    max_leaves=8,
)


@pytest.mark.parametrize("name", ["data.json", "data.jsonl", "data"])
@pytest.mark.parametrize("way", SAVED)
def test_the_content_tells_the_form(values, way, name):
    assert values(SAVED[way], Order, name) == ORDERS


@settings(deadline=None, max_examples=12, derandomize=True, suppress_health_check=list(HealthCheck))
@given(items=st.lists(JSON, max_size=5), cut=st.integers(1, 30), indent=st.sampled_from([None, 1]))
def test_any_array_comes_back_equal_wherever_a_read_ends(values, items, cut, indent):
    assert values(" " * (2**16 - cut) + json.dumps(items, indent=indent), None, "data.json") == items


def test_a_number_that_a_read_cuts_is_whole(values):
    content = "[" + "".join(" " * (2**16 - 9) + "1.25e+2," for _ in range(9)) + "0]"
    assert values(content, float, "data.json") == [125] * 9 + [0]


@pytest.mark.parametrize("first_line", ["// exported today", "```json"])
def test_what_is_not_json_at_the_start_is_named(refusal, first_line):
    assert "a comment or a code fence" in refusal(f"{first_line}\n{json.dumps(ORDERS)}", Order, "data.json")


def test_joined_arrays_are_read_through(values):
    assert values(json.dumps(ORDERS) + "\n" + json.dumps(ORDERS), Order, "data.json") == ORDERS * 2


def test_a_decimal_keeps_every_digit(values):
    [order] = values('{"item": "a", "unit_price": 0.10000000000000000001}', Order, "data.jsonl")
    assert order["unit_price"] == "0.10000000000000000001"


def test_rows_may_be_arrays(values):
    assert values("[1, 2]\n", list[int], "data.jsonl") == [[1, 2]]
    assert values("[1, 2]\n[3]\n", list[int], "data") == values("[[1, 2], [3]]", list[int], "data") == [[1, 2], [3]]


@pytest.mark.parametrize("form", ["{}", "[{}]"])
def test_bad_rows_are_named_and_the_rest_go_on(rows, form):
    bad = {
        '{"count": ' + "9" * 5000 + "}": "too long a number",
        '{"count": NaN}': 'field "count": NaN',
        '{"item": "a", "item": "b"}': '"item" twice',
        '{"Item": "a", "ITEM": "b"}': "two keys",
        '{"orders": []}': "save that array alone",
    }
    *found, last = rows(form.format(",\n".join([*bad, json.dumps(ORDERS[0])])), Order, "data.json")
    for number, (row, cause) in enumerate(zip(found, bad.values(), strict=True), start=1):
        assert row.error.startswith(f"row {number} (line {number}): ")
        assert cause in row.error
    assert last.value == ORDERS[0]


@pytest.mark.parametrize(
    ("broken", "cause"), [("oops", "not valid JSON"), ("[" * 5000 + "]" * 5000, "too deeply")], ids=["syntax", "depth"]
)
def test_broken_json_spoils_one_line_but_ends_an_array(rows, broken, cause):
    lines = ['{"a": 1}', f'{{"a": {broken}}}', '{"a": 3}']
    assert [row.value for row in rows("\n".join(lines), None, "data.json")] == [{"a": 1}, None, {"a": 3}]

    _, last = rows("[" + ",\n".join(lines) + "]", None, "data.json")
    assert last.error.startswith("row 2 (line 2): ")
    assert cause in last.error


@pytest.mark.parametrize("end", ["", ",", ', {"a": "b', ", 12"])
def test_an_array_that_is_cut_off_ends_in_an_error(rows, end):
    whole, cut = rows('[{"a": 1}' + end, None, "data.json")
    assert whole.value == {"a": 1}
    assert "Nothing after it was read" in cut.error
