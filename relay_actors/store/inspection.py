"""A look at the servers themselves, and the refusal of those that are known to forget accepted work.

What a server will not tell counts in its favour: hosted ones forbid `CONFIG`, and some users may not run `INFO`.
"""

import asyncio
import logging
from contextlib import suppress
from ipaddress import ip_address
from typing import Any

from redis.exceptions import RedisError, ResponseError

from ..model.durations import seconds
from ..model.errors import Unavailable
from ..model.info import ServerInfo
from ..model.settings import Settings
from .transport.endpoints import Endpoint, ask, hang_up
from .transport.silence import SilenceTimeout

log = logging.getLogger("relay_actors")

_WAIVER = "If that does not matter here, set RELAY_ALLOW_DATA_LOSS=1."


async def check_servers(endpoint: Endpoint, settings: Settings, *, for_new_namespace: bool) -> None:
    """Raises `Unavailable` for one that evicts keys. A new namespace also needs one that survives a restart."""
    timeout = seconds(settings.reply_timeout, "reply_timeout")
    waived = settings.allow_data_loss or Settings.from_env().allow_data_loss

    async def check(slot: int) -> ServerInfo | None:
        try:
            server = await _read(endpoint, slot, timeout)
            may_forget = for_new_namespace and not waived and server.append_only is False and server.replicas == 0
            forgets = may_forget and await _is_remote_and_never_saves(endpoint, slot, timeout)
        except Unavailable:
            return None
        if forgets:
            raise Unavailable(
                f"{server.address} has no persistence and no replica, so a restart would lose all accepted work. "
                f"Set appendonly to yes. {_WAIVER}"
            )
        return server if server.eviction_policy not in (None, "noeviction") else None

    evicting = list(filter(None, await asyncio.gather(*map(check, endpoint.a_slot_of_each_primary()))))
    if evicting:
        policies = " and ".join(sorted({str(server.eviction_policy) for server in evicting}))
        problem = (
            f"{endpoint.label} has maxmemory-policy {policies}: "
            "when memory runs short it will DELETE accepted work or its records. Set maxmemory-policy to noeviction."
        )
        if not waived and any(server.max_memory for server in evicting):
            raise Unavailable(f"{problem} {_WAIVER}")
        log.warning("%s", problem)


async def read_servers(endpoint: Endpoint, timeout: float) -> tuple[ServerInfo, ...]:
    return tuple(await asyncio.gather(*(_read(endpoint, slot, timeout) for slot in endpoint.a_slot_of_each_primary())))


async def _read(endpoint: Endpoint, slot: int, timeout: float) -> ServerInfo:
    _, text = await _ask_once(endpoint, slot, timeout, "INFO")
    return _parse(endpoint.address_of(slot), text or "")


async def _is_remote_and_never_saves(endpoint: Endpoint, slot: int, timeout: float) -> bool:
    """One on this machine is most likely someone's for a trial. `INFO` does not say whether snapshots are on."""
    host, _ = await _ask_once(endpoint, slot, timeout, "PING")
    return _is_remote(host) and (await _ask_once(endpoint, slot, timeout, "CONFIG", "GET", "save"))[1] == ["save", ""]


def _is_remote(host: str | None) -> bool:
    with suppress(ValueError):
        return not ip_address(host or "").is_loopback
    return host not in (None, "localhost")


async def _ask_once(endpoint: Endpoint, slot: int, timeout: float, *command: str) -> tuple[str | None, Any]:
    """The host that answered, if it has one, and its reply, or None if it refuses the command."""
    try:
        with SilenceTimeout(timeout):
            connection = await endpoint.dial(slot)
            try:
                reply = await ask(connection, *command)
            except ResponseError:
                reply = None
            finally:
                await hang_up(connection)
    except (RedisError, OSError) as error:
        raise Unavailable(f"no answer to {command[0]} from {endpoint.label} ({str(error) or 'timed out'})") from error
    return getattr(connection, "host", None), reply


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
