"""`Store`: what a `Relay` holds while it is open."""

import asyncio
import math
import re
from contextlib import AsyncExitStack
from typing import Any

from ..model.durations import seconds
from ..model.errors import Conflict, NotFound, Unavailable
from ..model.settings import Settings
from . import keys
from .commands.base import Command, R
from .commands.reads import OpenNamespace, ReadRange
from .ids import new_id, route_of_name
from .inspection import warn_of_eviction
from .transport.endpoints import Endpoint
from .transport.health import Health
from .transport.naming import connection_name
from .transport.shard import Shard
from .transport.signals import Signals
from .transport.waiters import Waiters

FOREVER = math.inf
"""The timeout of a command about work that is already accepted: it outlasts any outage."""

MAX_SHARDS = 1024


def check_namespace(namespace: str, shards: int | None) -> None:
    if not isinstance(namespace, str) or not re.fullmatch(r"[A-Za-z0-9_.:-]{1,128}", namespace):
        raise ValueError(f"a namespace is up to 128 of A-Z a-z 0-9 _ . : -, got {namespace!r}")
    if shards is not None and (not isinstance(shards, int) or not 1 <= shards <= MAX_SHARDS):
        raise ValueError(f"shards must be from 1 to {MAX_SHARDS}, got {shards!r}")


class Store:
    """An open namespace: one connection for each shard, and one for hints. `client` and `purpose` name them."""

    def __init__(
        self, endpoint: Endpoint, namespace: str, settings: Settings, client: str, purpose: str = "shard"
    ) -> None:
        self.endpoint, self.namespace, self.settings, self.client = endpoint, namespace, settings, client
        self._purpose = purpose
        self.id = new_id()[:16]
        self.loop = asyncio.get_running_loop()
        self.health = Health(endpoint.label, quiet=True)
        self.shards: list[Shard] = []
        self.waiters = Waiters(confirming=bool(settings.wait_for_replicas or settings.wait_for_fsync))
        self._cleanup = AsyncExitStack()

    async def open(self, shards: int | None, create: bool = True) -> None:
        try:
            count = await self._open_namespace(shards, create)
            self.add_shards(count)
            timeout = seconds(self.settings.reply_timeout, "reply_timeout")
            await warn_of_eviction(self.endpoint, timeout)
            name = connection_name(self.namespace, self.client, "signals")
            self.signals = Signals(self.endpoint, self.namespace, timeout, self.health, name)
            self._cleanup.enter_context(self.signals.hearing(f"to:{self.id}", self.waiters.hear))
            self._cleanup.push_async_callback(self.signals.close)
            self._cleanup.push_async_callback(_cancel, asyncio.create_task(self.endpoint.count_moves()))
            self.health.quiet = False
        except BaseException:
            await self.close()
            raise

    def add_shards(self, count: int) -> None:
        for index, tag in list(enumerate(keys.tags(count)))[len(self.shards) :]:
            name = connection_name(self.namespace, self.client, f"{self._purpose}-{index}")
            self.shards.append(Shard(self.endpoint, self.namespace, index, tag, self.settings, self.health, name))

    async def close(self) -> None:
        for shard in self.shards:
            await shard.close()
        await self._cleanup.aclose()

    async def _open_namespace(self, wanted: int | None, create: bool) -> int:
        if not create and not self.endpoint.exists:
            raise NotFound(f"there is no server at {self.endpoint.label}. Check the URL and the current folder.")
        self.add_shards(1)
        timeout = seconds(self.settings.connect_timeout, "connect_timeout") + self.endpoint.start_up
        # Only a connection tells whether this is a Cluster, and so how many shards a new namespace should have.
        await self.shards[0].submit(ReadRange(stream="dead", start="-", stop="-", count=1), timeout)
        return await self._check_namespace(wanted, wanted or self.endpoint.default_shards, timeout, create)

    async def restore_namespace(self) -> None:
        """A Redis that came back empty has forgotten the format and the number of shards."""
        await self._check_namespace(len(self.shards), len(self.shards), FOREVER)

    async def _check_namespace(self, wanted: int | None, if_new: int, timeout: float, create: bool = True) -> int:
        command = OpenNamespace(format=keys.FORMAT, shards=if_new, must_exist=not create)
        stored = await self.shards[0].submit(command, timeout)
        where = f"the namespace {self.namespace!r} on {self.endpoint.label}"
        if not stored:
            raise NotFound(f"{where} does not exist. Check the URL and the namespace, or start a worker there.")
        format, shards = stored
        if format > keys.FORMAT:
            raise Unavailable(
                f"{where} is in stored format {format}, and this release reads up to {keys.FORMAT}. "
                "Upgrade relay-actors."
            )
        if wanted not in (None, shards):
            raise Conflict(f"{where} has {shards} shards, not {wanted}. Their number is fixed: leave `shards` out.")
        return shards

    def shard_named(self, name: str) -> Shard:
        """That of an agent, an actor, a channel or a limit."""
        return self.shards[route_of_name(name) % len(self.shards)]

    def shard_for(self, command: Command[Any]) -> Shard:
        shards = self.shards
        return shards[command.route() % len(shards)] if len(shards) > 1 else shards[0]

    def submit(self, command: Command[R], timeout: float | None = None) -> asyncio.Future[R]:
        return self.shard_for(command).submit(command, timeout)

    def everywhere(self, command: Command[R], timeout: float | None = None) -> asyncio.Future[list[R]]:
        return asyncio.gather(*(shard.submit(command, timeout) for shard in self.shards))


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])
