"""Wake-ups over one pub/sub connection. They are hints: whoever gets one reads the truth from a stream."""

import asyncio
import contextvars
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from redis import exceptions

from ...model.durations import backoff
from ...model.errors import Unavailable
from .endpoints import Endpoint
from .health import Health
from .link import OUTAGES, open_connection
from .pipeline import Pipeline, pack
from .silence import SilenceTimeout

log = logging.getLogger("relay_actors")

Hearer = Callable[[str | None], None]
"""Gets each message, and None whenever some may have been missed."""

# A Cluster's bus can drop a message with no sign, so every hearer is sent to read again this often.
RECHECK = 5.0
_UNSUBSCRIBED_RECHECK = 0.5


class Signals:
    """The subscriptions of one process. They are made again after an outage, and whoever listens is told to read."""

    def __init__(
        self,
        endpoint: Endpoint,
        namespace: str,
        reply_timeout: float,
        health: Health,
        name: str,
        slot: int = 0,
        longest_pause: float = 0.8,
    ) -> None:
        self._name, self._slot, self._longest_pause = name, slot, longest_pause
        self._endpoint, self._namespace, self._reply_timeout, self._health = endpoint, namespace, reply_timeout, health
        self._hearers: dict[str, dict[object, Hearer]] = {}
        self._changed = asyncio.Event()
        self._answered = asyncio.Event()
        self._refused = asyncio.Event()
        self._live: set[str] = set()
        self._failures, self._closed = 0, False
        self.subscriptions_made = 0
        self._task = asyncio.get_running_loop().create_task(self._listen_forever(), context=contextvars.Context())

    @contextmanager
    def hearing(self, topic: str, hearer: Hearer) -> Iterator[None]:
        """`hearer` gets None once the subscription is live, which covers whatever came before."""
        channel, token = f"{self._namespace}:{topic}", object()
        if channel not in self._hearers:
            self._hearers[channel] = {}
            self._changed.set()
        self._hearers[channel][token] = hearer
        try:
            yield
        finally:
            del self._hearers[channel][token]
            if not self._hearers[channel]:
                del self._hearers[channel]
                self._changed.set()

    async def close(self) -> None:
        self._closed = True
        self._task.cancel()
        await asyncio.wait([self._task])
        self._recheck()

    def _recheck(self) -> None:
        for channel in list(self._hearers):
            self._tell(channel, None)

    def _tell(self, channel: str, message: str | None) -> None:
        for hearer in tuple(self._hearers.get(channel, {}).values()):
            try:
                hearer(message)
            except Exception:  # One hint that makes no sense must not end all the others.
                log.exception("Ignored a wake-up on %s", channel)

    async def _listen_forever(self) -> None:
        # A task group drops a cancellation that comes while it is failing, so `close` cannot count on that alone.
        while not self._closed:
            try:
                await self._listen()
            except* (*OUTAGES, exceptions.ResponseError, Unavailable) as errors:
                self._failures += 1
                if self._failures > 1 or isinstance(errors.exceptions[0], TimeoutError):
                    self._health.lost(self, errors.exceptions[0])
            # Without hints, waits still end: they poll.
            self._recheck()
            await asyncio.sleep(backoff(0.02, self._failures, longest=self._longest_pause))

    async def _listen(self) -> None:
        moves = self._endpoint.moves
        with SilenceTimeout(self._reply_timeout):
            connection = Pipeline(await open_connection(self._endpoint, self._slot, self._name))
        self._live.clear()
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(connection.listen(self._hear))
                tasks.create_task(self._keep_subscribed(connection))
                tasks.create_task(self._retry_refused(connection))
                tasks.create_task(self._check_now_and_then(connection, moves))
        finally:
            await connection.close()

    def _hear(self, reply: Any) -> None:
        match reply:
            case ["message", channel, message]:
                self._tell(channel, message)
            case ["subscribe", channel, _]:
                self._live.add(channel)
                self._failures = 0
                self.subscriptions_made += 1
                self._health.restored(self)
                self._tell(channel, None)
            case ["unsubscribe", channel, _]:
                self._live.discard(channel)
            case exceptions.OutOfMemoryError():
                self._refused.set()
                self._answered.set()
                self._health.restored(self)
            case Exception():
                raise reply
            case _:
                self._answered.set()

    async def _keep_subscribed(self, connection: Pipeline) -> None:
        subscribed: set[str] = set()
        while True:
            self._changed.clear()
            wanted = set(self._hearers)
            for command, channels in (("SUBSCRIBE", wanted - subscribed), ("UNSUBSCRIBE", subscribed - wanted)):
                if channels:
                    connection.send([pack((command, *channels))])
            subscribed = wanted
            await self._changed.wait()

    async def _retry_refused(self, connection: Pipeline) -> None:
        """At `maxmemory` Redis 8 takes no new subscriptions. Those that it has go on, and the other hearers poll."""
        while True:
            await self._refused.wait()
            await asyncio.sleep(_UNSUBSCRIBED_RECHECK)
            self._refused.clear()
            if missing := self._hearers.keys() - self._live:
                for channel in missing:
                    self._tell(channel, None)
                connection.send([pack(("SUBSCRIBE", *missing))])

    async def _check_now_and_then(self, connection: Pipeline, moves: int) -> None:
        """A connection that swallows traffic looks just like a quiet one."""
        while True:
            await asyncio.sleep(min(RECHECK, self._reply_timeout))
            if moves != self._endpoint.moves:
                raise exceptions.ConnectionError("the primary has moved")
            self._recheck()
            self._answered.clear()
            with SilenceTimeout(self._reply_timeout, connection):
                connection.send([pack(("PING",))])
                await self._answered.wait()
