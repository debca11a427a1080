"""What a log's entries say of each operation, and the records that the code has yet to make again."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec import Struct, json

from ....model.events.entries import Fields
from .digests import question_digests
from .operation import COMPANION, Operation, describe
from .places import Place

BEGINNINGS = ("operation.started", "question.asked")


class Record(Struct, eq=False):
    """`position` is that of its outcome, if it has one. `added` marks one that began ahead of older records.

    `tries` counts how often it began, which is more than once only across the runs of a retry. `began` is the latest
    run that made it, and where. It is `settled` if a resume has given it to an operation that differs from it.
    `details` are a question's, as JSON.
    """

    key: str
    kind: str
    name: str
    arguments: str
    position: int
    place: Place
    added: bool = False
    child: str | None = None
    outcome: Fields | None = None
    matched: bool = False
    digests: str = ""
    tries: int = 0
    began: tuple[int, int] = (-1, 0)
    has_id: bool = False
    settled: bool = False
    details: str = ""

    def __str__(self) -> str:
        return describe(self.kind, self.name, self.arguments)


def records_in(entries: Sequence[Fields]) -> dict[str, Record]:
    """By key. Where the entries span runs, the latest try counts."""
    records: dict[str, Record] = {}
    run = 0
    blocked: Fields = {}
    for position, fields in enumerate(entries):
        key = fields.get("op")
        if key is None:
            run += fields["type"] == "agent.spawned" or "failure" in fields
            blocked = fields if fields["type"] == "agent.blocked" else blocked
            if "keep" in fields and (disputed := records.get(blocked.get("record", ""))):
                _settle(disputed, blocked, fields["keep"] == "true")
            continue
        if "in_step" in fields or fields["type"] == "question.answered" or fields.get("operation") == "patched":
            continue
        if key not in records:
            kind = "outcome" if key.endswith(COMPANION) else key.partition(".")[0]
            name, added = fields.get("name", ""), "added" in fields
            records[key] = Record(
                key, kind, name, _shown(kind, fields), position, Place(key), added, fields.get("child")
            )
        record = records[key]
        if record.began[0] != run:
            record.began, record.has_id = (run, position), "with_id" in fields
            record.place = Place(key) if record.kind == "outcome" else Place.read(key, fields.get("place"))
        if fields["type"] in BEGINNINGS:
            record.tries, record.outcome = record.tries + 1, None
            records.pop(key + COMPANION, None)
        else:
            record.position, record.outcome = position, fields
        record.digests = question_digests(fields) if "schema" in fields else fields.get("digests", record.digests)
        if record.kind == "ask":
            record.details = fields.get("details", "" if "schema" in fields else record.details)
    return records


def _settle(record: Record, blocked: Fields, keep: bool) -> None:
    """One that is not kept only goes on holding its key."""
    record.settled, record.matched = keep, not keep
    if keep:
        record.place, record.name = Place.read(record.key, blocked["made"]), blocked["made_name"]


def _shown(kind: str, fields: Fields) -> str:
    if kind in ("result", "reply"):
        return fields["data"][:200]
    if "question" in fields and not fields.get("arguments"):
        return json.encode(fields["question"]).decode()  # as the code's operation shows it, so that the two compare
    return fields.get("arguments", "")


class Unmatched:
    """The records that no operation has taken. Each index has them in the order of the log."""

    def __init__(self, records: Iterable[Record]) -> None:
        self.by_key: dict[str, Record] = {}
        self._by_place: dict[tuple[str, str, int], Record] = {}
        self._by_stem: dict[str, dict[str, Record]] = {}
        self._by_name: dict[tuple[str, str], dict[str, Record]] = {}
        for record in sorted(records, key=lambda each: each.began):
            if not record.matched:
                self.add(record)

    def __iter__(self) -> Iterator[Record]:
        return iter(self.by_key.values())

    def add(self, record: Record) -> None:
        place = record.place
        self.by_key[record.key] = self._by_place[place.stem, place.branch, place.ordinal] = record
        self._by_stem.setdefault(place.stem, {})[record.key] = record
        self._by_name.setdefault((record.kind, record.name), {})[record.key] = record

    def take(self, key: str) -> Record | None:
        if record := self.by_key.pop(key, None):
            record.matched = True
            del self._by_stem[record.place.stem][key], self._by_name[record.kind, record.name][key]
        return record

    def at(self, place: Place) -> Record | None:
        record = self._by_place.get((place.stem, place.branch, place.ordinal))
        return None if record is None or record.matched else record

    def of_stem(self, stem: str) -> Collection[Record]:
        return self._by_stem.get(stem, {}).values()

    def named_as(self, operation: Operation) -> Iterable[Record]:
        return self._by_name.get((operation.kind, operation.name), {}).values()

    def adoptable_by(self, operation: Operation) -> Record | None:
        """Its record, if a deploy has moved it to another branch, or has given the step an id."""
        if equal := next(iter(self.of_stem(operation.place.stem)), None):
            return equal
        if not operation.has_id:
            return None
        plain = [record for record in self.named_as(operation) if not record.has_id]
        same = (record for record in plain if record.digests and record.digests == operation.digests)
        return plain[0] if len(plain) == 1 else next(same, None)
