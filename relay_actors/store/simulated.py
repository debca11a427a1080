"""The server behind users' tests: fakeredis on a clock of its own, with connections that can be cut.

fakeredis reads `time.time()`. Patching that would move every other test's time too, so the three places where the
engine meets the server's time are overridden instead: `TIME`, the ids of stream entries, and expiry.
"""

import threading
from collections.abc import Callable
from typing import Any

from fakeredis import FakeRedis, FakeServer
from fakeredis.aioredis import AsyncFakeSocket, FakeAsyncRedisConnection, FakeReader, FakeWriter

from ..model.events.entries import Fields
from . import keys
from .clock import Clock
from .commands.base import pairs
from .ids import new_id
from .queues import SWEEPS
from .transport.endpoints import Endpoint
from .transport.endpoints.local import simulated

_SHARDS = 4


class SimulatedServer:
    """`commands` counts what it has been sent. `on_append` gets each new stream entry, in the script that adds it."""

    def __init__(self, clock: Clock, on_append: Callable[["Wire", Fields], None]) -> None:
        self.clock, self.on_append = clock, on_append
        self.fake = FakeServer(version=(7,))
        self.commands = 0
        self.lock = threading.Lock()
        """While it is held no client is served, not even a lease's thread."""
        self._direct: Any = FakeRedis(server=self.fake, protocol=2, decode_responses=True)

    def expire_lease(self, namespace: str, worker: str) -> None:
        with self.lock:
            for leases in _keys(namespace, "workers"):
                self._direct.zadd(leases, {worker: 1}, xx=True)

    def timers(self, namespace: str) -> list[float]:
        """When the first timer of each shard is due, in seconds."""
        with self.lock:
            firsts = [self._direct.zrange(timers, 0, 0, withscores=True) for timers in _keys(namespace, "timers")]
        return [due / 1000 for first in firsts for _, due in first]

    def follow_clock(self, namespace: str, skipped: float) -> None:
        """Under `lock`, after a skip: put every lease forward too, and tell the workers of timers that are due."""
        redis, per_shard = self._direct, zip(_keys(namespace, "workers"), _keys(namespace, "timers"), strict=True)
        for shard, (leases, timers) in enumerate(per_shard):
            due = redis.zcount(timers, "-inf", self.clock.time() * 1000)
            for worker, ends in redis.zrange(leases, 1, "+inf", byscore=True, withscores=True):
                redis.zadd(leases, {worker: round(ends + skipped * 1000)})
                if due:
                    redis.publish(f"{namespace}:to:{worker}", f"work\t{shard}\t{SWEEPS}")


def _keys(namespace: str, name: str) -> list[str]:
    return [f"{namespace}:{{{tag}}}:{name}" for tag in keys.tags(_SHARDS)]


class Wire(Endpoint):
    """A way to the server, under a URL of its own. Once it is `cut`, nothing passes either way."""

    def __init__(self, server: SimulatedServer) -> None:
        super().__init__(f"memory://{new_id()}", {"connection_class": _Connection, "server": server.fake})
        self.server, self.clock, self.cut = server, server.clock, False
        self._options["wire"] = self
        simulated[self.label] = self

    @property
    def default_shards(self) -> int:
        return _SHARDS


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
