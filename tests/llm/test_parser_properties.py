import json

from hypothesis import given, settings
from hypothesis import strategies as st

from relay_actors.llm import StreamParser, parse_lenient

untimed = settings(deadline=None, derandomize=True, suppress_health_check=["too_slow"])

strings = st.text(st.characters() | st.sampled_from("\"'\\/{}[]`*\n\ud83d\ude00😀"), max_size=8)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | strings
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(strings, inner), max_leaves=8)
documents = st.builds(json.dumps, values, ensure_ascii=st.booleans(), indent=st.sampled_from([None, 1]))

FRAGMENTS = [*"{}[]:,\"'\\/* \n-.e1a", '"a":', '"b":', "//", "/*", "*/", "```", "\\u", "d83d", "true", "None", '"12"']
FRAGMENTS += ["#", "# ", "\\x", "\\U0001"]
junk = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=2), max_size=40).map("".join)
schemas = st.sampled_from(
    [
        None,
        int,
        list[int | None],
        dict[str, list[bool] | float],
        {"properties": {"a": {"$ref": "#"}}, "required": ["b"]},
    ]
)


def parse_pieces(pieces, schema=None):
    parser = StreamParser(schema)
    for piece in pieces:
        parser.feed(piece)
        parser.snapshot(), parser.locked(), parser.faults()
    return parser.close()


@untimed
@given(documents)
def test_valid_json_equals_json_loads_at_every_split(text):
    expected = repr(json.loads(text))
    for pieces in [text, *([text[:at], text[at:]] for at in range(len(text) + 1))]:
        parsed = parse_pieces(pieces)
        assert (repr(parsed.value), parsed.complete, parsed.repairs, parsed.errors) == (expected, True, (), ())


@untimed
@given(documents.filter(lambda text: text[0] in '{["'))
def test_no_proper_prefix_is_complete(text):
    assert not any(parse_lenient(text[:at]).complete for at in range(len(text)))


@settings(untimed, max_examples=400)
@given(junk, schemas, st.integers(2, 9))
def test_any_text_gives_one_answer_however_it_is_split(text, schema, size):
    whole = repr(parse_lenient(text, schema))
    assert repr(parse_pieces(text, schema)) == whole
    assert repr(parse_pieces([text[at : at + size] for at in range(0, len(text), size)], schema)) == whole
