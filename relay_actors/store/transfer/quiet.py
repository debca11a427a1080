"""Whether a namespace is at rest. An export is no snapshot, so it is right only if nothing changes meanwhile."""

from typing import Any

from ...model.errors import Conflict
from .. import keys
from ..commands.base import pairs
from .wire import Wire


async def state_at_rest(shards: list[Wire], where: str) -> list[Any]:
    """Something that differs after any work is accepted or done. Raises `Conflict` if work is under way."""
    state = []
    for wire in shards:
        await _refuse_if_busy(wire, where)
        kinds = sorted(await wire.ask("SMEMBERS", wire.prefix + "kinds"))
        for name in ("feed", "outbox", "dead", *map(keys.ready, kinds)):
            if await wire.ask("EXISTS", wire.prefix + name):
                info = pairs(await wire.ask("XINFO", "STREAM", wire.prefix + name))
                state.append([wire.index, name, info["last-generated-id"], info["length"]])
        state.append(await wire.ask_all([("HGETALL", wire.prefix + "listeners"), ("ZCARD", wire.prefix + "timers")]))
    return state


async def _refuse_if_busy(wire: Wire, where: str) -> None:
    latest, (now, _), effects = await wire.ask_all(
        [("ZRANGE", wire.prefix + "workers", -1, -1, "WITHSCORES"), ("TIME",), ("XLEN", wire.prefix + "outbox")]
    )
    if latest and float(latest[1]) > int(now) * 1000:
        raise Conflict(f"{where} is in use by the worker {latest[0]}. Stop every worker and client, then export.")
    if latest:
        raise Conflict(
            f"{where} has work that the worker {latest[0]} held when it died. "
            "Run a worker until it has put that back, which takes one lease, then stop it and export."
        )
    if effects:
        raise Conflict(
            f"{where} has effects, such as messages between agents, that are still on their way. "
            "Start a worker and stop it again, which delivers them, then export."
        )
