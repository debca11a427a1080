"""Parting a log's entries into those of the present run, and those of the runs that it retries."""

from collections.abc import Sequence
from typing import NamedTuple

from ....model.events.entries import Fields
from .carry_over import CarriedOver
from .history import History


class Runs(NamedTuple):
    """`start` is the entry with the input. `resumes` counts the failures after which it was resumed in place."""

    start: Fields
    history: History
    earlier: CarriedOver | None
    resumes: int

    @classmethod
    def of(cls, entries: Sequence[Fields], earlier: Sequence[Fields] = ()) -> "Runs":
        """`entries` are a generation's, from where its replay begins, and `earlier` those that it has taken over."""
        failures = [at + 1 for at, fields in enumerate(entries) if "failure" in fields]
        split = max(failures, default=0)
        history, before = History(entries[split:]), [*earlier, *entries[:split]]
        exact = "kept_before" in entries[0] and not failures
        return cls(entries[0], history, CarriedOver(before, exact, history.keys) if before else None, len(failures))
