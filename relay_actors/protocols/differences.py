"""Two runs compared: where their logs first differ, and how each came out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import msgspec

from relay_actors import (
    AgentContinued,
    AgentEvent,
    AgentExitedEvent,
    AgentResult,
    AgentSpawned,
    Emitted,
    Event,
    MessageEvent,
    OperationEvent,
    Relay,
    Status,
)

from .paging import every

# The others give times, ids and receipts, which no two runs share.
_GIVE_PAYLOADS = ("step", "call", "ask", "patched")


class Difference(NamedTuple):
    """What each run has there, if anything. `same` counts what the first had in common with the other until then."""

    same: int
    first: Event | None
    second: Event | None


@dataclass(frozen=True, slots=True)
class Run:
    """An agent's latest generation, without the pieces of its streamed text."""

    status: Status
    events: list[AgentEvent]

    @property
    def result(self) -> AgentResult | None:
        return next((each for each in self.events if isinstance(each, AgentResult) and each.final), None)

    @property
    def error(self) -> str | None:
        exits = (each for each in self.events if isinstance(each, AgentExitedEvent))
        return next((": ".join(filter(None, (each.error_type, each.error))) for each in exits), None) or None

    @property
    def seconds(self) -> float:
        return (self.status.last_activity_at - self.status.spawned_at).total_seconds()

    def steps(self, kept: bool) -> int:
        return sum(each.type.startswith("step.") and each.kept == kept for each in self.events)

    def record(self) -> dict[str, object]:
        outcome = {"result": self.result and self.result.data, "error": self.error, "seconds": self.seconds}
        return asdict(self.status) | outcome | {"steps_run": self.steps(False), "steps_kept": self.steps(True)}


class Comparison(NamedTuple):
    a: Run
    b: Run
    difference: Difference | None

    def record(self) -> dict[str, object]:
        """As `diff --json` and the gateway give it."""
        found = self.difference
        difference = found and {"same": found.same, "a": _as_json(found.first), "b": _as_json(found.second)}
        return {"difference": difference, "a": self.a.record(), "b": self.b.record()}


async def compare(relay: Relay, first: str, second: str) -> Comparison:
    runs, children = [], dict[str, str]()
    for name in (first, second):
        agent = await relay.attach(name)
        events = [event async for event in agent.events(follow=False) if not event.type.endswith(".delta")]
        runs.append(Run(await agent.status(), events))
        children |= {child.name: child.generation async for child in every(relay.agents, parent=name)}
    a, b = runs
    return Comparison(a, b, _first_difference(a.events, b.events, children))


def _as_json(event: Event | None) -> msgspec.Raw | None:
    return msgspec.Raw(event.to_json()) if event else None


class _Fact(NamedTuple):
    outcome: bytes
    event: Event


def _first_difference(
    first: Sequence[Event], second: Sequence[Event], children: Mapping[str, str]
) -> Difference | None:
    """Operations are paired by what they are, so branches that only finished in another order do not differ.

    `children` has the generation of each child of theirs, by its name, which differs without the runs doing so.
    """
    ours, theirs = _facts(first, children), _facts(second, children)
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
        if key not in theirs and key[0][0] == "outcome":
            continue  # An ending is filed whenever it arrives, which may be after the agent's own.
        if key not in theirs or theirs[key].outcome != fact.outcome:
            return at, key
    return len(ours), None


def _facts(events: Sequence[Event], children: Mapping[str, str]) -> dict[_Key, _Fact]:
    facts, seen = {}, Counter[tuple[str, ...]]()
    spawns: dict[str, str] = {}
    for event in events:
        match event:
            case OperationEvent(operation="spawn", op=str(op), value=["ok", str(generation), *_]):
                spawns[op] = spawns[generation] = f"{event.name} {event.arguments} {op.rpartition('.')[2]}"
        if found := _read(event, children, spawns):
            what, outcome = found
            seen[what] += 1
            facts[what, seen[what]] = _Fact(msgspec.json.encode(outcome, order="sorted"), event)
    return facts


def _read(event: Event, children: Mapping[str, str], spawns: Mapping[str, str]) -> tuple[tuple[str, ...], Any] | None:
    """What was done, and what came of it. None for an event that tells of workers, waiting or progress.

    A child goes by what spawned it: `spawns` describes that, by the operation's id and by the child's generation.
    """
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
            if operation == "outcome":
                op = (event.op or "").removesuffix(".outcome")
                name = spawns.get(op, op)
            elif name in children:
                arguments = arguments.replace(msgspec.json.encode(name).decode(), "", 1)
                name = spawns.get(children[name], "")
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
