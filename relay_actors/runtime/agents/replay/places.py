"""`Place`: what tells one operation from every other, on a replay, in a retry and in a fork.

It is what the operation is, which branch makes it, and how many like it that branch has made. So it does not depend on
the order in which branches run, which differs between versions of Python.
"""

import linecache
import sys
from collections import Counter
from functools import lru_cache
from hashlib import blake2b
from types import CodeType, FrameType

from msgspec import Struct

# These have no name and no arguments, so where a retry takes another path, only their lines tell them apart.
NAMELESS = frozenset({"receive", "now", "uuid", "timer"})

_ENGINE = (__name__.partition(".replay")[0], "asyncio")


class Place(Struct, frozen=True):
    """`stem` is `KIND.DIGEST`. A nameless operation also has the `site` in the code, and which `visit` there it is."""

    stem: str
    branch: str = ""
    ordinal: int = 1
    site: str = ""
    visit: int = 0

    @property
    def id(self) -> str:
        return f"{self.stem}:{self.branch}:{self.ordinal}"

    def stored(self, key: str) -> str:
        """Empty if the key says as much, as it does for all of format 1."""
        if not (self.branch or self.site) and key == f"{self.stem}.{self.ordinal}":
            return ""
        return f"{'' if key.startswith(self.stem) else self.stem}:{self.branch}:{self.ordinal}:{self.site}:{self.visit}"

    @classmethod
    def read(cls, key: str, stored: str | None) -> "Place":
        stem, _, count = key.rpartition(".")
        if not stored:
            return cls(stem, ordinal=int(count) if count.isdecimal() else 0)
        own_stem, branch, ordinal, site, visit = [*stored.split(":"), "", "0"][:5]
        return cls(own_stem or stem, branch, int(ordinal), site, int(visit))


def stem_of(kind: str, name: str, arguments: bytes, id: str | None, continuation: str) -> str:
    """What an operation is: by its `id` if it has one, and otherwise by its name and its arguments' canonical form."""
    which = f"{continuation}\0{name}\0".encode() + arguments if id is None else f"{continuation}\0\0{id}".encode()
    return f"{kind}.{blake2b(which, digest_size=8).hexdigest()}"


class Places:
    """Counts one run's operations."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, ...]] = Counter()

    def next(self, kind: str, stem: str, branch: str, with_site: bool) -> Place:
        counts = self._counts
        ordinal = counts[stem, branch] = counts.get((stem, branch), 0) + 1
        if not (with_site and kind in NAMELESS):
            return Place(stem, branch, ordinal)
        site = _site(sys._getframe(1))
        counts[stem, branch, site] += 1
        return Place(stem, branch, ordinal, site, counts[stem, branch, site])


def _site(frame: FrameType | None) -> str:
    """A digest of the lines of users' code that lead here, in this task."""
    digest = blake2b(digest_size=4)
    while frame and frame.f_code.co_name not in ("run_ready", "_call_function"):
        is_comprehension = frame.f_code.co_name.startswith("<")  # It has no frame of its own from Python 3.12.
        if not is_comprehension and not frame.f_globals.get("__name__", "").startswith(_ENGINE):
            digest.update(_line(frame.f_code, frame.f_lineno))
        frame = frame.f_back
    return digest.hexdigest()


@lru_cache(maxsize=4096)
def _line(code: CodeType, number: int) -> bytes:
    """By its text and its count among equal ones, so that it outlasts edits to other lines."""
    lines = [linecache.getline(code.co_filename, each).strip() for each in range(code.co_firstlineno, number + 1)]
    return f"{code.co_name} {lines[-1:]} {lines.count(lines[-1]) if lines else 0}\n".encode()
