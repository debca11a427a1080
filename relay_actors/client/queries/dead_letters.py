"""Listing work that was given up, and sending it again."""

import re

from ...model.errors import NotFound
from ...model.results import DeadLetter, Page
from ...store.commands.agents import Retry
from ...store.commands.calls import Invoke
from ...store.commands.dead_letters import SettleDeadLetter, dead_letter_in, redrive_command
from ...store.store import Store
from ...store.streams import read_dead_letters
from ...store.transport.shard import Shard
from .agents import check_parents_allow_retry


async def list_dead_letters(store: Store, limit: int, after: str | None) -> Page[DeadLetter]:
    if not isinstance(limit, int) or limit < 1:
        raise ValueError(f"limit must be a whole number, 1 or more, got {limit!r}")
    first, position = _locate(store, after) if after else (store.shards[0], "0-0")
    found: list[DeadLetter] = []
    for shard in store.shards[first.index :]:
        async for each, fields in read_dead_letters(shard, "(" + position if shard is first else "-"):
            if len(found) == limit:
                return Page(tuple(found), found[-1].id)
            found.append(dead_letter_in(f"{shard.index}.{each}", fields))
    return Page(tuple(found), None)


async def redrive(store: Store, id: str) -> str | None:
    """Gives the id of the new call, if the letter was of one."""
    shard, position = _locate(store, id)
    letters = [fields async for _, fields in read_dead_letters(shard, position, position)]
    if not letters:
        raise NotFound(f"there is no dead letter {id!r}")
    command = redrive_command(id, letters[0])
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
    return await shard.submit(SettleDeadLetter(position=position))


def _locate(store: Store, id: str) -> tuple[Shard, str]:
    match = re.fullmatch(r"(\d{1,4})\.(\d{1,19}-\d{1,19})", id, re.ASCII)
    if not match or int(match[1]) >= len(store.shards):
        raise NotFound(f"there is no dead letter {id!r}")
    return store.shards[int(match[1])], match[2]
