"""The limit: four bare stream commands for each call on raw sockets, with no ids, leases, validation or trimming."""

import asyncio
import json
from collections import deque
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import hiredis

from . import payload


class Connection(asyncio.Protocol):
    def __init__(self):
        self.reader, self.waiting, self.outgoing = hiredis.Reader(), deque(), []

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.reader.feed(data)
        while (reply := self.reader.gets()) is not False:
            if future := self.waiting.popleft():
                future.set_result(reply)

    def send(self, *command, future=None):
        if not self.outgoing:
            asyncio.get_running_loop().call_soon(self.flush)
        self.outgoing.append(hiredis.pack_command(command))
        self.waiting.append(future)
        return future

    def ask(self, *command):
        return self.send(*command, future=asyncio.get_running_loop().create_future())

    def flush(self):
        self.transport.write(b"".join(self.outgoing))
        self.outgoing.clear()


async def connect(url):
    address = urlsplit(url)
    return (await asyncio.get_running_loop().create_connection(Connection, address.hostname, address.port))[1]


async def serve(url):
    redis = await connect(url)
    await redis.ask("XGROUP", "CREATE", "calls", "workers", "0", "MKSTREAM")
    while True:
        [(_, entries)] = await redis.ask(
            "XREADGROUP", "GROUP", "workers", "w", "COUNT", 64, "BLOCK", 0, "STREAMS", "calls", ">"
        )
        for _, (_, value) in entries:
            redis.send("XADD", "results", "*", "value", json.dumps(json.loads(value)))
        redis.send("XACK", "calls", "workers", *(entry for entry, _ in entries))


@asynccontextmanager
async def client(url):
    sender, reader, waiting = await connect(url), await connect(url), {}

    async def read():
        position = "0"
        while True:
            [(_, entries)] = await reader.ask("XREAD", "COUNT", 64, "BLOCK", 0, "STREAMS", "results", position)
            for _, (_, value) in entries:
                number = json.loads(value)["number"]
                waiting.pop(number).set_result(number)
            position = entries[-1][0]

    def call(number):
        sender.send("XADD", "calls", "*", "value", json.dumps(payload(number)))
        return waiting.setdefault(number, asyncio.get_running_loop().create_future())

    reading = asyncio.create_task(read())
    yield call
    reading.cancel()
