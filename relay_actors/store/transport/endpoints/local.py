"""Servers that need no setting up: `embedded://` and `memory://`."""

import asyncio
from pathlib import Path
from weakref import WeakValueDictionary

from redis.asyncio.connection import AbstractConnection, UnixDomainSocketConnection

from .base import Endpoint
from .connections import connect

simulated: WeakValueDictionary[str, Endpoint] = WeakValueDictionary()
"""By URL, the `memory://` servers that tests have set up with a clock of their own."""


class Embedded(Endpoint):
    """A private server, started again whenever it is found gone."""

    start_up = 25.0
    """It starts two processes and loads its data, which is slow on a busy machine."""

    def __init__(self, label: str, directory: Path) -> None:
        super().__init__(label, {"connection_class": UnixDomainSocketConnection})
        from ...embedded.home import home_in

        self._directory, self.folder = directory, home_in(directory)

    @property
    def exists(self) -> bool:
        from ...embedded.home import has_home

        return has_home(self._directory)

    async def dial(self, slot: int) -> AbstractConnection:
        from ...embedded import ensure_server

        return await connect(self._options | {"path": await asyncio.to_thread(ensure_server, self._directory)})


class Memory(Endpoint):
    """fakeredis in this process."""

    def __init__(self, label: str, name: str) -> None:
        from fakeredis import FakeServer
        from fakeredis.aioredis import FakeAsyncRedisConnection

        server = FakeServer.get_server(f"relay_actors:{name}", (7,), "redis") if name else FakeServer(version=(7,))
        super().__init__(label, {"connection_class": FakeAsyncRedisConnection, "server": server})

    @property
    def default_shards(self) -> int:
        return 4
