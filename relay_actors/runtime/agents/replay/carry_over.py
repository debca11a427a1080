"""What a retry or a fork takes over from earlier runs, so that nothing is paid for twice."""

from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from math import inf

import msgspec

from ....model.events.entries import Fields
from ....store.commands.messaging import SENT
from .digests import changed_parts
from .history import patches_in
from .operation import COMPANION, TIMED_OUT, Operation
from .places import Place
from .records import Record, Unmatched, records_in

_WORK = ("step", "call", "receive", "ask")
_KEPT = (*_WORK, "invoke", "spawn", "outcome", "now", "uuid", "send", "reply", "spend", "stop", "search", "react")


# These are appended again, to the new run's log.
_REPEATED = ("progress", "emit", "result")
_IN_TURN = (*_REPEATED, "first")


class CarriedOver:
    """The records of earlier runs. A retry keeps what succeeded; a fork, which is `exact`, all that had ended.

    Once something that had failed has run again, the code may take another path, and counts no longer line up.
    `taken` are the keys that the present run's own log has. `turns` number the outcomes that come in their old order.
    """

    def __init__(self, entries: Sequence[Fields], exact: bool, taken: Collection[str]) -> None:
        self._all = records_in(entries)
        records = list(self._all.values())
        for record in records:
            if record.kind == "send" and record.outcome is None:
                # It was committed to the outbox, so it is delivered though its sender has gone.
                record.outcome = {"type": "outcome", "value": SENT}
            if record.details and record.outcome:
                # The new run's log gets only the outcome, and a fork of that run sees nothing else.
                record.outcome = record.outcome | {"details": record.details}
            record.matched |= record.key in taken
        self._kept = _ended(records) if exact else _succeeded(records)
        self.unmatched = Unmatched(records)
        self.patches = patches_in(entries)
        # A record that the last run did not come to is from another path.
        self.has_healed = len({each.began[0] for each in self._kept.values() if each.kind != "outcome"}) > 1
        ended = (each for each in records if each.key in self._kept or (each.outcome and each.kind in _IN_TURN))
        self.turns = {each.key: turn for turn, each in enumerate(sorted(ended, key=_ending))}
        self._first_undone = inf  # The position of the earliest outcome that the code came to, and that is not kept.
        self._reached: dict[tuple[int, str], int] = {}
        self._furthest = -1
        self._last_kept = max((each.position for each in self._kept.values() if each.kind != "outcome"), default=-1)
        self._at_site: dict[tuple[str, str, str], deque[Record]] = {}
        self._skipped: Counter[tuple[str, str, str]] = Counter()
        for record in sorted(self.unmatched, key=_beginning):
            if (place := record.place).site:
                self._at_site.setdefault((place.stem, place.branch, place.site), deque()).append(record)
        self.begun_in: dict[str, list[str]] = {}  # only in format 1: the generations that began each operation
        for fields in entries:
            if "begun_in" in fields:
                self.begun_in.setdefault(fields["op"], []).append(fields["begun_in"])

    def __contains__(self, key: str) -> bool:
        return key in self._all

    def __iter__(self) -> Iterator[Record]:
        return iter(self._all.values())

    def keeps_any(self, stem: str) -> bool:
        """Whether an outcome stands for such an operation, and the code has yet to come to it."""
        return any(record.key in self._kept for record in self.unmatched.of_stem(stem))

    @property
    def has_more_to_come(self) -> bool:
        return self._furthest < self._last_kept

    def tries(self, key: str) -> int:
        """How often an operation began, unless its outcome stands."""
        return self._all[key].tries if key in self._all and key not in self._kept else 0

    def at(self, place: Place) -> Record | None:
        if not (self.has_healed and place.site):
            return self.unmatched.at(place)
        site = place.stem, place.branch, place.site
        records = self._at_site.get(site)
        while records and (records[0].matched or self._is_behind(records[0])):
            self._skipped[site] += not records.popleft().matched
        return records[0] if records and records[0].place.visit - self._skipped[site] <= place.visit else None

    def offer(self, operation: Operation) -> Record | None:
        """A record that it could adopt: a deploy, or another order of events, may have moved it to this branch."""
        place = operation.place
        if not (self.has_healed and place.site):
            record = self.unmatched.adoptable_by(operation)
            # On another path, a step with an id that has only the name of a record is new work.
            is_other = (
                record and self.has_healed and record.place.stem != place.stem and record.digests != operation.digests
            )
            return None if is_other else record
        at_site = (each for each in self.unmatched.named_as(operation) if each.place.site == place.site)
        return next((each for each in at_site if each.place.branch != place.branch), None)

    def claimants(self, operation: Operation, pending: Iterable[Operation]) -> list[Operation]:
        """Those that had ended before the record on offer, or that hold up the branch which made it."""
        if not (record := self.offer(operation)):
            return []
        branch = None if record.place.branch in operation.ancestry else record.place.branch
        return [
            each
            for each in pending
            if each is not operation and (branch in each.ancestry or self._ended_before(each.key, record))
        ]

    def _ended_before(self, key: str, later: Record) -> bool:
        record = self._all.get(key)
        return bool(record and record.outcome and _ending(record) < _beginning(later))

    def take(self, operation: Operation) -> Record | None:
        """The record of its key, if the outcome stands. It marks a step whose arguments have changed as `redone`."""
        if not (record := self._all.get(operation.key)):
            return None
        self.unmatched.take(record.key)
        if record.kind not in ("outcome", "timer"):  # A branch goes on while those are open.
            (run, began), branch = record.began, record.place.branch
            self._reached[run, branch] = max(began, self._reached.get((run, branch), -1))
        self._furthest = max(self._furthest, record.position if record.kind != "outcome" else -1)
        has_changed = not record.settled and changed_parts(record.digests, operation.digests)
        if operation.has_id and record.outcome and (has_changed or "redone" in record.outcome):
            operation.redone = True
        dropped = self._kept.pop(record.key, None) if has_changed else None
        if dropped and operation.has_id:
            # They were given with its old outcome in view.
            later = [key for key, each in self._kept.items() if each.kind == "ask" and each.position > record.position]
            for key in later:
                del self._kept[key]
        if record.outcome and record.key not in self._kept and record.kind not in _REPEATED:
            self._first_undone = min(self._first_undone, record.position)
        return self._kept.get(record.key)

    def note_delivered(self, operation: Operation) -> None:
        if kept := self._kept.get(operation.key):
            self.has_healed |= kept.position > self._first_undone
        elif operation.kind not in _REPEATED:
            self.has_healed |= operation.key in self._all or self._first_undone < inf

    def _is_behind(self, record: Record) -> bool:
        return record.began[1] < self._reached.get((record.began[0], record.place.branch), -1)


def _beginning(record: Record) -> tuple[int, int]:
    """A later run begins again at the top, so what only an earlier one came to is further on."""
    return -record.began[0], record.began[1]


def _ending(record: Record) -> tuple[int, int]:
    return -record.began[0], record.position


def _ended(records: Sequence[Record]) -> dict[str, Record]:
    """An invocation or a spawn that was accepted has ended only once its call or its child has."""
    ended = {each.key: each for each in records if each.outcome and each.kind not in _REPEATED}
    return {
        key: each
        for key, each in ended.items()
        if each.kind not in ("invoke", "spawn") or key + COMPANION in ended or "code" in (each.outcome or ())
    }


def _succeeded(records: Sequence[Record]) -> dict[str, Record]:
    kept = {each.key: each for each in records if each.kind in _KEPT and each.outcome and "code" not in each.outcome}

    # A time that ran out may be the very thing that the agent failed on, unless it got further afterwards.
    last_work = max((each.position for each in kept.values() if each.kind in _WORK), default=-1)
    last_message = max((each.position for each in kept.values() if each.kind == "receive"), default=-1)
    got_further = {"sleep": last_work, "timer": last_work, "receive": last_message}
    for record in records:
        timed_out = record.outcome and record.outcome.get("code") == TIMED_OUT
        if timed_out and record.position < got_further.get(record.kind, -1):
            kept[record.key] = record

    given_up = _given_up(records, kept)
    return {
        key: each for key, each in kept.items() if key.removesuffix(COMPANION) in given_up or _has_ended_well(key, kept)
    }


def _has_ended_well(key: str, kept: dict[str, Record]) -> bool:
    """An invocation counts only together with its output, and a spawn only once its child has completed."""
    if not key.startswith(("invoke.", "spawn.")):
        return True
    start = key.removesuffix(COMPANION)
    if key.startswith("spawn."):
        return _cause(start, kept) == "completed"
    return start in kept and start + COMPANION in kept


def _given_up(records: Sequence[Record], kept: dict[str, Record]) -> set[str]:
    """The spawns of children that the agent replaced, or released and went on without."""
    spawns: dict[str | None, list[str]] = {}
    released: list[str] = []
    given_up: set[str] = set()
    for record in records:
        if record.kind in ("release", "cancel_agent"):
            released += (key for key in spawns.get(record.name, ()) if _cause(key, kept) == "released")
        elif record.kind in (*_WORK, "spawn") and record.key in kept and record.outcome:
            given_up.update(released)
            released.clear()
            if record.kind == "spawn":
                *_, created = msgspec.json.decode(record.outcome["value"])
                if created:
                    given_up.update(key for key in spawns.pop(record.child, ()) if _cause(key, kept))
                spawns.setdefault(record.child, []).append(record.key)
    return given_up


def _cause(spawn: str, kept: dict[str, Record]) -> str | None:
    """Why the child of that spawn exited, if the agent was told."""
    ending = kept[spawn + COMPANION].outcome if spawn in kept and spawn + COMPANION in kept else None
    return str(msgspec.json.decode(ending["value"])["exit"]["cause"]) if ending else None
