"""Listing work that was given up, and sending it again."""

import re
from typing import Any

import msgspec

from ...model.errors import Conflict, NotFound
from ...model.events.entries import Fields, raw_json, time_of
from ...model.results import DeadLetter, Page
from ...store import keys
from ...store.commands.agents import Retry, Spawn
from ...store.commands.base import Command, flatten
from ...store.commands.calls import Invoke
from ...store.commands.feed import SettleDeadLetter
from ...store.commands.messaging import Send
from ...store.store import Store, accepted, read_stream
from ...store.transport.shard import Shard


class _Resend(Send, kw_only=True):
    """A channel's message goes again only to the member that missed it, and still says where it came from."""

    channel: str | None = None


async def list_dead_letters(store: Store, limit: int, after: str | None) -> Page[DeadLetter]:
    if not isinstance(limit, int) or limit < 1:
        raise ValueError(f"limit must be a whole number, 1 or more, got {limit!r}")
    first, position = _locate(store, after) if after else (store.shards[0], "0-0")
    found: list[DeadLetter] = []
    for shard in store.shards[first.index :]:
        async for each, fields in read_stream(shard, "dead", "(" + position if shard is first else "-"):
            if len(found) == limit:
                return Page(tuple(found), found[-1].id)
            found.append(_letter(f"{shard.index}.{each}", fields))
    return Page(tuple(found), None)


async def redrive(store: Store, id: str) -> str | None:
    """The new work's id is made from the letter's, so a redrive that is cut short can be done again."""
    shard, position = _locate(store, id)
    letters = [fields async for _, fields in read_stream(shard, "dead", position, position)]
    if not letters:
        raise NotFound(f"there is no dead letter {id!r}")
    kind, name, work = letters[0].get("type", ""), letters[0].get("name", ""), _work_in(letters[0])
    settle = SettleDeadLetter(position=position)
    command = None
    if kind == "event" and "type" in work:
        settle.event = flatten({"type": work["type"], "only": name} | work | {"only": name})
    else:
        command = _command(store, id, kind, name, work)
        await store.run(command)
    accepted(await shard.submit(settle))
    return command.call if isinstance(command, Invoke) else None


async def discard(store: Store, id: str) -> bool:
    shard, position = _locate(store, id)
    return bool(accepted(await shard.submit(SettleDeadLetter(position=position)))[1])


def _command(store: Store, id: str, kind: str, name: str, work: dict[str, Any]) -> Command:
    token = keys.derived_id("redrive", id, near=work.get("actor"))
    if kind == "agent":
        return Retry(agent=name, generation=token[:16])
    effect = work.pop("type", "invoke") if kind in ("call", "effect") else kind
    if effect == "invoke":
        return msgspec.convert({"caller": "", "input": "null"} | work | {"call": token, "delay": None}, Invoke)
    if effect == "spawn":
        return msgspec.convert(work, Spawn)
    if effect in ("send", "mail"):
        message = work if effect == "send" else work["message"] | {"to": work["agent"]}
        return msgspec.convert(message | {"message_id": token, "remember": 3_600_000}, _Resend)
    raise Conflict(f"the dead letter {id} ({effect}) holds nothing that can be sent again; discard it")


def _work_in(letter: Fields) -> dict[str, Any]:
    """Empty for a kind of letter that only a newer release knows."""
    work = msgspec.json.decode(letter.get("work", "{}"))
    return work if isinstance(work, dict) else {}


def _letter(id: str, fields: Fields) -> DeadLetter:
    work, kind = _work_in(fields), fields.get("type", "")
    if kind == "effect":
        kind = {"invoke": "call", "spawn": "agent", "send": "message", "mail": "message"}.get(work["type"], kind)
    text = work.get("message", work).get("data") if kind == "message" else work.get("input")
    return DeadLetter(
        id=id,
        type=kind,
        name=fields.get("name", ""),
        code=fields.get("code", ""),
        error=fields.get("error", ""),
        error_type=fields.get("error_type"),
        traceback=fields.get("traceback"),
        payload=work if kind == "event" or text is None else raw_json(text),
        at=time_of(id.partition(".")[2]),
    )


def _locate(store: Store, id: str) -> tuple[Shard, str]:
    match = re.fullmatch(r"(\d{1,4})\.(\d{1,19}-\d{1,19})", id, re.ASCII)
    if not match or int(match[1]) >= len(store.shards):
        raise NotFound(f"there is no dead letter {id!r}")
    return store.shards[int(match[1])], match[2]
