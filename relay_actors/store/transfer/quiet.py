"""Whether a namespace is at rest. An export is no snapshot, so it is right only if nothing changes meanwhile."""

from typing import Any

import msgspec

from ...model.errors import Conflict
from ...model.events.entries import order_of
from .. import keys
from ..commands.base import pairs
from ..commands.effects import OUTBOXES, Carried, source_name
from .wire import Wire


async def state_at_rest(shards: list[Wire], where: str) -> list[Any]:
    """Something that differs after any work is accepted or done. Raises `Conflict` if work is under way."""
    state = []
    for wire in shards:
        await _refuse_if_busy(wire, shards, where)
        kinds = sorted(await wire.ask("SMEMBERS", wire.prefix + "kinds"))
        for name in ("feed", *OUTBOXES, "dead", *map(keys.ready, kinds)):
            if await wire.ask("EXISTS", wire.prefix + name):
                info = pairs(await wire.ask("XINFO", "STREAM", wire.prefix + name))
                state.append([wire.index, name, info["last-generated-id"], info["length"]])
        state.append(await wire.ask_all([("HGETALL", wire.prefix + "listeners"), ("ZCARD", wire.prefix + "timers")]))
    return state


async def _is_delivered(wire: Wire, shards: list[Wire], outbox: str) -> bool:
    carried = msgspec.json.decode(await wire.ask("HGET", wire.prefix + "carried", outbox) or "{}", type=Carried)
    for index, sent in carried.sent.items():
        reached = await shards[index].ask("HGET", shards[index].prefix + "delivered", source_name(wire.index, outbox))
        if order_of(reached or "0-0") < order_of(sent):
            return False
    return not await wire.ask("XRANGE", wire.prefix + outbox, "(" + carried.position, "+", "COUNT", 1)


async def _refuse_if_busy(wire: Wire, shards: list[Wire], where: str) -> None:
    latest, (now, _) = await wire.ask_all([("ZRANGE", wire.prefix + "workers", -1, -1, "WITHSCORES"), ("TIME",)])
    if latest and float(latest[1]) > int(now) * 1000:
        raise Conflict(f"{where} is in use by the worker {latest[0]}. Stop every worker and client, then export.")
    if latest:
        raise Conflict(
            f"{where} has work that the worker {latest[0]} held when it died. "
            "Run a worker until it has put that back, which takes one lease, then stop it and export."
        )
    if not all([await _is_delivered(wire, shards, outbox) for outbox in OUTBOXES]):
        raise Conflict(
            f"{where} has effects, such as messages between agents, that are still on their way. "
            "Start a worker and stop it again, which delivers them, then export."
        )
