"""The one loop that tries users' code again: for steps, actors' turns and listeners. A call waits in Redis instead."""

from collections.abc import Awaitable, Callable

from ...model.app.definitions import Retries
from ...model.failures import Outcome
from ...store.clock import Clock


async def with_retries(clock: Clock, retries: Retries, try_once: Callable[[int], Awaitable[Outcome]]) -> Outcome:
    """The outcome of the last attempt. `try_once` gets each one's number, from 1."""
    attempt = 1
    while (pause := retries.pause_after(outcome := await try_once(attempt), attempt)) is not None:
        await clock.sleep(pause)
        attempt += 1
    outcome.pop("final", None)
    return outcome
