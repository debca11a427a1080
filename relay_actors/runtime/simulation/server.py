"""fakeredis on a clock of its own, with connections that can be cut.

fakeredis reads `time.time()`. Patching that would move every other test's time too, so the three places where the
engine meets the server's time are overridden instead: `TIME`, the ids of stream entries, and expiry.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from fakeredis import FakeRedis, FakeServer
from fakeredis.aioredis import AsyncFakeSocket, FakeAsyncRedisConnection, FakeReader, FakeWriter

from ...model.events.entries import Fields
from ...store import keys
from ...store.commands.base import pairs
from ...store.transport.endpoints import Endpoint
from ...store.transport.endpoints.local import simulated
from .clock import SkippingClock


class Server:
    """`commands` counts what it has been sent. `on_append` gets each new stream entry, in the script that adds it."""

    def __init__(self, clock: SkippingClock, on_append: Callable[["Wire", Fields], None]) -> None:
        self.clock, self.on_append = clock, on_append
        self.fake = FakeServer(version=(7,))
        self.commands = 0
        self.lock = threading.Lock()
        self._direct = FakeRedis(server=self.fake, protocol=2, decode_responses=True)

    @contextmanager
    def paused(self) -> Iterator[Any]:
        """A client for keys that do not expire. Until the block ends no other is served, not even a lease's thread."""
        with self.lock:
            yield self._direct


class Wire(Endpoint):
    """A way to the server, under a URL of its own. Once it is `cut`, nothing passes either way."""

    def __init__(self, server: Server) -> None:
        super().__init__(f"memory://{keys.new_id()}", {"connection_class": _Connection, "server": server.fake})
        self.server, self.clock, self.cut = server, server.clock, False
        self._options["wire"] = self
        simulated[self.label] = self

    @property
    def default_shards(self) -> int:
        return 4


class _Connection(FakeAsyncRedisConnection):
    def __init__(self, *, wire: Wire, **options: Any) -> None:
        super().__init__(**options)
        self._wire = wire

    async def _connect(self) -> None:
        socket = self._sock = _Socket(self._server, self.db, client_class=self._client_class)
        socket.wire = self._wire
        self._reader, self._writer = FakeReader(socket), FakeWriter(socket)


class _Socket(AsyncFakeSocket):
    wire: Wire

    def _process_command(self, fields: list[bytes]) -> None:
        with self.wire.server.lock:
            if not self.wire.cut:
                self.wire.server.commands += 1
                super()._process_command(fields)

    def put_response(self, msg: Any) -> None:
        if not self.wire.cut:
            super().put_response(msg)

    def _run_command(self, func: Any, sig: Any, args: list[Any], from_script: bool) -> Any:
        server = self.wire.server
        now = self._db.time = server.clock.time()
        if sig.name == "time":
            return [b"%d" % part for part in divmod(int(now * 1e6), 1_000_000)]
        if sig.name == "xadd" and b"*" in args:
            at = args.index(b"*")
            args = [*args[:at], b"%d-*" % (now * 1000), *args[at + 1 :]]
            server.on_append(self.wire, pairs([each.decode(errors="replace") for each in args[at + 1 :]]))
        return super()._run_command(func, sig, args, from_script)
