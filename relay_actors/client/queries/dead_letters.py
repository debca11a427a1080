"""Listing work that was given up, and sending it again."""

import re

from ...model.errors import NotFound
from ...model.events.entries import Fields
from ...model.results import DeadLetter, Page
from ...store.commands.agents import Retry
from ...store.commands.calls import Invoke
from ...store.commands.dead_letters import SettleDeadLetter, dead_letter_in, redrive_command
from ...store.store import Store
from ...store.streams import read_dead_letters
from ...store.transport.shard import Shard
from .agents import check_parents_allow_retry


async def list_dead_letters(
    store: Store, tenant: str | None, labels: dict[str, str], limit: int, after: str | None
) -> Page[DeadLetter]:
    if not isinstance(limit, int) or limit < 1:
        raise ValueError(f"limit must be a whole number, 1 or more, got {limit!r}")
    first, position = _locate(store, after) if after else (store.whole.shards[0], "0-0")
    found: list[DeadLetter] = []
    for shard in store.whole.shards[first.index :]:
        start = "(" + position if shard is first else "-"
        async for each, fields in read_dead_letters(store.archive, shard, tenant, labels, start):
            if len(found) == limit:
                return Page(tuple(found), found[-1].id)
            found.append(dead_letter_in(f"{shard.index}.{each}", fields))
    return Page(tuple(found), None)


async def redrive(store: Store, id: str) -> str | None:
    """Gives the id of the new call, if the letter was of one."""
    shard, position = _locate(store, id)
    if not (letter := await _letter_at(store, shard, position)):
        raise NotFound(f"there is no dead letter {id!r}")
    command = redrive_command(id, letter)
    if isinstance(command, Invoke) and command.origin:
        await store.namespace.require_upgrade("A redrive that keeps the call's id")
    elif isinstance(command, Retry):
        await check_parents_allow_retry(store, command.agent)
    if isinstance(command, SettleDeadLetter):
        await shard.submit(command)
    else:
        await store.submit(command)
        await discard(store, id)
    return command.call if isinstance(command, Invoke) else None


async def discard(store: Store, id: str) -> bool:
    shard, position = _locate(store, id)
    if store.tenant and not await _letter_at(store, shard, position):
        return False
    return await shard.submit(SettleDeadLetter(position=position))


async def _letter_at(store: Store, shard: Shard, position: str) -> Fields | None:
    letters = read_dead_letters(store.archive, shard, store.tenant, {}, position, position)
    return next(iter([fields async for _, fields in letters]), None)


def _locate(store: Store, id: str) -> tuple[Shard, str]:
    match = re.fullmatch(r"(\d{1,4})\.(\d{1,19}-\d{1,19})", id, re.ASCII)
    if not match or int(match[1]) >= len(store.shards):
        raise NotFound(f"there is no dead letter {id!r}")
    return store.whole.shards[int(match[1])], match[2]
