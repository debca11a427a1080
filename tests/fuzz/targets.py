"""Each parser's seeds, and what must hold for any input. A check catches only the documented errors."""

import asyncio
import json
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, NamedTuple
from unittest.mock import patch
from zlib import crc32

import click
import msgspec
import redis

from relay_actors import Conflict, InvalidPayload, Limit, LimitExceeded, Schema, Settings, Usage
from relay_actors.cli.batch.rows.reader import read_rows
from relay_actors.cli.batch.rows.row import FileError, ReadOptions
from relay_actors.cli.common.arguments import duration
from relay_actors.llm import StreamParser, parse_lenient
from relay_actors.model.durations import milliseconds
from relay_actors.model.limits import parse_rate, parse_tokens
from relay_actors.processes import Command
from relay_actors.processes.claude_stream import ClaudeStream
from relay_actors.processes.codex_stream import CodexStream
from relay_actors.protocols.activity import ActivityWriter
from relay_actors.protocols.json_lines.inputs import BadInput, parse
from relay_actors.store.transfer import BadFile, import_namespace

SEEDS = Path(__file__).with_name("seeds")


class Target(NamedTuple):
    """`check` takes an input and a Redis's URL, and says whether the input was accepted. `quick` inputs run in CI."""

    check: Callable[[bytes, str], bool]
    seeds: list[bytes]
    quick: int


def _pieces(whole, data):
    size = crc32(data) % 8 + 1 + len(whole) // 50
    return [whole[at : at + size] for at in range(0, len(whole), size)]


# The streaming JSON parser

_TAGGED = [
    {"type": "object", "properties": {"k": {"const": tag}, "a": member}, "required": ["k"]}
    for tag, member in enumerate([{"type": "integer", "maximum": 9}, {"type": "string", "maxLength": 3}, {"$ref": "#"}])
]
_SCHEMAS = [None, None, int, list[float | None], dict[str, list[bool]], {"anyOf": _TAGGED}]


def _refuse(constant):
    raise ValueError(constant)


def streaming_json(data, url):
    """It never raises, gives one answer for every split, and equals `json.loads` on valid JSON."""
    schema, text = _SCHEMAS[len(data) % len(_SCHEMAS)], data.decode(errors="replace")
    whole, parser = parse_lenient(text, schema), StreamParser(schema)
    for piece in _pieces(text, data):
        parser.feed(piece)
        parser.snapshot(), parser.locked(), parser.faults()
    assert repr(parser.close()) == repr(whole), "the answer depends on the split"
    assert whole.complete or whole.errors, "an unfinished value has no error"
    if schema is None and text.count("[") + text.count("{") <= 128:
        with suppress(ValueError):
            expected = json.loads(text, parse_constant=_refuse)
            assert (repr(whole.value), whole.repairs, whole.errors) == (repr(expected), (), ()), "differs from json"
    return not whole.errors


# JSON lines


def json_lines(data, url):
    """A line is `BadInput`, or an input whose message can be sent."""
    try:
        read = parse(data)
    except BadInput as error:
        msgspec.json.encode(str(error))  # It goes out as a line.
        return False
    assert all(isinstance(text, str) for text in (read.verb, read.content, read.question or "", *read.images))
    Schema.of(str | dict).encode(read.message)
    return True


# The output of programs


def _transcribe(reader, chunks):
    options = {"activity": ActivityWriter(None, "turn"), "request": "turn", "reported": Usage(), "max_bytes": 4096}
    transcript = reader(**options, model="model") if isinstance(reader, type) else reader._transcript(**options)
    for chunk in chunks:
        transcript.feed(chunk)
    transcript.end()
    transcript.activity.end_all("ended")
    return transcript.answer, transcript.error, transcript.session, transcript.finished, transcript.meter.take()


def program_output(data, url):
    """No output makes a reader raise. What it concludes can be recorded, and is the same for every split."""
    finished = 0
    for reader in (ClaudeStream, CodexStream, Command(["program"])):
        *texts, has_finished, usage = outcome = _transcribe(reader, [data])
        assert outcome == _transcribe(reader, _pieces(data, data)), "the outcome depends on the split"
        Schema.of(list[str | None]).encode(texts)
        assert usage.tokens < 2**53, "Lua cannot count that"
        finished += has_finished
    return finished > 1


# Export files


def export_file(data, url):
    """A file is imported, into its own number of shards or another, or is refused and leaves nothing."""
    with redis.Redis.from_url(url) as client:
        try:
            asyncio.run(import_namespace(url, "fuzz", data.splitlines(keepends=True), 2 + len(data) % 2))
        except (BadFile, Conflict):
            assert not client.keys("fuzz:*"), "a refused file left keys"
            return False
        client.unlink(*client.keys("fuzz:*"))
    return True


# Durations and rates


def durations(data, url):
    """Text is refused by the option, the variable and `Limit`, or gives numbers that Lua can count with."""
    text, found = data.decode(errors="replace").replace("\0", ""), []
    with suppress(click.BadParameter):
        found.append(milliseconds(duration(text), "it"))
    with patch.dict(os.environ, RELAY_REPLY_TIMEOUT=text or "0"):
        try:
            found.append(milliseconds(Settings.from_env().reply_timeout, "it"))
        except ValueError as error:
            assert "reply_timeout" in str(error).lower(), error  # noqa: PT017
    for option, read in (("rate", parse_rate), ("tokens", parse_tokens)):
        try:
            count, window = read(getattr(Limit("limit", **{option: text}), option))
            found += [count, round(window * 1000)]
        except ValueError as error:
            assert option in str(error), error  # noqa: PT017
    assert all(0 <= number < 2**53 for number in found), found
    return bool(found)


# The files of `map`


@dataclass
class Address:
    city: str


@dataclass
class Lead:
    name: str
    staff: int
    revenue: float | None = None
    price: Decimal | None = None
    since: date | None = None
    seen: datetime | None = None
    opens: time | None = None
    active: bool = True
    tier: Literal["free", "paid"] = "free"
    sizes: list[int] = field(default_factory=list)
    address: Address | None = None


_INPUTS = [Schema.of(Lead).json_schema] * 3 + [{}, {"type": "string"}, {"type": "integer"}]
_OPTIONS = [ReadOptions(None, None, None, (), None, None)] * 3 + [ReadOptions("utf-8", None, 1, ("name",), ",", "dmy")]


def rows(data, url):
    """A file is a `FileError`, or rows in order, each with an error or with a value that can be validated."""
    choice = crc32(data)
    with tempfile.NamedTemporaryFile(suffix=["", "", ".csv", ".json"][choice % 4]) as file:
        file.write(data)
        file.flush()
        try:
            found = list(read_rows(Path(file.name), _INPUTS[choice // 4 % 6], _OPTIONS[choice // 24 % 4]))
        except FileError:
            return False
    assert [row.line for row in found] == sorted(row.line for row in found)
    for row in found:
        msgspec.json.encode(row.error)  # It goes out as a line.
        with suppress(InvalidPayload, LimitExceeded):
            Schema.of(Any).encode(row.value)
    return not any(row.error for row in found)


def _files(pattern):
    return [path.read_bytes() for path in sorted(SEEDS.glob(pattern))]


TARGETS = {
    "streaming-json": Target(
        streaming_json,
        [
            rb'{"k": 2, "a": "{\"a\": \"7\", \"k\": 0}"}',
            rb'[1.5e3, null, "2", -0, "\ud83d\ude00\n"]',
            b"See [1]:\n```json\n{a: [True, 'false',], /* c */ \"b\": [] // d\n}\n```",
            b"12\n",
        ],
        500,
    ),
    "json-lines": Target(json_lines, _files("inputs.jsonl")[0].splitlines(), 1000),
    "program-output": Target(program_output, _files("output-*"), 500),
    "export-file": Target(export_file, _files("export.jsonl"), 150),
    "durations": Target(
        durations, [b"90", b"1.5s", b"250ms", b"7d", b"100/min", b"1.5M/m", b"5 / 0.5s", b"1000/Hours"], 1000
    ),
    "rows": Target(rows, _files("rows*"), 400),
}
