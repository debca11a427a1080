"""The archive of a run: its faults, and what it holds at the end, read with none of the library's code."""

import asyncio
import json
import re
import zlib

import asyncpg

from tests.support.postgres import Postgres
from tests.support.proxy import Proxy

REFERENCE = re.compile(r'relay:\w{16}:(\w{64}):\d{10}"')


class Archive:
    def __init__(self, cleanup, lease):
        self._server, self._lease = cleanup.enter_context(Postgres()), lease
        self._proxy = cleanup.enter_context(Proxy(self._server.port))
        self.url = self._server.url(port=self._proxy.port)

    async def restart_archive(self, chance):
        await self.stop_archive(-1)

    async def stop_archive(self, chance):
        await asyncio.to_thread(self._server.stop)
        await asyncio.sleep(self._lease * (1 + chance))
        await asyncio.to_thread(self._server.start)

    async def cut_archive_off(self, chance):
        await asyncio.to_thread(self._proxy.swallow if chance < 0.5 else self._proxy.hold)
        await asyncio.sleep(self._lease * (1 + chance))
        await asyncio.to_thread(self._proxy.heal)

    async def contents(self):
        connection = await asyncpg.connect(self._server.url())
        try:
            segments = await connection.fetch("SELECT id, previous, entries FROM relay_segments")
            return Contents(segments, await connection.fetch("SELECT digest, data FROM relay_payloads"))
        finally:
            await connection.close()


class Contents:
    def __init__(self, segments=(), payloads=()):
        self.segments = {id: (previous, entries) for id, previous, entries in segments}
        self.payloads = dict(map(tuple, payloads))
        self.used = 0

    def log(self, segment):
        """The entries up to the end of that segment."""
        entries = []
        while segment:
            segment, packed = self.segments[segment]
            entries[:0] = (fields for _, fields in json.loads(zlib.decompress(packed)))
            self.used += 1
        return entries

    def whole(self, fields):
        return {
            name: zlib.decompress(self.payloads[found[1]]).decode() if (found := REFERENCE.fullmatch(text)) else text
            for name, text in fields.items()
        }
