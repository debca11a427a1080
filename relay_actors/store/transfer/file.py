"""An export file: a header, Redis's keys in pieces, the archive's rows, and a last line that counts them."""

import json
from collections.abc import Iterable, Iterator
from typing import IO, Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from .. import keys
from ..store import MAX_SHARDS

VERSION = 1

T = TypeVar("T")

Type = Literal["string", "hash", "list", "set", "zset", "stream"]


class BadFile(ValueError):
    """The file is not an export that this release can read."""


class Header(Struct, kw_only=True, omit_defaults=True):
    relay_actors_export: int
    format: Annotated[int, Meta(ge=1)]
    namespace: str
    shards: Annotated[int, Meta(ge=1, le=MAX_SHARDS)]
    exported_at: int
    archive: str | None = None  # the namespace's id there
    archive_at: str = ""
    # These tell an import whether another namespace still needs the archive: see archived.py.
    archive_owner: str | None = None
    archive_turns: int | None = None
    server: str = ""


class Group(Struct):
    """A consumer group. Each of `pending` is an entry's id, its consumer and how often it was delivered."""

    name: str
    position: str
    pending: list[tuple[str, str, int]] = []


class Piece(Struct, omit_defaults=True, kw_only=True):
    """Some of one key's items: text, or a hash's [field, value], a zset's [member, score], a stream's [id, fields].

    A stream has its `groups` in its first piece and its `last_id` in its last.
    """

    shard: int
    key: str
    type: Type
    continued: bool = False
    expires_at: int | None = None
    groups: list[Group] = []
    last_id: str | None = None
    items: list[Any] = []


class Rows(Struct):
    table: str
    rows: list[dict[str, Any]]


class End(Struct):
    pieces: int


def write_line(file: IO[bytes], line: Header | Piece | Rows | End) -> None:
    # The standard library's JSON, unlike msgspec's, carries the surrogates that stand for bytes that are not UTF-8.
    file.write(json.dumps(msgspec.to_builtins(line), separators=(",", ":")).encode() + b"\n")


def read_file(lines: Iterable[bytes]) -> tuple[Header, Iterator[Piece | Rows]]:
    """The pieces raise `BadFile` when they come to a fault, so a file is whole only once they are exhausted."""
    numbered = enumerate(lines, 1)
    try:
        first = json.loads(next(numbered, (1, b""))[1])
        version = int(first["relay_actors_export"])
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
        raise BadFile("this is not a file from `relay-actors export`: its first line is not the header") from None
    if version > VERSION:
        raise BadFile(
            f"the file is of version {version}, and this release reads up to {VERSION}. Upgrade relay-actors."
        )
    header = _convert(first, Header, 1)
    if header.format > keys.FORMAT:
        raise BadFile(
            f"the file holds stored format {header.format}, and this release reads up to {keys.FORMAT}. "
            "Upgrade relay-actors."
        )
    return header, _pieces(header, numbered)


def _pieces(header: Header, numbered: Iterator[tuple[int, bytes]]) -> Iterator[Piece | Rows]:
    for count, (number, line) in enumerate(numbered):
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError):
            fault = "damaged" if line.endswith(b"\n") else "cut off"
            raise BadFile(f"the file is {fault} at line {number}. Copy or export it again.") from None
        if header.archive and isinstance(fields, dict) and "table" in fields:
            yield _convert(fields, Rows, number)
            continue
        if isinstance(fields, dict) and "key" not in fields:
            if (written := _convert(fields, End, number).pieces) != count:
                raise BadFile(f"the file has {count} lines of keys where {written} were written. Export it again.")
            if any(rest.strip() for _, rest in numbered):
                raise BadFile(f"the file goes on after its end, at line {number}. Import one export at a time.")
            return
        piece = _convert(fields, Piece, number)
        _convert(piece.items, _ITEMS[piece.type], number)
        if piece.type == "stream" and any(len(flat) % 2 or not flat for _, flat in piece.items):
            raise BadFile(f"the file is damaged at line {number}: an entry's fields are not pairs")
        if not 0 <= piece.shard < header.shards:
            raise BadFile(f"the file is damaged at line {number}: it has no shard {piece.shard}")
        yield piece
    raise BadFile("the file is cut off: its last line is missing. Copy or export it again.")


_ITEMS: dict[Type, Any] = {
    "string": tuple[str],
    "hash": list[tuple[str, str]],
    "list": list[str],
    "set": list[str],
    "zset": list[tuple[str, str]],
    "stream": list[tuple[Annotated[str, Meta(pattern=r"^\d+-\d+$")], list[str]]],
}


def _convert(fields: Any, shape: type[T], number: int) -> T:
    try:
        return msgspec.convert(fields, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadFile(f"the file is damaged at line {number}: {error}") from None
