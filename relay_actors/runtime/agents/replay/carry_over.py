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

    whole = {key: record for key, record in kept.items() if _has_ended_well(key, kept)}
    return CarriedOver(whole, {record.key: record.tries for record in records if record.key not in whole})


def _has_ended_well(key: str, kept: dict[str, Record]) -> bool:
    """An invocation counts only together with its output, and a spawn only once its child has completed."""
    if not key.startswith(("invoke.", "spawn.")):
        return True
    start = key.removesuffix(COMPANION)
    ending = kept[start + COMPANION].outcome if start in kept and start + COMPANION in kept else None
    if ending and key.startswith("spawn."):
        return bool(msgspec.json.decode(ending["value"])["exit"]["cause"] == "completed")
    return ending is not None
