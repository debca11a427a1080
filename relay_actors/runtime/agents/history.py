"""The operations that an agent's log has recorded, matched against those that its code now makes.

With the code that wrote the log, each outcome's operation has been made by the time it is due. After a deploy some
may not be: outcomes are then given in log order among those that have been, and the rest are kept for when they are.
"""

import heapq
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from ...model.entries import Fields
from .operation import COMPANION, TIMED_OUT, Operation, describe

_BEGINNINGS = ("operation.started", "question.asked")
# Dropping one of these would silently hand its value, or its successor's, to the wrong place in the code.
_NEVER_DROPPED = ("receive", "ask", "first", "now", "uuid")
# These are matched by their count alone, so they cannot differ from a record.
_NEVER_DIFFERENT = ("progress", "emit", "spend", "timer", "timeout", "outcome")
_KEPT_BY_RETRY = (
    "step",
    "call",
    "invoke",
    "outcome",
    "receive",
    "ask",
    "now",
    "uuid",
    "send",
    "reply",
    "spend",
    "sleep",
)


@dataclass(slots=True)
class Record:
    key: str
    kind: str
    name: str
    arguments: str
    position: int
    added: bool
    outcome: Fields | None = None
    matched: bool = False

    def __str__(self) -> str:
        return describe(self.kind, self.name, self.arguments)


class History:
    def __init__(self, entries: Iterable[Fields]) -> None:
        self._records = _records_in(entries)
        self.length = len(self._records)
        self.undelivered = sum(record.outcome is not None for record in self._records.values())
        self._unmatched: dict[tuple[str, str], dict[str, Record]] = {}
        for record in self._records.values():
            self._unmatched.setdefault((record.kind, record.name), {})[record.key] = record
        strict = (record for record in self._records.values() if record.kind in _NEVER_DROPPED)
        self._strict = deque(sorted(strict, key=lambda record: record.position))
        self._due: list[tuple[int, Operation, Fields]] = []

    def match(self, operation: Operation) -> Record | None:
        record = self._records.pop(operation.key, None)
        if record:
            record.matched = True
            del self._unmatched[record.kind, record.name][record.key]
        return record

    def make_due(self, record: Record, operation: Operation, outcome: Fields) -> None:
        heapq.heappush(self._due, (record.position, operation, outcome))

    def next_due(self) -> tuple[int, Operation, Fields] | None:
        if not self._due:
            return None
        self.undelivered -= 1
        return heapq.heappop(self._due)

    def file(self, key: str, outcome: Fields) -> Fields | None:
        """The log entry for an outcome whose operation began earlier, but has not been made again yet."""
        record = self._records.get(key.removesuffix(COMPANION))
        if record and key != record.key:
            record = self._records.setdefault(key, Record(key, "outcome", record.name, "", record.position, False))
            self._unmatched.setdefault((record.kind, record.name), {})[key] = record
        if record is None or record.outcome is not None:
            return None
        phase = "completed" if "value" in outcome else "failed"
        record.outcome = {
            "type": f"operation.{phase}",
            "operation": record.kind,
            "name": record.name,
            **outcome,
            "op": key,
        }
        return record.outcome

    def rival_of(self, operation: Operation) -> Record | None:
        """An unmatched record that a new operation has the name of: it may be that one, with other arguments."""
        if operation.kind in _NEVER_DIFFERENT:
            return None
        return next(iter(self._unmatched.get((operation.kind, operation.name), {}).values()), None)

    def first_strict(self) -> Record | None:
        """The earliest record that may not be dropped and has not been matched."""
        while self._strict and self._strict[0].matched:
            self._strict.popleft()
        return self._strict[0] if self._strict else None


def _records_in(entries: Iterable[Fields]) -> dict[str, Record]:
    records: dict[str, Record] = {}
    for position, fields in enumerate(entries):
        key = fields.get("op")
        if key is None or "in_step" in fields:
            continue
        if key not in records:
            kind = "outcome" if key.endswith(COMPANION) else key.partition(".")[0]
            shown = (
                fields.get("arguments") or fields.get("question") or (fields["data"][:200] if kind == "result" else "")
            )
            records[key] = Record(key, kind, fields.get("name", ""), shown, position, "added" in fields)
        # An outcome that was given out of turn is logged again, and the later place is the one that counts.
        if fields["type"] not in _BEGINNINGS:
            records[key].position, records[key].outcome = position, fields
    return records


def kept_by_retry(entries: Iterable[Fields]) -> dict[str, Fields]:
    """The outcomes that a retry takes over from earlier generations, so that nothing is paid for twice."""
    records = [record for record in _records_in(entries).values() if record.kind in _KEPT_BY_RETRY]
    last_work = max(
        (each.position for each in records if each.kind in ("step", "call") and _succeeded(each)), default=0
    )
    kept = {
        record.key: record.outcome
        for record in records
        # A sleep that nothing came after may be the very timeout that the agent failed on.
        if record.outcome and _succeeded(record) and (record.kind != "sleep" or record.position < last_work)
    }
    # An invocation counts only together with its output. Children are asked afresh how they ended.
    return {
        key: outcome
        for key, outcome in kept.items()
        if not key.startswith("spawn.")
        and (not key.startswith("invoke.") or key.removesuffix(COMPANION) + COMPANION in kept)
    }


def _succeeded(record: Record) -> bool:
    return record.outcome is not None and record.outcome.get("code") in (
        None,
        TIMED_OUT if record.kind == "sleep" else None,
    )
