import os
import threading
import tracemalloc

import pytest

from relay_actors.cli.batch.rows import read_rows

SCHEMA = {"properties": {"text": {"type": "string"}, "price": {"type": "number"}}}
TEXT = "x" * 10_000


@pytest.mark.parametrize(
    ("start", "row", "end"),
    [
        ("text;price\n", f"{TEXT};1,250\n", "last;1,5"),
        ("", f'{{"text": "{TEXT}", "price": "1,250"}}\n', '{"price": "1,5"}'),
        ("[", f'{{"text": "{TEXT}", "price": "1,250"}},', '{"price": "1,5"}]'),
    ],
    ids=["table", "lines", "array"],
)
def test_a_large_pipe_is_read_twice_in_little_memory(tmp_path, start, row, end):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    writer = threading.Thread(target=pipe.write_bytes, args=[(start + row * 2000 + end).encode()])
    writer.start()
    tracemalloc.start()
    try:
        prices = [row.value["price"] for row in read_rows(pipe, SCHEMA)]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        writer.join()
    assert prices == [1.25] * 2000 + [1.5]
    assert peak < 8_000_000  # of a file of 20 MB
