"""`Pipeline`: commands out and replies in, on a connection that redis-py has made and logged in.

redis-py reads through a stream, with several coroutines and a turn of the loop for each reply. This takes the socket
over, and parses what comes as it comes.
"""

import asyncio
import fcntl
import sys
import termios
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, cast

import hiredis
from redis import exceptions
from redis.asyncio.connection import AbstractConnection, DefaultParser

from .endpoints import hang_up

pack: Callable[[Any], bytes] = hiredis.pack_command
"""A command, from a tuple of its words."""


class Pipeline(asyncio.Protocol):
    """One exchange at a time, or one listener. A reply that is an error comes as a value, and others come as text.

    fakeredis has no socket, so there a task reads the replies, and `received` and `unsent` show no movement.
    """

    def __init__(self, connection: AbstractConnection, *, as_bytes: bool = False) -> None:
        self.received = 0
        self._connection, self._loop = connection, asyncio.get_running_loop()
        self._replies: list[Any] = []
        self._due = 0
        self._take: Callable[[Any], None] = self._collect
        self._awaited: asyncio.Future[list[Any]] | None = None
        self._error: BaseException | None = None
        self._transport: asyncio.WriteTransport | None = None
        self._reading: asyncio.Task[None] | None = None
        reader, writer = cast(tuple[asyncio.StreamReader, Any], (connection._reader, connection._writer))
        self._write = writer.writelines
        if isinstance(writer, asyncio.StreamWriter):
            text: dict[str, Any] = {} if as_bytes else {"encoding": "utf-8", "errors": "replace"}
            self._parser = hiredis.Reader(exceptions.InvalidResponse, DefaultParser.parse_error, **text)
            self._transport = writer.transport
            if reader.at_eof() or self._transport.is_closing():
                self.connection_lost(None)
            else:
                self._transport.set_protocol(self)
        else:
            self._reading = self._loop.create_task(self._read_in_process(as_bytes))

    def send(self, packed: Sequence[bytes]) -> None:
        if self._error or (self._transport and self._transport.is_closing()):
            raise self._error or exceptions.ConnectionError("the connection is closed")
        self._write(packed)

    def exchange(self, packed: Sequence[bytes]) -> asyncio.Future[list[Any]]:
        """Their replies. If the wait for them is given up, the connection must be closed."""
        self.send(packed)
        self._replies, self._due, self._awaited = [], len(packed), self._loop.create_future()
        if not packed:
            self._awaited.set_result([])
        return self._awaited

    async def listen(self, listener: Callable[[Any], None]) -> None:
        """Give it every reply, until it or the connection fails."""
        if self._error:
            raise self._error
        self._take, self._awaited = listener, self._loop.create_future()
        await self._awaited

    def unsent(self) -> int:
        """The bytes that the peer has not acknowledged. The kernel alone may hold megabytes of them."""
        if self._transport is None or self._transport.is_closing():
            return 0
        in_kernel = bytes(4)
        with suppress(OSError):  # Only Linux tells.
            in_kernel = fcntl.ioctl(self._transport.get_extra_info("socket").fileno(), termios.TIOCOUTQ, in_kernel)
        return self._transport.get_write_buffer_size() + int.from_bytes(in_kernel, sys.byteorder)

    async def close(self) -> None:
        self._take = self._collect
        if self._transport and self.unsent():
            self._transport.abort()  # One that is merely closed stays open until it has sent everything.
        if self._reading:
            self._reading.cancel()
        await hang_up(self._connection)
        if self._reading:
            await asyncio.wait([self._reading])

    def data_received(self, data: bytes) -> None:
        self.received += len(data)
        self._parser.feed(data)
        try:
            while (reply := self._parser.gets()) is not False:
                self._take(reply)
        except Exception as error:
            self._fail(error)

    def connection_lost(self, error: Exception | None) -> None:
        self._fail(exceptions.ConnectionError(str(error or "Connection closed by server.")))

    async def _read_in_process(self, as_bytes: bool) -> None:
        try:
            while True:
                try:
                    reply = await self._connection.read_response(disable_decoding=as_bytes)
                except exceptions.ResponseError as refusal:
                    reply = refusal
                self._take(reply)
        except Exception as error:
            self._fail(error)

    def _collect(self, reply: Any) -> None:
        if isinstance(reply, exceptions.ConnectionError):  # Such as LOADING.
            raise reply
        self._replies.append(reply)
        if len(self._replies) == self._due and self._awaited and not self._awaited.done():
            replies, self._replies = self._replies, []
            self._awaited.set_result(replies)
            self._awaited = None

    def _fail(self, error: Exception) -> None:
        self._error = self._error or error
        if self._awaited and not self._awaited.done():
            self._awaited.set_exception(error)
