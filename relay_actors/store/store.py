"""A namespace, open: its shards and its signals."""

import asyncio
import math
import re
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack

from ..model.durations import seconds
from ..model.errors import Conflict, NotFound, Unavailable
from ..model.events.entries import Fields
from ..model.failures import error_from
from ..model.settings import Settings
from . import keys
from .commands.base import Command, Reply, pairs
from .commands.namespace import OpenNamespace
from .commands.reads import PAGE, ReadRange
from .inspection import warn_of_eviction
from .transport.endpoints import Endpoint
from .transport.health import Health
from .transport.naming import connection_name
from .transport.shard import Shard
from .transport.signals import Signals
from .transport.waiters import Waiters

FOREVER = math.inf
"""The patience of work that is already accepted: it outlasts any outage."""

MAX_SHARDS = 1024


def check_namespace(namespace: str, shards: int | None) -> None:
    if not isinstance(namespace, str) or not re.fullmatch(r"[A-Za-z0-9_.:-]{1,128}", namespace):
        raise ValueError(f"a namespace is up to 128 of A-Z a-z 0-9 _ . : -, got {namespace!r}")
    if shards is not None and (not isinstance(shards, int) or not 1 <= shards <= MAX_SHARDS):
        raise ValueError(f"shards must be from 1 to {MAX_SHARDS}, got {shards!r}")


def accepted(reply: Reply) -> Reply:
    """The reply, or the error that it stands for."""
    if reply[0] != "ok":
        raise error_from({"code": reply[0], "error": reply[1]})
    return reply


class Store:
    """`client` and `purpose` go in the names of its connections."""

    def __init__(
        self, endpoint: Endpoint, namespace: str, settings: Settings, client: str, purpose: str = "shard"
    ) -> None:
        self.endpoint, self.namespace, self.settings, self.client = endpoint, namespace, settings, client
        self._purpose = purpose
        self.id = keys.new_id()[:16]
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
        patience = seconds(self.settings.connect_timeout, "connect_timeout") + self.endpoint.start_up
        # Only a connection tells whether this is a Cluster, and so how many shards a new namespace should have.
        accepted(await self.shards[0].submit(ReadRange(stream="dead", start="-", stop="-", count=1), patience))
        return await self._check_namespace(wanted, wanted or self.endpoint.default_shards, patience, create)

    async def restore_namespace(self) -> None:
        """A Redis that came back empty has forgotten the format and the number of shards."""
        await self._check_namespace(len(self.shards), len(self.shards), FOREVER)

    async def _check_namespace(self, wanted: int | None, if_new: int, patience: float, create: bool = True) -> int:
        command = OpenNamespace(format=keys.FORMAT, shards=if_new, must_exist=not create)
        _, *stored = accepted(await self.shards[0].submit(command, patience))
        where = f"the namespace {self.namespace!r} on {self.endpoint.label}"
        if not stored:
            raise NotFound(f"{where} does not exist. Check the URL and the namespace, or start a worker there.")
        format, shards = stored
        if int(format) > keys.FORMAT:
            raise Unavailable(
                f"{where} is in stored format {format}, and this release reads up to {keys.FORMAT}. "
                "Upgrade relay-actors."
            )
        if wanted not in (None, int(shards)):
            raise Conflict(f"{where} has {shards} shards, not {wanted}. Their number is fixed: leave `shards` out.")
        return int(shards)

    def shard_of(self, route: int) -> Shard:
        return self.shards[route % len(self.shards)]

    def shard_for(self, command: Command) -> Shard:
        shards = self.shards
        return shards[command.route() % len(shards)] if len(shards) > 1 else shards[0]

    def submit(self, command: Command, patience: float | None = None) -> asyncio.Future[Reply]:
        return self.shard_for(command).submit(command, patience)

    async def run(self, command: Command, patience: float | None = None) -> Reply:
        return accepted(await self.submit(command, patience))

    async def everywhere(self, command: Command, patience: float | None = None) -> list[Reply]:
        return await gather_accepted(shard.submit(command, patience) for shard in self.shards)


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])


async def gather_accepted(futures: Iterable[asyncio.Future[Reply]]) -> list[Reply]:
    return [accepted(reply) for reply in await asyncio.gather(*futures)]


async def read_stream(
    shard: Shard, stream: str, start: str = "-", stop: str = "+", patience: float | None = None
) -> AsyncIterator[tuple[str, Fields]]:
    """The positions and fields of a range of entries. A bound that begins with "(" is left out."""
    while True:
        _, entries = accepted(
            await shard.submit(ReadRange(stream=stream, start=start, stop=stop, count=PAGE), patience)
        )
        for position, flat in entries:
            yield position, pairs(flat)
        if len(entries) < PAGE:
            return
        start = "(" + entries[-1][0]
