"""The same few thousand inputs every time. scripts/fuzz goes further."""

from random import Random

import pytest

from tests.fuzz.mutations import mutated
from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_parser_gives_only_its_documented_answers(name, server):
    (check, seeds, count), random, accepted = TARGETS[name], Random(name), 0
    for _ in range(count):
        data = mutated(random.choice(seeds), random, seeds)
        try:
            accepted += check(data, server.url)
        except Exception as error:
            error.add_note(f"The input was {data!r}")
            raise
    # Inputs that were all refused at the door, or all harmless, would test nothing.
    assert 0.02 < accepted / count < 0.98


RESULT = b'{"type":"result","result":%b,"total_cost_usd":%b,"usage":{"input_tokens":%b}}'


@pytest.mark.parametrize(
    ("name", "data"),
    [
        pytest.param("program-output", RESULT % (b"[" * 600 + b"]" * 600, b"1", b"1"), id="deep content"),
        pytest.param("program-output", RESULT % (b'"ok"', b"9" * 400, b"9" * 400), id="vast usage"),
        pytest.param("durations", b"99999999999999999999/99999999999999999999s", id="vast rate"),
    ],
)
def test_what_once_broke_a_parser_is_read(name, data):
    assert TARGETS[name].check(data, None)
