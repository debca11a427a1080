"""Where a step, or any other operation that an agent's code makes, is matched with its record in the log.

They match if their keys are equal; `Journal.operation` makes the key.

One rule orders outcomes, live and on replay: the next is the earliest in the log among those whose operations the
code has made. With the code that wrote the log, that is log order. After a deploy some outcomes must wait for the
code to reach them, and since the rule is the same on every later replay, so is the order.
"""

import heapq
from collections import deque
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from msgspec import Struct

from ....model.events.entries import Fields
from .digests import question_digests
from .operation import COMPANION, Operation, describe, phase_of

_BEGINNINGS = ("operation.started", "question.asked")
# Dropping one of these would silently hand its value, or its successor's, to the wrong place in the code.
_NEVER_DROPPED = ("receive", "ask", "first", "now", "uuid")
# These are matched by their count alone: they cannot differ from a record, and may match one from further on.
_COUNTED = ("progress", "emit", "spend", "timer", "timeout", "outcome")


class Record(Struct):
    """`position` is that of its outcome, if it has one. `added` marks one that began ahead of older records.

    `tries` counts how often it began, which is more than once only across the generations of a retry.
    """

    key: str
    kind: str
    name: str
    arguments: str
    position: int
    added: bool = False
    child: str | None = None
    outcome: Fields | None = None
    matched: bool = False
    digests: str = ""
    tries: int = 0

    def __str__(self) -> str:
        return describe(self.kind, self.name, self.arguments)


class Due(NamedTuple):
    position: int
    operation: Operation
    outcome: Fields


class History:
    """What the function did about the outcomes before the position `settled` is in Redis already."""

    def __init__(self, entries: Sequence[Fields]) -> None:
        self._records = records_in(entries)
        self.length = len(self._records)
        self.undelivered = sum(record.outcome is not None for record in self._records.values())
        # These are written only after every earlier outcome has been given to the function.
        self.settled = max(
            (at for at, fields in enumerate(entries) if fields["type"] in (*_BEGINNINGS, "agent.idle")), default=-1
        )
        self._positions = count(len(entries))
        self._unmatched: dict[tuple[str, str], dict[str, Record]] = {}
        for record in self._records.values():
            self._unmatched.setdefault((record.kind, record.name), {})[record.key] = record
        strict = (record for record in self._records.values() if record.kind in _NEVER_DROPPED)
        self._strict = deque(sorted(strict, key=lambda record: record.position))
        self._due: list[Due] = []

    def match(self, operation: Operation) -> Record | None:
        """The operation's record. If that has an outcome, the outcome is now due."""
        record = self._records.pop(operation.key, None)
        if record:
            record.matched = True
            del self._unmatched[record.kind, record.name][record.key]
            if record.outcome:
                heapq.heappush(self._due, Due(record.position, operation, record.outcome))
        return record

    def add(self, operation: Operation, outcome: Fields) -> None:
        """An outcome has been appended to the log."""
        self.length += 1
        self.undelivered += 1
        heapq.heappush(self._due, Due(next(self._positions), operation, outcome))

    def next_due(self) -> Due | None:
        if not self._due:
            return None
        self.undelivered -= 1
        return heapq.heappop(self._due)

    def file(self, key: str, outcome: Fields) -> Fields | None:
        """The log entry for an outcome whose operation began earlier, but has not been made again yet."""
        record = self._records.get(key.removesuffix(COMPANION))
        if record and key != record.key:
            record = self._records.setdefault(key, Record(key, "outcome", record.name, "", record.position))
            self._unmatched.setdefault((record.kind, record.name), {})[key] = record
        if record is None or record.outcome is not None:
            return None
        own = {"operation": record.kind, "name": record.name} | ({"child": record.child} if record.child else {})
        record.outcome = {"type": f"operation.{phase_of(record.kind, outcome)}", **own, **outcome, "op": key}
        record.position = next(self._positions)
        self.undelivered += 1
        return record.outcome

    def rival_of(self, operation: Operation) -> Record | None:
        """An unmatched record that a new operation has the name of: it may be that one, with other arguments."""
        if operation.kind in _COUNTED or operation.step:
            return None
        return next(iter(self._unmatched.get((operation.kind, operation.name), {}).values()), None)

    def unmatched(self) -> list[Record]:
        """The records that the code has not made again, but for those that are matched by their count alone."""
        return [record for record in self._records.values() if record.kind not in _COUNTED]

    def first_strict(self) -> Record | None:
        """The earliest record that may not be dropped and has not been matched."""
        while self._strict and self._strict[0].matched:
            self._strict.popleft()
        return self._strict[0] if self._strict else None

    def passed_by(self, due: Due) -> Record | None:
        """A record that may not be dropped, and that the code would have reached before `due` if it still made it."""
        record = self.first_strict()
        if record is None or record.position > due.position or due.operation.kind in _COUNTED:
            return None
        return None if any(each.operation.added for each in (due, *self._due)) else record


def records_in(entries: Sequence[Fields]) -> dict[str, Record]:
    """By key. Where the entries span generations, the latest try counts."""
    records: dict[str, Record] = {}
    for position, fields in enumerate(entries):
        key = fields.get("op")
        if key is None or "in_step" in fields:
            continue
        if key not in records:
            kind = "outcome" if key.endswith(COMPANION) else key.partition(".")[0]
            name, added = fields.get("name", ""), "added" in fields
            records[key] = Record(key, kind, name, _shown(kind, fields), position, added, fields.get("child"))
        record = records[key]
        if fields["type"] in _BEGINNINGS:
            record.tries, record.outcome = record.tries + 1, None
            records.pop(key + COMPANION, None)
        else:
            record.position, record.outcome = position, fields
        record.digests = question_digests(fields) if "schema" in fields else fields.get("digests", record.digests)
    return records


def _shown(kind: str, fields: Fields) -> str:
    if kind in ("result", "reply"):
        return fields["data"][:200]
    return fields.get("arguments") or fields.get("question", "")
