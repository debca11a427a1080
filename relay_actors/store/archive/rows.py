"""What passes to and from the tables, in terms that need no SQLAlchemy."""

import zlib
from typing import NamedTuple

import msgspec

from ...model.errors import Unavailable
from ..commands.base import StreamEntry
from ..heads import Head

_decode_entries = msgspec.json.Decoder(list[StreamEntry]).decode


class Unreachable(Unavailable):
    """The database did not answer, or failed."""


class WrongArchive(Unavailable):
    """The database answers, and is not this namespace's archive, or not one that this release can use."""


class TakenOver(WrongArchive):
    """The namespace's rows are there, but belong to another copy of it."""


class Missing(Unavailable):
    """Redis refers to a row that the archive does not have."""


class Link(NamedTuple):
    """A segment has the entries that follow the position `after`, up to `last`."""

    id: str
    after: str
    last: str


class Segment(NamedTuple):
    """`written_at` is Redis's time in ms. `entries` are packed, and refer to the `payloads` with those digests."""

    link: Link
    name: str
    chain: str
    previous: str | None
    written_at: int
    entries: bytes
    payloads: set[str]


class Run(NamedTuple):
    """One generation that has exited. `stored` is its head, as Redis had it.

    It `ends_log` if it was the last under its name when Redis let go of that name.
    """

    name: str
    stored: str
    ends_log: bool = False

    @property
    def head(self) -> Head:
        return msgspec.json.decode(self.stored, type=Head)


def pack(data: bytes) -> bytes:
    return zlib.compress(data, 1)  # Higher levels take several times as long, and save a tenth.


def unpack_entries(packed: bytes) -> list[StreamEntry]:
    return _decode_entries(zlib.decompress(packed))


def unpack_text(packed: bytes) -> str:
    return zlib.decompress(packed).decode()
