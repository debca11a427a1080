"""The primary that a set of Sentinels names."""

import asyncio
from contextlib import suppress

from redis import exceptions
from redis.asyncio.connection import AbstractConnection

from .base import Endpoint
from .connections import Options, ask, ask_once, connect, first_answer, hang_up

_RESUBSCRIBE = 1.0


class Sentinels(Endpoint):
    def __init__(self, label: str, options: Options, sentinels: list[Options], service: str) -> None:
        super().__init__(label, options)
        self._sentinels = sentinels
        self._service = service

    async def dial(self, slot: int) -> AbstractConnection:
        # Another comes first each time, since one that is cut off from the rest goes on naming the old primary.
        self._sentinels = [*self._sentinels[1:], self._sentinels[0]]
        address = await first_answer(self._primary_known_to, self._sentinels)
        connection = await connect(self._options | address)
        try:
            with suppress(exceptions.ResponseError):  # An ACL may forbid ROLE. A replica still refuses each write.
                if (await ask(connection, "ROLE"))[0] != "master":
                    raise exceptions.ConnectionError("a Sentinel named {host}:{port}, a replica".format(**address))
        except BaseException:
            await hang_up(connection)
            raise
        return connection

    async def count_moves(self) -> None:
        """A primary that has been replaced takes writes, which are then lost, for some ten seconds more."""
        await asyncio.gather(*map(self._hear_of_moves, self._sentinels))

    async def _primary_known_to(self, sentinel: Options) -> Options:
        address = await ask_once(sentinel, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._service)
        if not address:
            raise exceptions.ConnectionError(f"no sentinel knows a service named {self._service!r}")
        return {"host": address[0], "port": int(address[1])}

    async def _hear_of_moves(self, sentinel: Options) -> None:
        while True:
            with suppress(exceptions.RedisError, OSError):
                connection = await connect(sentinel | {"socket_keepalive": True})
                try:
                    await ask(connection, "SUBSCRIBE", "+switch-master")
                    while True:
                        match await connection.read_response():
                            case ["message", _, news] if news.split()[0] == self._service:
                                self.moves += 1
                finally:
                    await hang_up(connection)
            await asyncio.sleep(_RESUBSCRIBE)
