"""A look at the servers themselves. It takes only `INFO`, which works on hosted servers that forbid `CONFIG`."""

import asyncio
import logging
from contextlib import suppress

from redis.exceptions import RedisError, ResponseError

from ..model.errors import Unavailable
from ..model.info import ServerInfo
from .transport.endpoints import Endpoint, ask, hang_up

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


async def read_servers(endpoint: Endpoint, timeout: float) -> tuple[ServerInfo, ...]:
    return tuple(await asyncio.gather(*(_read(endpoint, slot, timeout) for slot in endpoint.a_slot_of_each_primary())))


async def _policy(endpoint: Endpoint, slot: int, timeout: float) -> str:
    with suppress(Unavailable):
        return (await _read(endpoint, slot, timeout)).eviction_policy or _SAFE
    return _SAFE


async def _read(endpoint: Endpoint, slot: int, timeout: float) -> ServerInfo:
    text = ""
    try:
        async with asyncio.timeout(timeout):
            connection = await endpoint.dial(slot)
            try:
                with suppress(ResponseError):
                    text = await ask(connection, "INFO")
            finally:
                await hang_up(connection)
    except (RedisError, OSError) as error:
        raise Unavailable(f"no answer to INFO from {endpoint.label} ({str(error) or 'timed out'})") from error
    return _parse(endpoint.address_of(slot), text)


def _parse(address: str, text: str) -> ServerInfo:
    fields = dict(line.partition(":")[::2] for line in text.splitlines())

    def number(name: str) -> int | None:
        return int(fields[name]) if fields.get(name, "").isdecimal() else None

    saves = [fields[name] for name in ("aof_last_write_status", "rdb_last_bgsave_status") if name in fields]
    return ServerInfo(
        address=address,
        # Valkey also gives the version of Redis that it is compatible with.
        version=fields.get("valkey_version") or fields.get("redis_version"),
        uptime=number("uptime_in_seconds"),
        replicas=number("connected_slaves"),
        append_only=fields["aof_enabled"] == "1" if "aof_enabled" in fields else None,
        saving_fails=any(status != "ok" for status in saves) if saves else None,
        eviction_policy=fields.get("maxmemory_policy"),
        evicted_keys=number("evicted_keys"),
        used_memory=number("used_memory"),
        max_memory=number("maxmemory"),
    )
