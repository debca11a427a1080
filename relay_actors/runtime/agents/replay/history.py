"""Where a step, or any other operation that an agent's code makes, is matched with its record in the log.

They match if they have the same `Place`. After a deploy, an operation that has none may adopt a record which the
replay has passed. Code that is unchanged never passes one, so it never adopts.

One rule orders outcomes, live and on replay: the next is the earliest in the log among those whose operations the
code has made. With the code that wrote the log, that is log order. After a deploy some outcomes must wait for the
code to reach them, and since the rule is the same on every later replay, so is the order.
"""

import heapq
from collections import deque
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from ....model.events.entries import Fields
from .operation import COMPANION, Operation, phase_of
from .places import Place
from .records import BEGINNINGS, Record, Unmatched, records_in

# Dropping one of these would silently hand its value, or its successor's, to the wrong place in the code.
_NEVER_DROPPED = ("receive", "ask", "first", "now", "uuid")
COUNTED = ("progress", "emit", "spend", "timer", "timeout", "outcome")
"""These are matched by their count alone: they cannot differ from a record, and may match one from further on."""


class Due(NamedTuple):
    position: int
    operation: Operation
    outcome: Fields


class History:
    """What the function did about the outcomes before the position `settled` is in Redis already.

    `entries` are kept for as long as a new step may turn out to be a renamed one.
    """

    def __init__(self, entries: Sequence[Fields]) -> None:
        records = records_in(entries)
        self.keys, self.records = set(records), Unmatched(records.values())
        self.entries: list[Fields] | None = list(entries)
        self.patches = patches_in(entries)
        self.length = len(records)
        self.undelivered = sum(record.outcome is not None for record in self.records)
        # These are written only after every earlier outcome has been given to the function.
        self.settled = max(
            (at for at, fields in enumerate(entries) if fields["type"] in (*BEGINNINGS, "agent.idle")), default=-1
        )
        self._positions = count(len(entries))
        in_order = sorted(self.records, key=lambda record: record.position)
        self._strict = deque(record for record in in_order if record.kind in _NEVER_DROPPED)
        self._steps: dict[str, deque[Record]] = {}
        for record in in_order:
            if record.kind == "step":
                self._steps.setdefault(record.place.branch, deque()).append(record)
        self._unmatched_steps = sum(map(len, self._steps.values()))
        self._reached: dict[str, int] = {}
        self._due: list[Due] = []

    def match(self, operation: Operation) -> Record | None:
        """The record of the operation's key. If that has an outcome, the outcome is now due."""
        record = self.records.take(operation.key)
        if record:
            self._unmatched_steps -= record.kind == "step"
            if record.kind not in COUNTED:
                branch = operation.place.branch
                self._reached[branch] = max(record.began[1], self._reached.get(branch, -1))
            if record.outcome:
                heapq.heappush(self._due, Due(record.position, operation, record.outcome))
        return record

    def add(self, operation: Operation, outcome: Fields) -> None:
        """An outcome has been appended to the log."""
        self.length += 1
        self.undelivered += 1
        heapq.heappush(self._due, Due(next(self._positions), operation, outcome))
        if not self._unmatched_steps:
            self.entries = None
        elif self.entries:
            self.entries.append(outcome)

    @property
    def has_due(self) -> bool:
        return bool(self._due)

    def next_due(self) -> Due | None:
        if not self._due:
            return None
        self.undelivered -= 1
        return heapq.heappop(self._due)

    def is_passed(self, record: Record) -> bool:
        """Whether the code that wrote the log would have made it by now, or the replay can go no further without it."""
        return not self._due or record.began[1] < self._due[0].position

    def file(self, key: str, outcome: Fields) -> Fields | None:
        """The log entry for an outcome whose operation began earlier, but has not been made again yet."""
        record = self.records.by_key.get(key.removesuffix(COMPANION))
        if record and key != record.key:
            if key not in self.records.by_key:
                self.records.add(Record(key, "outcome", record.name, "", record.position, Place(key)))
            record = self.records.by_key[key]
        if record is None or record.outcome is not None:
            return None
        own = {"operation": record.kind, "name": record.name} | ({"child": record.child} if record.child else {})
        record.outcome = {"type": f"operation.{phase_of(record.kind, outcome)}", **own, **outcome, "op": key}
        record.position = next(self._positions)
        self.undelivered += 1
        return record.outcome

    def rival_of(self, operation: Operation) -> Record | None:
        """An unmatched record that a new operation has the name of: it may be that one, with other arguments."""
        if operation.kind in COUNTED or operation.step:
            return None
        return next(iter(self.records.named_as(operation)), None)

    def step_in_place_of(self, operation: Operation) -> Record | None:
        """The step that the log has next for the branch of this new one."""
        branch = operation.place.branch
        steps = self._steps.get(branch)
        while steps and (steps[0].matched or steps[0].position < self._reached.get(branch, -1)):
            steps.popleft()
        return steps[0] if steps else None

    def unmatched(self) -> list[Record]:
        """The records that the code has not made again, but for those that are matched by their count alone."""
        return [record for record in self.records if record.kind not in COUNTED]

    def first_strict(self) -> Record | None:
        """The earliest record that may not be dropped and has not been matched."""
        while self._strict and self._strict[0].matched:
            self._strict.popleft()
        return self._strict[0] if self._strict else None

    def passed_by(self, due: Due) -> Record | None:
        """A record that may not be dropped, and that the code would have reached before `due` if it still made it."""
        record = self.first_strict()
        if record is None or record.position > due.position or due.operation.kind in COUNTED:
            return None
        return None if any(each.operation.added for each in (due, *self._due)) else record


class Patch(NamedTuple):
    answer: bool
    position: int


def patches_in(entries: Sequence[Fields]) -> dict[str, Patch]:
    """The answers that `ctx.patched` has given, by id."""
    found = ((at, fields) for at, fields in enumerate(entries) if fields.get("operation") == "patched")
    return {fields["name"]: Patch(fields["value"] == "true", at) for at, fields in found}
