"""Starting again from a chosen place in an agent's log: as a new agent, or as its next generation."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..model.errors import Conflict, InvalidInput, NotFound
from ..model.events.entries import Fields
from ..model.events.events import Event
from ..model.settings import JSON, Settings, admit_name, write_payload
from ..model.usage import Budget
from ..store.commands.agents import Retry, Seed, Spawn, Spawned
from ..store.commands.base import BUDGET, PAGE, StreamEntry, flatten
from ..store.heads import Head
from ..store.ids import derived_id, new_id
from ..store.logs import read_head, read_range
from ..store.store import Store
from .requests import own_name
from .scope import Scope, marked

NOT_GIVEN: object = ...

_STARTS = ("agent.spawned", "agent.continued")
_CAN_BE_GIVEN = ("step", "call", "ask", "receive", "now", "uuid")


class Cut(NamedTuple):
    """`before` are the entries from the function's start up to the one `at` the cut. `lap` counts continuations."""

    head: Head
    before: list[StreamEntry]
    at: StreamEntry
    lap: int


async def cut_at(store: Store, name: str, at: Event | str) -> Cut:
    await store.namespace.require_upgrade("Starting from a chosen place")
    head = await read_head(store, name)
    if head.actor:
        raise InvalidInput(f"{name!r} is a stateful actor, which has no function to go on with")
    if not isinstance(at, Event | str):
        raise TypeError(f"at must be an event of the agent's log, its id, or an operation's name, got {at!r}")
    wanted = at.id if isinstance(at, Event) else at
    event = re.fullmatch(rf"(?:{head.generation}\.)?(\d+-\d+)", wanted)
    before: list[StreamEntry] = []
    found, lap = None, int(head.continuation)
    async for position, fields in read_range(store, name, head.start if event else head.replay_from, head.last):
        if found:
            lap -= fields["type"] == "agent.continued"
        elif position == event[1] if event else fields.get("name") == wanted and "in_step" not in fields:
            found = position, fields
            lap -= fields["type"] == "agent.continued"
        else:
            before = [(position, fields)] if fields["type"] in _STARTS else before
            before += [(position, fields)] if fields.keys() & {"op", "record", "keep", "failure"} else []
    if found is None:
        raise NotFound(f"the latest generation of {name!r} has no event or operation {wanted!r}")
    _refuse_split_conversation(before)
    return Cut(head, before or [found], found, lap)


def _refuse_split_conversation(entries: list[StreamEntry]) -> None:
    """A child that starts afresh would not remember the messages that its parent keeps."""
    spawns = {fields["op"]: (at, fields["child"]) for at, fields in reversed(entries) if fields.get("child")}
    ended = {
        fields.get("op", "").removesuffix(".outcome") for _, fields in entries if fields.get("operation") == "outcome"
    }
    sent_to = {fields["name"] for _, fields in entries if fields.get("operation") == "send"}
    talked = sent_to | {fields.get("sender") for _, fields in entries if fields["type"] == "message.received"}
    if open := [(at, child) for op, (at, child) in spawns.items() if op not in ended and child in talked]:
        at, child = min(open)
        raise Conflict(
            f"the child {child!r} had exchanged messages with it and had not ended there, so it cannot start afresh. "
            f"Choose its spawn, {at}, or an earlier place."
        )


async def retry_at(store: Store, command: Retry, at: Event | str) -> None:
    """Have the command keep only what a fork there would."""
    cut = await cut_at(store, command.agent, at)
    command.of, command.lap = cut.head.generation, str(cut.lap)
    (command.kept_from, command.start), command.kept_before = cut.before[0], cut.at[0]


async def fork(
    store: Store,
    scope: Scope,
    source: str,
    at: Event | str,
    name: str | None,
    outcome: object,
    budget: Budget | None,
    labels: Mapping[str, str] | None,
) -> Spawned:
    head, before, (position, fields), lap = await cut_at(store, source, at)
    (_, start), generation = before[0], new_id()[:16]
    seeds = [{"type": "agent.spawned"}, *(fields for _, fields in before[1:])]
    if outcome is not NOT_GIVEN:
        seeds.append(_given(store.settings, fields, outcome))
    named_by = scope.caller.name if scope.remote and name else None
    name = own_name(head.kind, generation) if name is None else admit_name(store.settings, name, "an agent's name")
    if name.startswith("#"):
        raise ValueError(f"an agent's name may not begin with '#', which marks a channel, got {name!r}")
    identity = derived_id(source, head.generation, position, *flatten(seeds[-1]) * (outcome is not NOT_GIVEN))
    command = Spawn(
        agent=name,
        kind=head.kind,
        generation=generation,
        input=start["input"],
        memo=start.get("memo"),
        result_schema=start.get("result_schema"),
        digest=identity,
        deadline=_number(head.deadline),
        retention=_number(head.retention),
        max_tokens=_number(head.max_tokens),
        max_nano_usd=_number(head.max_nano_usd),
        on_exceeded=head.on_exceeded,
        named_by=named_by,
        tenant=head.tenant,
        labels=head.marks.given({"labels": labels}).labels,
        priority=head.priority,
        on_failure=head.on_failure,
        fork=generation[:8],
        forked_from=source,
        seeds=len(seeds),
        lap=str(lap),
        format=head.format,
    )
    if budget is not None:
        command.set_budget(budget)
    for first, page in _pages(seeds):
        await store.submit(Seed(agent=name, generation=generation, first=first, entries=page))
    return await store.submit(marked(command, store))


def _given(settings: Settings, at: Fields, outcome: object) -> Fields:
    """The record that the operation of that entry would have, had it ended with that value."""
    kind = at.get("op", "").partition(".")[0]
    if kind not in _CAN_BE_GIVEN or at["op"].endswith(".outcome") or "in_step" in at:
        raise InvalidInput(f"outcome= needs `at` to be a step, a call, a question or a message, not {at['type']}")
    value = write_payload(settings, JSON, outcome, "the outcome")
    if kind == "receive" and "message_id" in at:
        return {name: text for name, text in at.items() if not name.startswith("data")} | {"data": value, "given": "1"}
    if kind == "receive":
        raise InvalidInput("outcome= needs `at` to be the event in which a message was received")
    own: Fields = {name: at[name] for name in ("op", "name", "arguments", "place", "with_id", "details") if name in at}
    family = "step" if kind == "step" else "operation"
    return {"type": f"{family}.completed", "operation": kind, **own, "value": value, "given": "1"}


def _pages(seeds: list[Fields]) -> Iterator[tuple[int, list[list[str]]]]:
    page: list[list[str]] = []
    size = 0
    for number, fields in enumerate(seeds, 1):
        page.append(flatten(fields))
        size += sum(map(len, page[-1]))
        if size >= BUDGET or len(page) == PAGE or number == len(seeds):
            yield number - len(page) + 1, page
            page, size = [], 0


def _number(text: str | None) -> int | None:
    return None if text is None else int(text)
