"""Watching a long wait for what only a person can mend."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from relay_actors import RelayError

from .results import Reason

Diagnose = Callable[[], Awaitable[list[Reason]]]
"""Finds out why a wait goes on."""

_FIRST_PAUSE = 2.0
_LONGEST_PAUSE = 30.0


async def watch_for_stalls(diagnose: Diagnose, tell: Callable[[str], object]) -> None:
    """Runs until it is cancelled, and tells of each reason once."""
    said, pause = set[tuple[str | None, str, str]](), _FIRST_PAUSE
    while True:
        await asyncio.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)
        with suppress(RelayError):
            for reason in await diagnose():
                if reason.stuck and (key := (reason.agent, reason.type, reason.subject)) not in said:
                    said.add(key)
                    tell(" ".join(filter(None, (reason.agent, reason.summary, reason.advice, reason.command))))
