"""A look at the server's own settings, for those that would break a promise."""

import asyncio
import logging
from contextlib import suppress

from redis.exceptions import RedisError

from .endpoints import Endpoint, ask, hang_up

log = logging.getLogger("relay_actors")


async def warn_of_eviction(endpoint: Endpoint, slot: int, timeout: float) -> None:
    """`INFO` works on hosted servers that forbid `CONFIG`; where it too is forbidden, nothing can be said."""
    with suppress(RedisError, OSError):
        async with asyncio.timeout(timeout):
            connection = await endpoint.dial(slot)
            try:
                info = await ask(connection, "INFO", "memory")
            finally:
                await hang_up(connection)
        policy = dict(line.partition(":")[::2] for line in info.splitlines()).get("maxmemory_policy", "noeviction")
        if policy != "noeviction":
            log.warning(
                "%s has maxmemory-policy %s: when memory runs short it will DELETE accepted work and its records. "
                "Set maxmemory-policy to noeviction.",
                endpoint.label,
                policy,
            )
