"""Single redis-py connections, with no pool and no retries."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from redis import exceptions
from redis.asyncio import ConnectionPool
from redis.asyncio.connection import AbstractConnection

from .credentials import fetch_credentials
from .forks import keep_from_forks

T = TypeVar("T")
Options = dict[str, Any]

# Timeouts are the caller's: redis-py's own would end a subscriber that is merely idle.
_ALWAYS: Options = {"protocol": 2, "decode_responses": True, "encoding_errors": "replace", "socket_timeout": None}
_HEAD_START = 0.25


def unconnected(options: Options) -> AbstractConnection:
    connection: AbstractConnection = ConnectionPool(**options | _ALWAYS).make_connection()  # type: ignore[no-untyped-call]
    return connection


async def connect(options: Options) -> AbstractConnection:
    if provider := options.get("credential_provider"):
        options = options | {"credential_provider": None} | await fetch_credentials(provider)
    connection = unconnected(options)
    try:
        await connection.connect()  # type: ignore[no-untyped-call]
        keep_from_forks(connection)
    except BaseException:
        await hang_up(connection)
        raise
    return connection


async def ask(connection: AbstractConnection, *command: str | int) -> Any:
    await connection.send_command(*command)
    return await connection.read_response()


async def hang_up(connection: AbstractConnection) -> None:
    with suppress(exceptions.RedisError, OSError):
        await connection.disconnect(nowait=True)


async def ask_once(options: Options, *command: str) -> Any:
    connection = await connect(options)
    try:
        return await ask(connection, *command)
    finally:
        await hang_up(connection)


async def first_answer(question: Callable[[Options], Awaitable[T]], peers: Sequence[Options]) -> T:
    """Asks the next peer as soon as one fails or is slow, since a dead host may never say so. Raises the last error."""
    unasked, started = list(peers), list[asyncio.Future[T]]()
    try:
        while True:
            if unasked:
                started.append(asyncio.ensure_future(question(unasked.pop(0))))
            done, _ = await asyncio.wait(
                started, timeout=_HEAD_START if unasked else None, return_when=asyncio.FIRST_COMPLETED
            )
            for asked in done:
                started.remove(asked)
                if not asked.exception() or not (started or unasked):
                    return asked.result()
    finally:
        for asked in started:
            asked.cancel()
        await asyncio.gather(*started, return_exceptions=True)
