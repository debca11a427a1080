"""`Store`: what a `Relay` holds while it is open."""

import asyncio
import math
import re
from contextlib import AsyncExitStack
from typing import Any

from ..model.durations import seconds
from ..model.errors import NotFound
from ..model.settings import Settings
from . import keys
from .archive.archive import Archive
from .archive.location import Location
from .archive.payloads import Payloads
from .commands.base import Command, R
from .commands.calls import ReadCall
from .commands.messaging import Send
from .commands.namespace import OpenNamespace
from .ids import new_id, route_of_name
from .inspection import check_servers
from .namespace import Namespace
from .sending import Sender
from .transport.endpoints import Endpoint
from .transport.health import Health
from .transport.hints import topic_of
from .transport.naming import connection_name
from .transport.shard import Shard
from .transport.signals import Signals
from .transport.waiters import Waiters

FOREVER = math.inf
"""The timeout of a command about work that is already accepted: it outlasts any outage."""

MAX_SHARDS = 1024
_PARTING = 1.0


def check_namespace(namespace: str, shards: int | None) -> None:
    if not isinstance(namespace, str) or not re.fullmatch(r"[A-Za-z0-9_.:-]{1,128}", namespace):
        raise ValueError(f"a namespace is up to 128 of A-Z a-z 0-9 _ . : -, got {namespace!r}")
    if shards is not None and (not isinstance(shards, int) or not 1 <= shards <= MAX_SHARDS):
        raise ValueError(f"shards must be from 1 to {MAX_SHARDS}, got {shards!r}")


class Store:
    """An open namespace: one connection for each shard, and one for hints. `client` and `purpose` name them."""

    tenant: str | None = None
    """Set only in a view of the `whole` that is confined to one: see confinement.py."""

    def __init__(
        self,
        endpoint: Endpoint,
        namespace: str,
        settings: Settings,
        client: str,
        purpose: str = "shard",
        archive: Location | None = None,
    ) -> None:
        self.endpoint, self.name, self.settings, self.client = endpoint, namespace, settings, client
        self._purpose, self.whole = purpose, self
        self.id = new_id()[:16]
        self.loop = asyncio.get_running_loop()
        self.health = Health(endpoint.label, quiet=True)
        self.shards: list[Shard] = []
        self.namespace = Namespace(namespace, endpoint.label, self.shards, settings, self._reshape)
        self.archive = Archive(archive, namespace, self.namespace, settings, endpoint.clock)
        self._payloads = Payloads(self.archive)
        self._subscriptions = 0
        self._confirms_writes = bool(settings.wait_for_replicas or settings.wait_for_fsync)
        self.waiters = Waiters(self._confirms_writes, self._payloads.are_in)
        self._cleanup = AsyncExitStack()
        self._sender = Sender(self.shards, seconds(settings.unavailable_after, "unavailable_after"))
        self._parting: set[asyncio.Future[Any]] = set()

    async def open(self, shards: int | None, create: bool = True) -> None:
        try:
            self.add_shards(await self._open_namespace(shards, create))
            timeout = seconds(self.settings.reply_timeout, "reply_timeout")
            name = connection_name(self.name, self.client, "signals")
            self.signals = Signals(self.endpoint, self.name, timeout, self.health, name)
            self._cleanup.enter_context(self.signals.hearing("namespace", self._hear_of_namespace))
            self._cleanup.enter_context(self.signals.hearing(topic_of(self.id), self.waiters.hear))
            self._cleanup.push_async_callback(self.signals.close)
            self._cleanup.push_async_callback(_cancel, asyncio.create_task(self.endpoint.count_moves()))
            self.health.quiet = False
        except BaseException:
            await self.close()
            raise

    @property
    def trusts_hints(self) -> bool:
        """Whether one may bring work. A Cluster can drop it unnoticed, and it comes before a write is confirmed."""
        return not (self.endpoint.is_cluster or self._confirms_writes)

    def add_shards(self, count: int) -> None:
        for index, tag in list(enumerate(keys.tags(count)))[len(self.shards) :]:
            name = connection_name(self.name, self.client, f"{self._purpose}-{index}")
            self.shards.append(
                Shard(self.endpoint, self.name, index, tag, self.settings, self.health, name, self._payloads)
            )
        self.namespace.configure_shards()

    async def close(self) -> None:
        try:
            await self._sender.close()
            for call in self.waiters.awaited_calls():  # Nobody will hear if they fail, so they are to be dead letters.
                self.tell(ReadCall(call=call, waiter=self.id, leaving=True))
            if self._parting and self.health.ok:
                await asyncio.wait(self._parting, timeout=_PARTING)
        finally:
            await self._payloads.close()
            for shard in self.shards:
                await shard.close()
            await self.archive.close()
            await self._cleanup.aclose()

    async def _open_namespace(self, wanted: int | None, create: bool) -> int:
        if not create and not self.endpoint.exists:
            advice = "Check the URL and the current folder, or start a worker there."
            raise NotFound(f"there is no server at {self.endpoint.label}. {advice}")
        self.add_shards(1)
        timeout = seconds(self.settings.connect_timeout, "connect_timeout") + self.endpoint.start_up
        # Only a connection tells whether this is a Cluster, and so how many shards a new namespace should have.
        is_new = await self.shards[0].submit(OpenNamespace(), timeout) is None and create
        await check_servers(self.endpoint, self.settings, for_new_namespace=is_new)
        count = await self.namespace.open(wanted, (wanted or self.endpoint.default_shards) if create else None, timeout)
        await self.archive.open(self.shards[0], is_new=is_new)
        return count

    async def restore_namespace(self) -> None:
        """A Redis that came back empty has forgotten the format, the number of shards and the retention."""
        await self.namespace.open(None, len(self.shards), FOREVER)

    def _hear_of_namespace(self, message: str | None) -> None:
        """A change may have been announced while this process had no subscription."""
        known, self._subscriptions = self._subscriptions, self.signals.subscriptions_made
        self.namespace.hear("" if known not in (0, self._subscriptions) else message)

    def _reshape(self, count: int) -> None:
        """Only the first shard has the same keys whatever their number."""
        for shard in self.shards[1:]:
            self._cleanup.push_async_callback(asyncio.wait, [asyncio.create_task(shard.close())])
        del self.shards[1:]
        self.add_shards(count)
        self.waiters.hear(None)

    def shard_named(self, name: str) -> Shard:
        """That of an agent, an actor, a channel or a limit."""
        return self.shards[route_of_name(name) % len(self.shards)]

    def shard_for(self, command: Command[Any]) -> Shard:
        shards = self.shards
        return shards[command.route() % len(shards)] if len(shards) > 1 else shards[0]

    def submit(self, command: Command[R], timeout: float | None = None) -> asyncio.Future[R]:
        return self.shard_for(command).submit(command, timeout)

    async def send(self, message: Send) -> None:
        """It goes only after this process's earlier messages to channels have reached the members."""
        await self._sender.send(message, self.shard_for(message))
        if not self.namespace.is_upgraded:
            await self._sender.flush()  # No worker may know of the outbox for broadcasts.

    def tell(self, command: Command[Any], timeout: float | None = None) -> None:
        """Send a command that nobody waits for, and that should still go if this closes next."""
        if not self.shard_for(command).closed:
            self._parting.add(sent := self.submit(command, timeout))
            sent.add_done_callback(self._parting.discard)

    def everywhere(self, command: Command[R], timeout: float | None = None) -> asyncio.Future[list[R]]:
        return asyncio.gather(*(shard.submit(command, timeout) for shard in self.shards))


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])
