"""Memory follows neither the size of a file nor the length of a line."""

import os
import threading
import tracemalloc

import pytest

SCHEMA = {"type": "object", "properties": {"price": {"type": "number"}}}
TEXT = "x" * 200_000


@pytest.fixture
def piped(rows, tmp_path):
    """Gives the rows of what is written to a pipe, and the most memory that was in use."""

    def piped(content):
        rows("price\n1\n", SCHEMA)  # so that imports and the worker's start are not counted
        os.mkfifo(tmp_path / "pipe")
        writer = threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[content.encode()])
        writer.start()
        tracemalloc.start()
        try:
            return rows(None, SCHEMA, "pipe", concurrency=1), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
            writer.join()

    return piped


@pytest.mark.parametrize(
    ("start", "row", "end"),
    [
        ("text;price\n", f"{TEXT};1,250\n", "last;1,5"),
        ("", f'{{"price": "1,250"{" " * 200_000}}}\n', '{"price": "1,5"}'),
        ("[", f'{{"price": "1,250"{" " * 200_000}}},', '{"price": "1,5"}]'),
    ],
    ids=["table", "lines", "array"],
)
def test_a_large_pipe_is_read_twice_in_little_memory(piped, start, row, end):
    found, peak = piped(start + row * 60 + end)
    assert [row.value["price"] for row in found] == [1.25] * 60 + [1.5]
    assert peak < 10_000_000  # of a file of 12 MB


@pytest.mark.parametrize("start", ["price\n1\n", '{"price": 1}\n', '[{"price": 1}, "'], ids=["table", "lines", "array"])
def test_a_row_past_the_limit_stops_the_file(rows, start):
    first, long = rows(start + "x" * (65 << 20) + "\n2\n", SCHEMA, "data")
    assert first.value == {"price": 1}
    assert long.error.endswith("Nothing after it was read.")
