"""Commands that move logs out of Redis, and hand on what the archive's tables are to be told."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from .. import keys
from .base import Command, OnAgent, StreamEntry, entries_in, pairs, yes_or_no


class Bind(Command[None], kw_only=True):
    """`id` is the namespace's in the archive, and `label` is for messages."""

    script = "archive/bind"

    id: str
    label: str
    owner: str | None = None


class Due(NamedTuple):
    names: list[str]
    filings: int


class TakeDue(Command[Due], kw_only=True):
    """No other worker is given these logs for a `turn` of that many ms."""

    script = "archive/take_due"

    count: int
    turn: int

    def result(self, names: list[str], filings: int) -> Due:
        return Due(names, filings)


class Movable(Struct, kw_only=True):
    """The `entries` that follow the position `after`, which is the end of the segment `previous`.

    `marked` has the positions of those that scripts read, each by the field of `past:` that is to keep a copy.
    """

    name: str
    chain: str
    generation: str
    tenant: str | None = None
    previous: str | None = None
    after: str = "0-0"
    read_at: int
    last_size: int
    entries: list[StreamEntry] = []
    marked: dict[str, str] = {}


class ReadMovable(OnAgent[Movable | None]):
    script = "archive/read_movable"

    def keys(self) -> Sequence[str]:
        return keys.snapshot(self.agent), *keys.agent(self.agent)

    def result(self, *reply: Any) -> Movable | None:
        if not reply:
            return None
        entries, marked, rest = reply
        movable = msgspec.convert(msgspec.json.decode(rest) | {"name": self.agent}, Movable, strict=False)
        movable.entries, movable.marked = entries_in(entries), pairs(marked)
        return movable


class Move(OnAgent[bool], kw_only=True):
    """Gives False, and takes nothing, unless the log is as `ReadMovable` found it and may still move.

    `marked` has copies of entries, as JSON. Each of `replies` is a request's id, its reply's position, and a copy.
    """

    script = "archive/move"
    result = yes_or_no

    segment: str
    chain: str
    generation: str
    previous: str | None = None
    through: str
    read_at: int
    last_size: int
    marked: dict[str, str] = {}
    replies: list[tuple[str, str, str]] = []

    def keys(self) -> Sequence[str]:
        return keys.snapshot(self.agent), *keys.agent(self.agent), *(keys.reply(id) for id, _, _ in self.replies)


class Enrol(OnAgent[None]):
    script = "archive/enrol"


class Restore(OnAgent[None], kw_only=True):
    script = "archive/restore"

    head: str
    marked: dict[str, str]


class SegmentMoved(Struct, tag="segment"):
    id: str


class RunFiled(Struct, tag="run", kw_only=True):
    """A generation's whole log has moved, or Redis has let go of its head. Unless it is `kept`, that is its end."""

    name: str
    chain: str
    head: str
    in_redis: bool
    replaced: bool
    kept: bool


class UsageFiled(Struct, tag="usage", kw_only=True):
    """What an agent itself has spent, without its descendants."""

    generation: str
    kind: str
    tenant: str | None = None
    labels: str | None = None
    model: str | None = None
    usage: dict[str, float]


class Erased(Struct, tag="erase"):
    """Those logs of that name are to go, with their runs. `generations` are the ones that Redis had."""

    name: str
    chains: list[str] = []
    generations: list[str] = []


Filing = SegmentMoved | RunFiled | UsageFiled | Erased
"""A change to the archive's tables that Redis has decided on. Each is harmless when it is applied again in order."""

_decode_filing = msgspec.json.Decoder(Filing).decode


class Filings(NamedTuple):
    """By position, oldest first. `now` is the shard's time in milliseconds."""

    waiting: dict[str, Filing]
    now: int


class ReadFilings(Command[Filings], kw_only=True):
    """It first removes those that are `done`."""

    script = "archive/filings"

    count: int
    done: list[str] = []

    def result(self, entries: list[Any], now: str) -> Filings:
        return Filings({at: _decode_filing(fields["filing"]) for at, fields in entries_in(entries)}, int(now))


class Backlog(NamedTuple):
    """`lateness` is that of the oldest of either, in milliseconds."""

    logs: int
    filings: int
    lateness: int


class ReadBacklog(Command[Backlog]):
    script = "archive/read_backlog"

    def result(self, *counts: int) -> Backlog:
        return Backlog(*counts)
