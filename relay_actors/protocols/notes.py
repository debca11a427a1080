"""Events on their way to an agent's log. Model agents and command-line agents thin out a stream in the same way."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

PAUSE = 0.1
"""Seconds between two writes of a stream: smooth to a reader, and far fewer entries than tokens."""


class Note(NamedTuple):
    """An event that has yet to be emitted. `data` has an `id`."""

    type: str
    data: dict[str, Any]

    @property
    def is_delta(self) -> bool:
        return self.type.endswith(".delta")


def coalesced(notes: Iterable[Note]) -> Iterator[Note]:
    """The same notes in the same order, with each run of deltas of one text joined into one."""
    for _, group in groupby(notes, lambda note: (note.type, note.data["id"])):
        run = list(group)
        if run[0].is_delta:
            yield Note(run[0].type, run[0].data | {"delta": "".join(note.data["delta"] for note in run)})
        else:
            yield from run
