"""A look at the server's own settings, for those that would break a promise."""

import asyncio
import logging
from contextlib import suppress

from redis.exceptions import RedisError

from .endpoints import Endpoint, ask, hang_up

log = logging.getLogger("relay_actors")

_SAFE = "noeviction"


async def warn_of_eviction(endpoint: Endpoint, timeout: float) -> None:
    policies = await asyncio.gather(*(_policy(endpoint, slot, timeout) for slot in endpoint.a_slot_of_each_primary()))
    if evicting := sorted(set(policies) - {_SAFE}):
        log.warning(
            "%s has maxmemory-policy %s: when memory runs short it will DELETE accepted work or its records. "
            "Set maxmemory-policy to noeviction.",
            endpoint.label,
            " and ".join(evicting),
        )


async def _policy(endpoint: Endpoint, slot: int, timeout: float) -> str:
    """`INFO` works on hosted servers that forbid `CONFIG`; where it too is forbidden, nothing can be said."""
    info = ""
    with suppress(RedisError, OSError):
        async with asyncio.timeout(timeout):
            connection = await endpoint.dial(slot)
            try:
                info = await ask(connection, "INFO", "memory")
            finally:
                await hang_up(connection)
    return dict(line.partition(":")[::2] for line in info.splitlines()).get("maxmemory_policy", _SAFE)
