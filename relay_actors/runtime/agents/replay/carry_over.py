"""What a retry takes over from earlier generations, so that nothing is paid for twice."""

from collections.abc import Sequence

from ....model.events.entries import Fields
from .history import Record, records_in
from .operation import COMPANION, TIMED_OUT

_WORK = ("step", "call", "receive", "ask")
_KEPT = (*_WORK, "invoke", "outcome", "now", "uuid", "send", "reply", "spend")


def carried_over(entries: Sequence[Fields]) -> dict[str, Record]:
    """By key. Children are not among them: a retry attaches to those, and asks afresh how they ended."""
    records = [record for record in records_in(entries).values() if not record.key.startswith("spawn.")]
    kept = {each.key: each for each in records if each.kind in _KEPT and each.outcome and "code" not in each.outcome}

    # A time that ran out may be the very thing that the agent failed on, unless it got further afterwards.
    last_work = max((each.position for each in kept.values() if each.kind in _WORK), default=-1)
    last_message = max((each.position for each in kept.values() if each.kind == "receive"), default=-1)
    got_further = {"sleep": last_work, "timer": last_work, "receive": last_message}
    for record in records:
        timed_out = record.outcome and record.outcome.get("code") == TIMED_OUT
        if timed_out and record.position < got_further.get(record.kind, -1):
            kept[record.key] = record

    # An invocation counts only together with its output.
    return {
        key: record
        for key, record in kept.items()
        if not key.startswith("invoke.") or key.removesuffix(COMPANION) + COMPANION in kept
    }
