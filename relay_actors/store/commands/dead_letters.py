"""Dead letters as they are stored, and the commands that send their work again."""

from typing import Any

import msgspec

from ...model.errors import Conflict
from ...model.events.entries import Fields, raw_json, time_of
from ...model.marks import labels_in
from ...model.results import DeadLetter
from ..ids import derived_id
from .agents import Retry, Spawn
from .base import Command, flatten, yes_or_no
from .calls import Invoke
from .effects import object_in
from .messaging import Send


class SettleDeadLetter(Command[bool], kw_only=True):
    """Gives whether the letter was there. `event` goes back on the feed in the same script."""

    script = "feed/settle_dead_letter"
    result = yes_or_no

    position: str
    event: list[str] | None = None


class _Resend(Send, kw_only=True):
    """A channel's message goes again only to the member that missed it, and still says where it came from."""

    channel: str | None = None


def dead_letter_in(id: str, fields: Fields) -> DeadLetter:
    work, kind = _work_in(fields), fields.get("type", "")
    if kind == "effect":
        kind = {"invoke": "call", "spawn": "agent", "send": "message", "mail": "message"}.get(
            work.get("type", ""), kind
        )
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
        tenant=fields.get("tenant"),
        labels=labels_in(fields.get("labels")),
    )


def names_in(letter: Fields) -> set[str]:
    """The agents and actors whose letter it is: it holds what they made, or what was meant for them."""
    return agents_in(_work_in(letter)) | ({letter["name"]} if letter.get("type") == "agent" else set())


def agents_in(work: dict[str, Any]) -> set[str]:
    senders = (role for role in ("caller", "sender") if work.get(f"{role}_type") == "agent")
    return {name for role in ("agent", "actor", "to", *senders) if isinstance(name := work.get(role), str)}


def redrive_command(id: str, fields: Fields) -> Command[Any]:
    """The new work's id is made from the letter's, so a redrive that is cut short can be done again."""
    kind, name, work = fields.get("type", ""), fields.get("name", ""), _work_in(fields)
    token = derived_id("redrive", id, near=work.get("actor"))
    if kind == "event" and "type" in work:
        # lua/lib/selection.lua looks for "only" straight after "type".
        event = flatten({"type": work["type"], "only": name} | work | {"only": name})
        return SettleDeadLetter(position=id.partition(".")[2], event=event)
    if kind == "agent":
        return Retry(agent=name, generation=token[:16])
    effect = work.pop("type", "invoke") if kind in ("call", "effect") else kind
    if effect == "invoke":
        again = {"call": token, "origin": work.get("origin") or work.get("call"), "redriven": True}
        # What waited for the first call, or held it back, has nothing to do with this one.
        afresh = {"delay": None, "chain": None, "waiter": None}
        return msgspec.convert({"caller": "", "input": "null"} | work | again | afresh, Invoke)
    if effect == "spawn":
        return msgspec.convert(work, Spawn)
    if effect in ("send", "mail"):
        message = work if effect == "send" else work["message"] | {"to": work["agent"]}
        return msgspec.convert(message | {"message_id": token, "remember": 3_600_000}, _Resend)
    raise Conflict(f"the dead letter {id} ({effect}) holds nothing that can be sent again; discard it")


def _work_in(letter: Fields) -> dict[str, Any]:
    """Empty for a kind of letter that only a newer release knows."""
    return object_in(letter.get("work", ""))
