"""What decides the shard of each key in keys.py, when the number of shards changes."""

import json
from collections.abc import Callable
from math import gcd
from typing import Any

from ..commands.base import pairs
from ..ids import route_of_id, route_of_name

BY_SUBJECT: dict[str, Callable[[str], int]] = {
    **dict.fromkeys(("agent", "log", "inbox", "waits", "children", "past", "snapshot"), route_of_name),
    **dict.fromkeys(("channel", "reactions", "members", "schedule"), route_of_name),
    **dict.fromkeys(("starts", "tokens"), lambda subject: route_of_name(subject.partition("\t")[0])),
    **dict.fromkeys(("call", "answered"), route_of_id),
    "left": lambda subject: route_of_name(subject.rpartition("\t")[0]),
}
"""`FAMILY:SUBJECT` moves whole, with its stream ids, to the shard of its subject."""

UNADDRESSED = frozenset({"sent", "reply"})
"""These belong with a recipient whom they do not name. They expire, so a copy in each likely shard does no harm."""

EVERYWHERE = frozenset({"catalog", "withdrawn", "kinds"})

QUEUES = frozenset({"mailbox", "ready", "nested", "returned", "begun", "marked"})

LEFT_BEHIND = frozenset(
    {
        "workers",
        "hosts",
        "idle",
        "trials",
        "permits",
        "line",
        "courier",
        "confirmed",
        "blocked",
        "searcher",
        "seed",
        "recent",
        "filings",
    }
    | {"outbox", "broadcasts", "carried", "delivered", "backlog", "lines", "turns", "counted", "tally", "dropped"}
)
"""At rest these say nothing that lasts: no worker runs and every outbox is delivered. The queues give their order."""


def _route_of_timer(item: Any) -> int:
    effect = json.loads(item[0])
    name = effect.get("agent") or effect.get("schedule", "")
    return route_of_id(effect["call"]) if "call" in effect else route_of_name(name)


def _route_of_open(item: Any) -> int:
    subject, generation, _ = item[0].split("\t", 2)
    return route_of_name(subject) if generation else route_of_id(subject)


BY_ITEM: dict[str, Callable[[Any], int]] = {
    "timers": _route_of_timer,
    "finished": lambda line: route_of_id(line.partition(" ")[2]),
    "agents": lambda item: route_of_name(item[0].rpartition("\t")[2]),
    "open": _route_of_open,
    **dict.fromkeys(("limits", "overrides"), lambda _: 0),
    **dict.fromkeys(("schedules", "cooling"), lambda item: route_of_name(item[0])),
    **dict.fromkeys(("questions", "asked", "inputs", "input_uses"), lambda item: route_of_id(item[0])),
}
"""Each item of these goes to the same key in the shard of its own subject."""


def family_of(key: str) -> str:
    return key.partition(":")[0]


def is_interleaved(key: str) -> bool:
    """Whether the items of this key are in order of time, and are dealt out to other shards one by one."""
    return key in ("feed", "dead", "finished") or family_of(key) in QUEUES


def route_of_entry(flat: list[str], otherwise: int) -> int:
    """An event or a queue's entry goes where its subject's later ones will, so that they stay in order."""
    fields = pairs(flat)
    if call := fields.get("invocation_id") or fields.get("call"):
        return route_of_id(call)
    name = fields.get("agent") or fields.get("to")
    return route_of_name(name) if name else otherwise


def heirs(shard: int, old: int, new: int) -> range:
    """The new shards that can have a subject that was in `shard`."""
    step = gcd(old, new)
    return range(shard % step, new, step)
