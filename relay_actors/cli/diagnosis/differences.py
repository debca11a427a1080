"""Where two agents' logs first differ."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import msgspec

from relay_actors import (
    AgentContinued,
    AgentExitedEvent,
    AgentResult,
    AgentSpawned,
    Emitted,
    Event,
    MessageEvent,
    OperationEvent,
)

# The others give times, ids and receipts, which no two runs share.
_GIVE_PAYLOADS = ("step", "call", "ask", "patched")


class Difference(NamedTuple):
    """What each run has there, if anything. `same` counts what the first had in common with the other until then."""

    same: int
    first: Event | None
    second: Event | None


class _Fact(NamedTuple):
    outcome: bytes
    event: Event


def first_difference(first: Sequence[Event], second: Sequence[Event], family: Collection[str]) -> Difference | None:
    """Operations are paired by what they are, so branches that only finished in another order do not differ.

    `family` are the names of the two agents and of their children, which differ without the runs doing so.
    """
    ours, theirs = _facts(first, family), _facts(second, family)
    (at, our), (their_at, their) = _first_unshared(ours, theirs), _first_unshared(theirs, ours)
    if our is None and their is None:
        return None
    earliest = our if their is None or (our is not None and at <= their_at) else their
    if earliest in ours and earliest in theirs:
        our = their = earliest
    return Difference(min(at, their_at), ours[our].event if our else None, theirs[their].event if their else None)


_Key = tuple[tuple[str, ...], int]


def _first_unshared(ours: dict[_Key, _Fact], theirs: dict[_Key, _Fact]) -> tuple[int, _Key | None]:
    for at, (key, fact) in enumerate(ours.items()):
        if key not in theirs or theirs[key].outcome != fact.outcome:
            return at, key
    return len(ours), None


def _facts(events: Sequence[Event], family: Collection[str]) -> dict[_Key, _Fact]:
    facts, seen = {}, Counter[tuple[str, ...]]()
    for event in events:
        if found := _read(event, family):
            what, outcome = found
            seen[what] += 1
            facts[what, seen[what]] = _Fact(msgspec.json.encode(outcome, order="sorted"), event)
    return facts


def _read(event: Event, family: Collection[str]) -> tuple[tuple[str, ...], Any] | None:
    """What was done, and what came of it. None for an event that tells of workers, waiting or progress."""
    match event:
        case AgentSpawned() | AgentContinued():
            return ("input",), [event.kind, event.input]
        case AgentExitedEvent():
            return ("exit",), [event.cause, event.error_type, event.error]
        case AgentResult() | MessageEvent() | Emitted() if not event.type.endswith(".delta"):
            return (event.type,), event.data
        case OperationEvent(operation=operation) if event.type != "operation.started" and operation != "spend":
            if operation in _GIVE_PAYLOADS:
                # An operation's id has a digest of its arguments, which a step's event does not show.
                digest = (event.op or "").rpartition(".")[0]
                return (operation, event.name, digest), [event.value, event.code, event.error_type, event.error]
            name, arguments = event.name, event.arguments
            if name in family:
                name, arguments = "", arguments.replace(msgspec.json.encode(name).decode(), "", 1)
            if operation == "wait":
                arguments = arguments.partition(":")[0]  # A wait for a reply goes on with the request's id.
            return (operation, name, arguments), [event.code, _ending(event)]
    return None


def _ending(event: OperationEvent) -> Any:
    """Of a child, or of a call that was not awaited at once."""
    match event.operation, event.value:
        case "outcome", {"exit": {"cause": cause}, "final": {"data": data}}:
            return [cause, data]
        case "outcome", {"exit": {"cause": cause}}:
            return [cause]
        case "outcome", output:
            return output
        case "wait", dict(awaited):
            return [awaited.get("cause"), awaited.get("data")]
    return None
