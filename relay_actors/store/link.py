"""One connection's worth of script calls: pipelined, with each script loaded as it is first needed."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import hiredis
from redis import exceptions
from redis.asyncio.connection import AbstractConnection

from ..model.errors import LimitExceeded, RelayError, Unavailable
from ..model.settings import Settings
from . import keys, scripts
from .endpoints import Endpoint, ask, hang_up

Call = tuple[str, Sequence[str], Sequence[bytes]]
"""A script's name, its keys and its arguments."""

# The server is there but cannot serve this slot just now: a failover, a migration, a restart.
_PASSING_ERRORS = (exceptions.AskError, exceptions.TryAgainError, exceptions.ClusterDownError, exceptions.ReadOnlyError)
_PASSING_PREFIXES = ("BUSY", "NOREPLICAS", "MASTERDOWN", "UNBLOCKED", "MISCONF", "READONLY", "CLUSTERDOWN")
_pack: Callable[[Any], bytes] = hiredis.pack_command  # The asyncio client packs in Python, many times slower.
_CONFIRM_MS = 1500
_TOUCH = "#!lua flags=allow-oom\nreturn redis.call('SET', KEYS[1], '', 'PX', 1000)"

OUTAGES = (exceptions.ConnectionError, exceptions.TimeoutError, exceptions.InvalidResponse, OSError)
"""What is worth another attempt. `TimeoutError` is an `OSError`."""


async def open_connection(endpoint: Endpoint, slot: int, name: str) -> AbstractConnection:
    try:
        connection = await endpoint.dial(slot)
    except (exceptions.AuthenticationError, exceptions.ResponseError) as error:
        raise Unavailable(f"{endpoint.label} refused the connection: {error}") from None
    try:
        with suppress(exceptions.ResponseError):  # A name is a courtesy to operators; an ACL may forbid it.
            await ask(connection, "CLIENT", "SETNAME", name)
    except exceptions.AuthenticationError as error:
        await hang_up(connection)
        raise Unavailable(f"{endpoint.label} refused the connection: {error}") from None
    except BaseException:
        await hang_up(connection)
        raise
    return connection


class Link:
    def __init__(self, endpoint: Endpoint, prefix: str, slot: int, name: str, settings: Settings) -> None:
        self.connections_made = 0
        self._endpoint, self._prefix, self._slot, self._name, self._settings = endpoint, prefix, slot, name, settings
        self._connection: AbstractConnection | None = None
        self._loaded: set[str] = set()
        self._shebang = False

    async def run(self, calls: Sequence[Call], timeout: float) -> list[Any]:
        """For each call its replies, a `RelayError`, or None to send it again. Raises one of `OUTAGES`."""
        try:
            async with asyncio.timeout(timeout):
                connection = self._connection or await self._connect()
                await connection.send_packed_command([self._pack(*call) for call in calls], check_health=False)
                replies = [await self._read(connection, call[0]) for call in calls]
                if self._settings.wait_for_replicas or self._settings.wait_for_fsync:
                    await self._wait_until_safe(connection)
                return replies
        except BaseException:
            await self.close()
            raise

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await hang_up(connection)

    async def _connect(self) -> AbstractConnection:
        connection = self._connection = await open_connection(self._endpoint, self._slot, self._name)
        self._loaded.clear()
        try:
            self._shebang = await ask(connection, "EVAL", "#!lua flags=no-writes\nreturn 1", 0) == 1
        except exceptions.ResponseError as error:
            _raise_if_passing(error)
            self._shebang = False
        self.connections_made += 1
        return connection

    def _pack(self, name: str, declared: Sequence[str], arguments: Sequence[bytes]) -> bytes:
        script = scripts.load(name, self._shebang)
        head = ("EVALSHA", script.sha) if name in self._loaded else ("EVAL", script.source)
        self._loaded.add(name)
        return _pack((*head, len(declared), *declared, *arguments))

    async def _read(self, connection: AbstractConnection, name: str) -> Any:
        try:
            return await connection.read_response()
        except exceptions.NoScriptError:
            self._loaded.discard(name)
            return None
        except exceptions.OutOfMemoryError:
            return LimitExceeded(
                f"{self._endpoint.label} is at its maxmemory and takes no new work; what it has accepted will finish"
            )
        except exceptions.NoPermissionError as error:
            return Unavailable(f"{self._endpoint.label} does not let this user do that: {error}")
        except exceptions.ResponseError as error:
            _raise_if_passing(error)
            hint = "" if self._shebang else " Redis or Valkey 7.0 or later is needed."
            return RelayError(f"{self._endpoint.label} could not run the script {name!r}: {error}.{hint}")

    async def _wait_until_safe(self, connection: AbstractConnection) -> None:
        """Both commands cover only what this connection wrote, and a resent batch may have written nothing."""
        replicas = self._settings.wait_for_replicas
        try:
            await ask(connection, "EVAL", _TOUCH, 1, self._prefix + keys.CONFIRMED)
            if self._settings.wait_for_fsync:
                local, copies = await ask(connection, "WAITAOF", 1, replicas, _CONFIRM_MS)
            else:
                local, copies = 1, await ask(connection, "WAIT", replicas, _CONFIRM_MS)
        except exceptions.ResponseError as error:
            _raise_if_passing(error)
            raise Unavailable(
                f"{self._endpoint.label} cannot confirm writes: {error}. "
                "wait_for_fsync needs Redis 7.2 or later with appendonly on."
            ) from None
        if not local or copies < replicas:
            raise exceptions.ConnectionError(
                f"a write reached {copies} of {replicas} replicas" if local else "no fsync"
            )


def _raise_if_passing(error: exceptions.ResponseError) -> None:
    if isinstance(error, _PASSING_ERRORS) or str(error).startswith(_PASSING_PREFIXES):
        raise exceptions.ConnectionError(f"{type(error).__name__}: {error}") from None
