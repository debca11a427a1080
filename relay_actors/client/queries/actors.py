"""An actor's state and history, read from its log by any process that has its definition."""

import re
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import datetime
from typing import TypeVar

from ...model.app.actor import Actor
from ...model.errors import InvalidPayload
from ...model.events.entries import order_of, raw_json, time_of
from ...model.events.events import ActionEvent, Emitted, Event
from ...model.results import SavedState
from ...store.commands.agents import ReadHead, ReadSnapshot
from ...store.heads import Snapshot
from ...store.logs import read_range
from ...store.store import Store
from ...store.streams import read_feed

S = TypeVar("S")

_IN_FEED = re.compile(r"([0-9]{1,5})\.([0-9]{1,19}-[0-9]{1,19})")
_ENDS_IN_POSITION = re.compile(r"(?:\w+\.)?([0-9]{1,19}-[0-9]{1,19})")


async def rebuild(
    store: Store, actor: Actor[S], name: str, snapshot: Snapshot, until: str = "+", timeout: float | None = None
) -> tuple[S, int]:
    """The state as of the position `until`, and how many events were folded to get it."""
    state, start, folded = actor._first_state(), "-", 0
    if snapshot.version == actor._snapshot_version and (until == "+" or order_of(snapshot.position) <= order_of(until)):
        with suppress(InvalidPayload):  # A validator may refuse it now; the log still has the truth.
            state, start = actor._state.decode(snapshot.state), "(" + snapshot.position
    async for _, fields in read_range(store, name, start, until, timeout):
        if "version" in fields:
            state, folded = actor._fold(state, fields), folded + 1
    return state, folded


async def state_of(store: Store, actor: Actor[S], name: str, at: Event | str | datetime | None) -> S:
    until = await _position(store, name, at)
    state, _ = await rebuild(store, actor, name, await store.submit(ReadSnapshot(agent=name)), until)
    return state


async def saved_state(store: Store, name: str) -> SavedState | None:
    snapshot = await store.submit(ReadSnapshot(agent=name))
    if not snapshot.state:
        return None
    current = True
    async for _, fields in read_range(store, name, "(" + snapshot.position):
        if "version" in fields:
            current = False
            break
    return SavedState(raw_json(snapshot.state), time_of(snapshot.position), current)


async def history_of(store: Store, name: str) -> AsyncIterator[Emitted]:
    if head := await store.submit(ReadHead(agent=name)):
        async for position, fields in read_range(store, name):
            if "version" in fields:
                yield head.identity(name).entry(position, fields).event()


async def _position(store: Store, name: str, at: Event | str | datetime | None) -> str:
    """The last position in the actor's log that counts."""
    if at is None:
        return "+"
    if isinstance(at, datetime):
        return _end_of(max(0, round(at.timestamp() * 1000)))
    text = at.id if isinstance(at, ActionEvent) or (isinstance(at, Emitted) and at.agent == name) else at
    if isinstance(text, str) and (match := _IN_FEED.fullmatch(text)):
        return await _position_at_feed(store, name, int(match[1]), match[2])
    # An event's id ends in its position in the log, and its cursor there is that position.
    if isinstance(text, str) and (match := _ENDS_IN_POSITION.fullmatch(text)):
        return match[1]
    raise ValueError(f"at must be one of the events of {name!r} or of an action, its id, or a datetime, got {at!r}")


async def _position_at_feed(store: Store, name: str, shard: int, position: str) -> str:
    """Time orders an action's event among the actor's; within one millisecond, their shard's feed does."""
    own, end = store.shard_named(name), _end_of(order_of(position)[0])
    if shard % len(store.shards) == own.index:
        async for _, fields in read_feed(own, "(" + position, end):
            if fields.get("agent") == name and "version" in fields:
                milliseconds, sequence = order_of(fields["id"].partition(".")[2])
                return f"{milliseconds}-{sequence - 1}" if sequence else _end_of(milliseconds - 1)
    return end


def _end_of(millisecond: int) -> str:
    return f"{millisecond}-{2**63}"
