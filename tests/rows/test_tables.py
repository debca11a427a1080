"""Tables as people save them: encodings, delimiters, headers and broken rows."""

import unicodedata
from dataclasses import dataclass
from datetime import date

import msgspec
import pydantic
import pytest


@dataclass
class Lead:
    name: str
    zip: str
    revenue: float
    signed_up: date
    notes: str = "none"


CLEAN = """\
name,zip,revenue,signed_up,notes
Müller & Söhne,01067,1234.5,2024-03-15,"big, €"
Café Zoë,75001,0.25,2023-11-02,
"""
GERMAN = """\
Name;ZIP;Revenue;Signed up;Notes
Müller & Söhne;01067;1.234,5;15.03.2024;big, €
Café Zoë;75001;0,25;02.11.2023;
"""
LEADS = [
    {"name": "Müller & Söhne", "zip": "01067", "revenue": 1234.5, "signed_up": "2024-03-15", "notes": "big, €"},
    {"name": "Café Zoë", "zip": "75001", "revenue": 0.25, "signed_up": "2023-11-02"},
]
SAVED = {
    **{name: CLEAN.encode(name) for name in ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"]},
    "german excel": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "unicode text": GERMAN.replace(";", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "title": "Leads, by name\nName,Ann\n,,,,\n" + CLEAN,
    "separator hint": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "spaces": GERMAN.replace(";", " ; "),
    "unnamed last column": GERMAN.replace("\n", ";\n"),
    "unknown column": "".join(f"x{n},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "repeated header": CLEAN.replace("\nCafé", f"\n{CLEAN.splitlines()[0]}\nCafé"),
}


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them_give_the_clean_result(values, way):
    assert values(SAVED[way], Lead) == LEADS


def test_msgspec_schemas_read_the_same(values):
    assert values(GERMAN, msgspec.json.schema(Lead)) == LEADS


def test_bad_rows_are_named_and_the_rest_go_on(rows):
    found = rows(
        b"name,zip,revenue,signed_up,notes\n\n"
        b'a,1,lots,never,"two\nlines"\n'
        b"c,1,1,5,2024-01-01,\n"
        b"d,1,1\n"
        b"\xe9,1,1,2024-01-01,\n"
        b"\xc3\xa9,1,1,2024-01-01,\n"
        b"Total,,4,,\n",
        Lead,
        encoding="utf-8",
    )
    assert found.pop(4).value["name"] == "é"
    assert found[0].error.startswith('row 1 (line 3): column "revenue": "lots" is not a number. Write only')
    causes = ['"never" is not a date', "more cells", 'before column "signed_up"', "--encoding", "totals"]
    for row, number, line, cause in zip(found, [1, 2, 3, 4, 6], [3, 5, 6, 7, 9], causes, strict=True):
        assert row.error.startswith(f"row {number} (line {line}): ")
        assert cause in row.error


def test_a_broken_quote_stops_the_file_at_its_line(rows):
    good, broken = rows('a,b\n1,2\n\n"3,4\n5,"6"\n7,8\n')
    assert good.value == {"a": "1", "b": "2"}
    assert broken.error.startswith("row 2 (line 4): a quote is not closed")
    assert broken.error.endswith("Nothing after it was read.")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("\ufeff\n \n", {}, "is empty"),
        (",,\n", {}, "has no header"),
        (b"PK\x03\x04\x14\x00", {}, "workbook"),
        (bytes(range(256)), {}, "not a text file"),
        ("name,zip\na,1\n", {}, 'no column for revenue, signed_up. Its header, on line 1, has "name", "zip"'),
        (CLEAN.replace("notes", "Name"), {}, "columns 1 and 5"),
        ("name\nΑθήνα\nΘεσσαλονίκη\n".encode("cp1253"), {}, "--encoding"),  # noqa: RUF001
        (b"name,r\xe9gion\nAda,1\n", {"encoding": "utf-8"}, "line 1: the text"),
        (CLEAN.encode() + b"Ren\xe9e,1,1,2024-01-01,\n", {}, "--encoding"),
        (None, {}, "No such file"),
        (CLEAN, {"encoding": "klingon"}, "not an encoding"),
        (CLEAN, {"encoding": "utf-16"}, "--encoding"),
        (CLEAN, {"delimiter": ";;"}, "one character"),
        (CLEAN, {"decimal": "x"}, "--decimal"),
        (CLEAN, {"date_order": "x"}, "--date-order"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(refusal, content, options, message):
    assert message in refusal(content, Lead, **options)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["José"]),
        ("cp1252", ["Café Zoë"]),
        ("cp1252", ["Guðrún", "Peña"]),
        ("cp1252", ["Ferretti-Cassarà s.r.l."]),
        ("cp1251", ["Иван Петров", "Москва"]),
        ("cp932", ["すずき", "おおさか", "株式会社"]),
        ("gb18030", ["北京", "上海", "有限公司"]),
        ("cp949", ["김민준", "서울", "주식회사"]),
    ],
)
def test_a_few_names_among_english_ones_tell_the_code_page(values, encoding, names):
    names = ["Acme Software Limited of London." * 100, *names]
    assert values("\n".join(names).encode(encoding), str, "names.txt") == names


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1254", ["Ayşe Yılmaz", "İstanbul", "Çağrı Doğan"]),  # noqa: RUF001
        ("cp1254", ["Doğan"]),
        ("cp1250", ["Gdańsk"]),
        ("mac-roman", ["José"]),
        ("cp1250", ["Łukasz Wałęsa", "Łódź", "Świętochłowice"]),
        ("cp1250", ["Jiří Dvořák", "Plzeň", "České Budějovice"]),
        ("big5hkscs", ["陳怡君", "臺北市", "股份有限公司"]),
    ],
)
def test_a_code_page_that_could_pass_for_western_must_be_named(values, refusal, encoding, names):
    content = "\n".join(names).encode(encoding)
    assert f'--encoding {encoding} if it says "{names[0]}' in refusal(content, str, "names.txt")
    assert values(content, str, "names.txt", encoding=encoding) == names


@pytest.mark.parametrize("shift", ["", "a", "ab"])
def test_utf8_is_known_wherever_a_read_cuts_a_character(values, shift):
    assert values(shift + "東" * 100_000, str, "long.txt") == [shift + "東" * 100_000]


def test_options_settle_what_cannot_be_detected(values):
    content = "city:size\nМосква:1\n".encode("cp1251")  # noqa: RUF001
    assert values(content, encoding="cp1251", delimiter=":") == [{"city": "Москва", "size": "1"}]


def test_guesses_are_announced(values, caplog):
    late_accent = "name,zip,revenue,signed_up,notes\n" + f"{'a' * 100_000},1,1,2024-01-01,\n" * 3 + "é,1,1,2024-01-01,"
    assert values(late_accent.encode("cp1252"), Lead)[-1]["name"] == "é"
    assert "reading it as cp1252" in caplog.text


def test_a_closed_schema_drops_spare_columns_and_keys_unless_they_resemble_a_field(values, refusal):
    class Strict(pydantic.BaseModel, extra="forbid"):
        name: str
        notes: str = ""

    assert values("name,zip\na,1\n", Strict) == [{"name": "a"}]
    assert values('{"name": "a", "zip": 1}', Strict, "data.json") == [{"name": "a"}]
    assert "resembles the field notes" in refusal("name,ntoes\na,1\n", Strict)


@pytest.mark.parametrize("above", ["", "Report\n\n", "Report;;\n;;\n", "Exported;2024\n"])
def test_an_untyped_table_stays_text(values, above):
    assert values(above + "a;b c;d\n01;1,5;\n2;2,5;x\n") == [
        {"a": "01", "b c": "1,5", "d": ""},
        {"a": "2", "b c": "2,5", "d": "x"},
    ]


def test_a_mapping_reads_every_column_by_its_value_type(values):
    assert values("a,b\n1,2\n3,\n", dict[str, int]) == [{"a": 1, "b": 2}, {"a": 3}]


@pytest.mark.parametrize(
    ("name", "content", "kind", "expected"),
    [
        ("a.csv", '"A ""B"""\nAcme, Inc\n', str, ['A "B"', "Acme, Inc"]),
        ("a.csv", "https://a.example\nhttps://b.example\n", str, ["https://a.example", "https://b.example"]),
        ("a.txt", 'Hello\n"Hi" there\n', str, ["Hello", '"Hi" there']),
        ("a.csv", "amount\n1,5\n2\n", float, [1.5, 2]),
        ("a.csv", "1\n2\n", int, [1, 2]),
        ("a.csv", "yes\nno\n", bool, [True, False]),
    ],
)
def test_one_column_gives_single_values(values, name, content, kind, expected):
    assert values(content, kind, name) == expected


def test_single_values_need_one_column(refusal):
    assert "has 2 columns" in refusal("name,zip\na,1\n", str)
