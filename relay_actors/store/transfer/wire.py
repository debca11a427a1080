"""Plain, pipelined commands on one shard. Nothing is resent: a transfer that fails is done again from the start."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from redis.exceptions import RedisError, ResponseError

from ...model.errors import Unavailable
from .. import keys
from ..transport.endpoints import Endpoint
from ..transport.health import describe
from ..transport.link import open_connection
from ..transport.naming import this_process
from ..transport.pipeline import Pipeline, pack
from ..transport.silence import SilenceTimeout

Command = Sequence[str | int]

_CONNECT_SECONDS = 10
_REPLY_SECONDS = 120
_QUEUED_COMMANDS = 500
_QUEUED_BYTES = 1024 * 1024


# Of the replies that redis-py has no class for, these are about the server and not about the command's arguments.
_SERVER_FAULTS = ("BUSY ", "MISCONF", "NOREPLICAS", "MASTERDOWN", "CLUSTERDOWN", "OOM", "unknown command", "max number")


class Rejected(Unavailable):
    """Redis is well, and will not take a command as it is."""


class Wire:
    def __init__(self, endpoint: Endpoint, namespace: str, index: int, tag: str) -> None:
        self.index, self.prefix = index, f"{namespace}:{{{tag}}}:"
        self._endpoint, self._slot = endpoint, keys.slot_of(tag)
        self._connection: Pipeline | None = None
        self._queued: list[list[bytes]] = []
        self._queued_bytes = 0

    async def ask(self, *command: str | int) -> Any:
        return (await self.ask_all([command]))[0]

    async def ask_all(self, commands: Sequence[Command]) -> list[Any]:
        await self.flush()
        replies: list[Any] = _text(await self._round_trip([_bytes(command) for command in commands]))
        return replies

    async def write(self, *command: str | int) -> None:
        """Send this after what is queued, some time before `flush` returns."""
        self._queued.append(_bytes(command))
        self._queued_bytes += sum(map(len, self._queued[-1]))
        if len(self._queued) >= _QUEUED_COMMANDS or self._queued_bytes >= _QUEUED_BYTES:
            await self.flush()

    async def flush(self) -> None:
        queued, self._queued, self._queued_bytes = self._queued, [], 0
        await self._round_trip(queued)

    async def names(self) -> AsyncIterator[list[str]]:
        """The shard's keys without their prefix, some at a time. Like `SCAN`, it may give one twice."""
        cursor = "0"
        while True:
            cursor, found = await self.ask("SCAN", cursor, "MATCH", self.prefix + "*", "COUNT", 500)
            if found:
                yield [key.removeprefix(self.prefix) for key in found]
            if cursor == "0":
                return

    async def close(self) -> None:
        """Drop what is queued. The next command connects again."""
        connection, self._connection, self._queued = self._connection, None, []
        if connection:
            await connection.close()

    async def _round_trip(self, commands: list[list[bytes]]) -> list[Any]:
        if not commands:
            return []
        try:
            if self._connection is None:
                with SilenceTimeout(_CONNECT_SECONDS):
                    name = f"relay-actors:transfer:{this_process()}"
                    self._connection = Pipeline(await open_connection(self._endpoint, self._slot, name), as_bytes=True)
            with SilenceTimeout(_REPLY_SECONDS, self._connection):
                replies = await self._connection.exchange([pack(tuple(command)) for command in commands])
            for reply in replies:
                if isinstance(reply, ResponseError):
                    raise reply
            return replies
        except (RedisError, OSError) as error:
            rejected = self._connection and type(error) is ResponseError and not str(error).startswith(_SERVER_FAULTS)
            await self.close()
            failure = Rejected if rejected else Unavailable
            raise failure(f"the transfer failed at {self._endpoint.label} ({describe(error)})") from None


@asynccontextmanager
async def wires(endpoint: Endpoint, namespace: str, shards: int) -> AsyncIterator[list[Wire]]:
    opened = [Wire(endpoint, namespace, index, tag) for index, tag in enumerate(keys.tags(shards))]
    try:
        yield opened
    finally:
        for wire in opened:
            await wire.close()


def _bytes(command: Command) -> list[bytes]:
    return [str(part).encode(errors="surrogateescape") for part in command]


def _text(reply: Any) -> Any:
    if isinstance(reply, bytes):
        return reply.decode(errors="surrogateescape")
    return [_text(part) for part in reply] if isinstance(reply, list) else reply
