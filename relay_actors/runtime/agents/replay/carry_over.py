"""What a retry takes over from earlier generations, so that nothing is paid for twice."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from ....model.events.entries import Fields
from ....store.commands.messaging import SENT
from .history import Record, records_in
from .operation import COMPANION, TIMED_OUT

_WORK = ("step", "call", "receive", "ask")
_KEPT = (*_WORK, "invoke", "spawn", "outcome", "now", "uuid", "send", "reply", "spend")


class CarriedOver(NamedTuple):
    """By key: the records whose outcomes stand, and how often each other operation began."""

    kept: dict[str, Record]
    tries: dict[str, int]
    begun_in: dict[str, list[str]]  # only in format 1: the generations that began it


def carried_over(entries: Sequence[Fields]) -> CarriedOver:
    records = list(records_in(entries).values())
    for record in records:
        if record.kind == "send" and record.outcome is None:
            # It was committed to the outbox, so it is delivered though its sender has gone.
            record.outcome = {"type": "outcome", "value": SENT}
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
    whole = {
        key: each for key, each in kept.items() if key.removesuffix(COMPANION) in given_up or _has_ended_well(key, kept)
    }
    begun_in: dict[str, list[str]] = {}
    for fields in entries:
        if "begun_in" in fields:
            begun_in.setdefault(fields["op"], []).append(fields["begun_in"])
    return CarriedOver(whole, {record.key: record.tries for record in records if record.key not in whole}, begun_in)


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
        if record.kind == "release":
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
