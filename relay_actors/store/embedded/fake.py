"""fakeredis on a unix socket, for machines with no Redis. It speaks RESP2, and runs in the server's folder.

    fake.py SOCKET

fakeredis's own server takes only TCP, which every user of the machine could reach, and drops the connection when a
script raises an error.
"""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import closing, suppress
from typing import NoReturn

import hiredis
import redis
from fakeredis import FakeAsyncRedisConnection, FakeServer
from fakeredis.aioredis import FakeReader, FakeWriter

from relay_actors.store.embedded.aof import AppendOnlyFile, RecordingSocket

# redis-py takes these codes off the message when it picks the class, and the client needs them to do the same.
_ERROR_CODES: dict[type[Exception], str] = {
    redis.exceptions.NoScriptError: "NOSCRIPT",
    redis.exceptions.ExecAbortError: "EXECABORT",
    redis.exceptions.OutOfMemoryError: "OOM",
}


class _Connection(FakeAsyncRedisConnection):
    aof: AppendOnlyFile

    async def _connect(self) -> None:
        socket = self._sock = RecordingSocket(self._server, self.db, client_class=self._client_class)
        socket.aof = self.aof
        self._reader, self._writer = FakeReader(socket), FakeWriter(socket)


class Server:
    def __init__(self) -> None:
        self._data = FakeServer(version=(7, 0))
        self._aof: AppendOnlyFile | None = None
        self._stop = asyncio.Event()
        self._connected = 0
        self._ever_connected = 0

    async def serve(self, socket: str) -> None:
        listener = await asyncio.start_unix_server(self._serve_client, socket, backlog=511)
        try:
            self._aof = await asyncio.to_thread(AppendOnlyFile, self._data)
        except OSError as error:
            _give_up(str(error))
        except Exception as error:
            _give_up(
                f"fakeredis cannot read this data ({error}), and has left it as it is. "
                "Put redis-server or valkey-server (7.0 or later) on PATH, or name another directory"
            )
        while not self._stop.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stop.wait(), 1)
            self._aof.sync()
        listener.close()

    async def _serve_client(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._aof is None:
            with closing(writer):
                async for _ in _commands(reader):
                    writer.write(b"-LOADING the data is being loaded\r\n")
            return
        self._connected += 1
        self._ever_connected += 1
        fake = _Connection(server=self._data, protocol=2)
        fake.aof = self._aof
        try:
            await fake.connect()  # type: ignore[no-untyped-call]
            # Replies have a task of their own because a subscriber gets them without asking.
            replies = asyncio.create_task(_send_replies(fake, writer))
            try:
                async for command in _commands(reader):
                    await self._run(command, fake, writer)
            finally:
                replies.cancel()
        finally:
            self._connected -= 1
            writer.close()
            await fake.disconnect()

    async def _run(self, command: list[bytes], fake: FakeAsyncRedisConnection, writer: asyncio.StreamWriter) -> None:
        match [word.upper() for word in command[:1]], command[1:]:
            case [b"SHUTDOWN"], _:
                self._stop.set()
            case [b"HELLO"], [b"3", *_]:
                writer.write(b"-NOPROTO this server speaks only RESP2\r\n")
            case [b"INFO"], _:  # fakeredis has none; ECHO keeps the reply's place in a pipeline
                await fake.send_command("ECHO", self._info())
            case _:
                # Word by word, because fakeredis copies all that is left of its input after each word.
                await fake.send_packed_command([b"*%d\r\n" % len(command), *map(_encode, command)])

    def _info(self) -> str:
        return (
            "redis_version:7.0.0\r\nredis_mode:standalone\r\ncluster_enabled:0\r\naof_enabled:1\r\n"
            f"process_id:{os.getpid()}\r\n"
            f"connected_clients:{self._connected}\r\ntotal_connections_received:{self._ever_connected}\r\n"
        )


def _give_up(reason: str) -> NoReturn:
    """The launcher shows the log's last lines, so asyncio's complaints about clients cut off must not follow."""
    print(reason, file=sys.stderr, flush=True)
    os._exit(1)


async def _commands(reader: asyncio.StreamReader) -> AsyncIterator[list[bytes]]:
    parser = hiredis.Reader()
    with suppress(ConnectionError):
        while data := await reader.read(1 << 20):
            parser.feed(data)
            while (command := parser.gets()) is not False:
                yield command


async def _send_replies(fake: FakeAsyncRedisConnection, writer: asyncio.StreamWriter) -> None:
    while not writer.is_closing():
        try:
            reply = await fake.read_response()
        except redis.ResponseError as error:
            reply = error
        writer.write(_encode(reply))


def _encode(reply: object) -> bytes:
    match reply:
        case None:
            return b"$-1\r\n"
        case bytes():
            return b"$%d\r\n%b\r\n" % (len(reply), reply)
        case int():
            return b":%d\r\n" % reply
        case list():
            return b"*%d\r\n%b" % (len(reply), b"".join(map(_encode, reply)))
        case Exception():
            message = " ".join(str(reply).splitlines())  # a Lua traceback has several
            return f"-{_ERROR_CODES.get(type(reply), 'ERR')} {message}\r\n".encode(errors="replace")
        case _:
            return _encode(str(reply).encode())


if __name__ == "__main__":
    asyncio.run(Server().serve(sys.argv[1]))
