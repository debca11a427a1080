"""Says why the output has stopped, where only a person can help."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from relay_actors import Relay, RelayError, Status

log = logging.getLogger("relay_actors")

_PATIENCE = 5.0


async def explain_stalls(relay: Relay, awaited: Callable[[], str]) -> None:
    """Runs until it is cancelled. `awaited` gives the name of the agent whose outcome is next."""
    said = None
    while True:
        name = awaited()
        await asyncio.sleep(_PATIENCE)
        if name == awaited():
            with suppress(RelayError):
                reason = await _reason(relay, await (await relay.attach(name)).status())
                if reason and reason != said:
                    log.warning("%s", reason)
                said = reason


async def _reason(relay: Relay, status: Status) -> str | None:
    if status.state == "blocked":
        return f"{status.name} is blocked, because its code no longer fits its log. Fix the code, then resume it."
    if any(wait.type == "question" for wait in status.waiting_on):
        return f"{status.name} is waiting for a person to answer its question."
    if status.state == "queued" and not await relay.agents(kind=status.kind, status="running", limit=1):
        return f"No agent of the kind {status.kind!r} is running. Is a worker up? --app starts some for this run."
    return None
