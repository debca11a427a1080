"""One connection's worth of script calls: pipelined, with each script loaded as it is first needed."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import compress
from typing import Any

from redis import exceptions
from redis.asyncio.connection import AbstractConnection

from ...model.errors import LimitExceeded, RelayError, Unavailable
from ...model.settings import Settings
from .. import keys, scripts
from .endpoints import Endpoint, ask, hang_up
from .health import describe
from .pipeline import Pipeline, pack
from .silence import SilenceTimeout

Call = tuple[str, Sequence[str], Sequence[bytes | str]]
"""A script's name, its keys and its arguments."""

# The server is there but cannot serve this slot just now: a failover, a migration, a restart.
_PASSING_ERRORS = (exceptions.AskError, exceptions.TryAgainError, exceptions.ClusterDownError, exceptions.ReadOnlyError)
# Which of them have a class of their own depends on the release of redis-py; the others keep their code in the text.
_PASSING_CODES = frozenset(
    {"ASK", "MOVED", "TRYAGAIN", "CLUSTERDOWN", "READONLY", "MASTERDOWN", "NOREPLICAS", "BUSY", "UNBLOCKED", "MISCONF"}
)
_CONFIRM_MS = 1500
_LARGE = 64 * 1024
_LEAST_BULK_LIMIT = 1024 * 1024
_MOST_DOUBLINGS = 6
_PROBE = "#!lua flags=no-writes\nreturn redis.pcall('TIME').err or 1"
_TOUCH = "#!lua flags=allow-oom\nreturn redis.call('SET', KEYS[1], '', 'PX', 1000)"

OUTAGES = (exceptions.ConnectionError, exceptions.TimeoutError, exceptions.InvalidResponse, OSError)
"""What is worth another attempt. `TimeoutError` is an `OSError`."""


async def open_connection(endpoint: Endpoint, slot: int, name: str) -> AbstractConnection:
    """Raises one of `OUTAGES`, or `Unavailable` if the server turns this client away."""
    try:
        connection = await endpoint.dial(slot)
        try:
            with suppress(exceptions.ResponseError):  # A name is a courtesy to operators; an ACL may forbid it.
                await ask(connection, "CLIENT", "SETNAME", name)
        except BaseException:
            await hang_up(connection)
            raise
    except (exceptions.AuthenticationError, exceptions.ResponseError) as error:
        _raise_if_passing(error)
        raise Unavailable(f"{endpoint.label} refused the connection: {describe(error)}") from None
    return connection


class Link:
    """The connection to one shard's primary. It is made again when it fails, or when the primary moves."""

    def __init__(self, endpoint: Endpoint, prefix: str, slot: int, name: str, settings: Settings) -> None:
        self.connections_made = 0
        self._endpoint, self._prefix, self._slot, self._name, self._settings = endpoint, prefix, slot, name, settings
        self._connection: Pipeline | None = None
        self._loaded: set[str] = set()
        self._stalls = 0
        self._shebang = False
        self._moves = endpoint.moves

    async def run(self, calls: Sequence[Call], timeout: float) -> list[Any]:
        """For each call its replies, a `RelayError`, or None to send it again.

        Raises one of `OUTAGES`: `TimeoutError` once no byte has moved for `timeout` seconds.
        """
        try:
            if self._moves != self._endpoint.moves:
                await self.close()
            connection = self._connection or await self._connect(timeout)
            packed = [self._pack(*call) for call in calls]
            if sum(map(len, packed)) < _LARGE:
                replies = await self._exchange(connection, calls, packed, timeout)
            else:
                replies = await self._exchange_large(connection, calls, packed, timeout)
            if self._settings.wait_for_replicas or self._settings.wait_for_fsync:
                with SilenceTimeout(timeout + _CONFIRM_MS / 1000, connection):
                    await self._wait_until_safe(connection)
            return replies
        except BaseException:
            await self.close()
            raise

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()

    async def _connect(self, timeout: float) -> Pipeline:
        self._moves = self._endpoint.moves
        try:
            with SilenceTimeout(timeout):
                connection = self._connection = Pipeline(await open_connection(self._endpoint, self._slot, self._name))
        except Unavailable as refusal:
            if not self._endpoint.has_admitted:
                raise
            # The credentials have worked, so they may be in mid-rotation, or a server is back before its users are.
            raise exceptions.ConnectionError(str(refusal)) from None
        self._endpoint.has_admitted = True
        self._longest_argument = _LEAST_BULK_LIMIT
        self._loaded.clear()
        with SilenceTimeout(timeout, connection):
            [probed] = await _ask(connection, ("EVAL", _PROBE, 0))
        if isinstance(probed, str):
            raise Unavailable(
                f"{self._endpoint.label} does not let scripts call TIME, which leases and timers need ({probed}). "
                "Add the ACL rule +time, or use a server that allows it."
            )
        self._shebang = probed == 1
        self.connections_made += 1
        return connection

    async def _exchange(
        self, connection: Pipeline, calls: Sequence[Call], packed: list[bytes], timeout: float
    ) -> list[Any]:
        sent = connection.exchange(packed)
        with SilenceTimeout(timeout, connection):
            replies = await sent
        for at, reply in enumerate(replies):
            if isinstance(reply, exceptions.ResponseError):
                replies[at] = self._refusal_in(reply, calls[at][0])
        return replies

    async def _exchange_large(
        self, connection: Pipeline, calls: Sequence[Call], packed: list[bytes], timeout: float
    ) -> list[Any]:
        """Leaves out any call that the server would hang up on, which would otherwise be sent again for ever."""
        with SilenceTimeout(timeout, connection):
            refusals = [await self._refusal_of(connection, call) for call in calls]
        fits = [refusal is None for refusal in refusals]
        calls, packed = list(compress(calls, fits)), list(compress(packed, fits))
        # A tunnel may take a request whole and pass it on slowly, unseen, so each stall doubles the next timeout.
        try:
            replies = iter(await self._exchange(connection, calls, packed, timeout * 2**self._stalls))
        except TimeoutError:
            self._stalls = min(self._stalls + 1, _MOST_DOUBLINGS)
            raise
        self._stalls = 0
        return [refusal or next(replies) for refusal in refusals]

    async def _refusal_of(self, connection: Pipeline, call: Call) -> LimitExceeded | None:
        """`GETBIT` refuses an offset past `proto-max-bulk-len`, and so tells the limit where `CONFIG` is forbidden."""
        size = max((len(each if isinstance(each, bytes) else each.encode()) for each in call[2]), default=0)
        if size > self._longest_argument:
            [reply] = await _ask(connection, ("GETBIT", self._prefix + keys.CONFIRMED, 8 * size - 1))
            if "out of range" in str(reply):
                self._loaded.discard(call[0])
                return LimitExceeded(
                    f"{self._endpoint.label} takes no value of {size} bytes. "
                    "Raise its proto-max-bulk-len, or lower max_payload_bytes."
                )
            self._longest_argument = size
        return None

    def _pack(self, name: str, declared: Sequence[str], arguments: Sequence[bytes | str]) -> bytes:
        script = scripts.load(name, self._shebang)
        head = ("EVALSHA", script.sha) if name in self._loaded else ("EVAL", script.source)
        self._loaded.add(name)
        return pack((*head, len(declared), *declared, *arguments))

    def _refusal_in(self, error: exceptions.ResponseError, name: str) -> RelayError | None:
        match error:
            case exceptions.NoScriptError():
                self._loaded.discard(name)
                return None
            case exceptions.OutOfMemoryError():
                return LimitExceeded(f"{self._endpoint.label} is at its maxmemory")
            case exceptions.NoPermissionError():
                return Unavailable(f"{self._endpoint.label} does not let this user do that: {error}")
        _raise_if_passing(error)
        hint = "" if self._shebang else " Redis or Valkey 7.0 or later is needed."
        return RelayError(f"{self._endpoint.label} could not run the script {name!r}: {error}.{hint}")

    async def _wait_until_safe(self, connection: Pipeline) -> None:
        """Both commands cover only what this connection wrote, and a resent batch may have written nothing."""
        replicas, fsync = self._settings.wait_for_replicas, self._settings.wait_for_fsync
        touch = ("EVAL", _TOUCH, 1, self._prefix + keys.CONFIRMED)
        wait = ("WAITAOF", 1, replicas, _CONFIRM_MS) if fsync else ("WAIT", replicas, _CONFIRM_MS)
        touched, reply = await _ask(connection, touch, wait)
        if isinstance(error := touched if isinstance(touched, Exception) else reply, Exception):
            need = "wait_for_fsync needs Redis 7.2 or later with appendonly on" if fsync else "It must allow WAIT"
            raise Unavailable(f"{self._endpoint.label} cannot confirm writes: {describe(error)}. {need}.")
        local, copies = reply if fsync else (1, reply)
        if not local or copies < replicas:
            raise exceptions.ConnectionError(
                f"a write reached {copies} of {replicas} replicas" if local else "a write did not reach the disk"
            )


async def _ask(connection: Pipeline, *commands: tuple[object, ...]) -> list[Any]:
    """An error that will not pass comes as a reply."""
    replies = await connection.exchange([*map(pack, commands)])
    for reply in replies:
        if isinstance(reply, exceptions.ResponseError):
            _raise_if_passing(reply)
    return replies


def _raise_if_passing(error: exceptions.RedisError) -> None:
    if isinstance(error, _PASSING_ERRORS) or str(error).partition(" ")[0] in _PASSING_CODES:
        raise exceptions.ConnectionError(f"{type(error).__name__}: {error}") from None
