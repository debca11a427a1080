"""An actor's state and history, read from its log by any process that has its definition."""

import re
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import datetime
from typing import TypeVar

from ..model.actor import Actor
from ..model.entries import Fields, order_of
from ..model.errors import InvalidPayload
from ..model.events import Emitted, Event
from ..store import keys
from ..store.commands.agents import ReadHead
from ..store.commands.base import pairs
from ..store.store import Store, read_stream
from .logs import Identity

S = TypeVar("S")

_ENDS_IN_POSITION = re.compile(r"(?:\w+\.)?([0-9]{1,19}-[0-9]{1,19})")


async def rebuild(
    store: Store, actor: Actor[S], name: str, snapshot: Fields, until: str = "+", patience: float | None = None
) -> tuple[S, int]:
    """The state as of the position `until`, and how many events were folded to get it."""
    state, start, folded = actor._first_state(), "-", 0
    if snapshot.get("version") == str(actor.version) and (
        until == "+" or order_of(snapshot["position"]) <= order_of(until)
    ):
        with suppress(InvalidPayload):  # The state's type may have changed; the log still has the truth.
            state, start = actor._state.decode(snapshot["state"]), "(" + snapshot["position"]
    async for _, fields in read_stream(
        store.shard_of(keys.route_of_name(name)), keys.log(name), start, until, patience
    ):
        if "version" in fields:
            state, folded = actor._fold(state, fields), folded + 1
    return state, folded


async def read_snapshot(store: Store, name: str, patience: float | None = None) -> Fields:
    return pairs((await store.run(ReadHead(agent=name, snapshot=True), patience))[2])


async def state_of(store: Store, actor: Actor[S], name: str, at: Event | str | datetime | None) -> S:
    until = _position(name, at)
    state, _ = await rebuild(store, actor, name, await read_snapshot(store, name), until)
    return state


async def history_of(store: Store, name: str) -> AsyncIterator[Emitted]:
    head = pairs((await store.run(ReadHead(agent=name)))[1])
    if head:
        who = Identity.in_head(name, head)
        async for position, fields in read_stream(store.shard_of(keys.route_of_name(name)), keys.log(name)):
            if "version" in fields:
                yield who.entry(position, fields).event()


def _position(name: str, at: Event | str | datetime | None) -> str:
    if at is None:
        return "+"
    if isinstance(at, datetime):
        return f"{max(0, round(at.timestamp() * 1000))}-{2**63}"
    # An event's id ends in its position in the log, and its cursor there is that position.
    text = at.id if isinstance(at, Emitted) and at.agent == name else at
    if isinstance(text, str) and (match := _ENDS_IN_POSITION.fullmatch(text)):
        return match[1]
    raise ValueError(f"at must be one of the events of {name!r}, its id, or a datetime, got {at!r}")
