"""What a namespace stores of itself, which every process follows: its format, its shards and its retention."""

import asyncio
import logging
from collections.abc import Callable

from ..model.errors import Conflict, NotFound, Unavailable
from ..model.settings import DEFAULT_RETENTION, Settings, given_retention
from . import keys
from .commands.base import PAGE
from .commands.index import Filters, ListAgents, Reindex
from .commands.namespace import OpenNamespace, RevokeIfAllExpired, StoredNamespace, UpdateNamespace
from .transport.shard import Shard

log = logging.getLogger("relay_actors")

# A change is announced, but an announcement can be missed.
_STALE_AFTER = 30.0


class Namespace:
    """`shards` is its `Store`'s list. `retention` is this process's own settings, over what is stored.

    `reshape` gets the number of shards, if Redis has lost the namespace and it was made again with another.
    """

    def __init__(
        self, name: str, label: str, shards: list[Shard], settings: Settings, reshape: Callable[[int], None]
    ) -> None:
        self._reshape = reshape
        self._where, self._shards = f"the namespace {name!r} on {label}", shards
        self._given = given_retention(settings)
        self._stored = StoredNamespace(keys.FORMAT, 0, {})
        self._loop = asyncio.get_running_loop()
        self._read_at = 0.0

    @property
    def retention(self) -> dict[str, int]:
        return DEFAULT_RETENTION | self._stored.retention | self._given

    @property
    def stored(self) -> StoredNamespace:
        return self._stored

    @property
    def is_upgraded(self) -> bool:
        """If not, workers of an earlier format may be running."""
        return self._stored.format == keys.FORMAT

    async def open(self, shards: int | None, if_new: int | None, timeout: float | None) -> int:
        """Gives the number of shards. A namespace that is not there is made with `if_new`, or is `NotFound`."""
        # After a restart of Redis that lost everything, it is made again as it was.
        command = OpenNamespace(format=keys.FORMAT, shards=if_new, retention=self._stored.retention)
        stored = await self._shards[0].submit(command, timeout)
        if stored is None:
            raise NotFound(f"{self._where} does not exist. Check the URL and the namespace, or start a worker there.")
        if stored.format > keys.FORMAT:
            raise Unavailable(
                f"{self._where} is in stored format {stored.format}, and this release reads up to {keys.FORMAT}. "
                "Upgrade relay-actors."
            )
        if shards not in (None, stored.shards):
            raise Conflict(
                f"{self._where} has {stored.shards} shards, not {shards}. Their number is fixed: leave `shards` out."
            )
        self._follow(stored)
        return stored.shards

    def hear(self, message: str | None) -> None:
        if (message is not None or self._loop.time() - self._read_at > _STALE_AFTER) and not self._shards[0].closed:
            self._read_at = self._loop.time()
            self._shards[0].submit(OpenNamespace()).add_done_callback(self._reread)

    async def require_upgrade(self, what: str) -> None:
        """Refuse what the workers of an earlier format would get wrong, for as long as they may be running."""
        if self._stored.format < keys.FORMAT:
            await self.open(None, None, None)
        if self._stored.format < keys.FORMAT:
            raise Conflict(
                f"{what} needs workers of this release, and {self._where} has had none. Upgrade the workers."
            )

    async def admit_worker(self, timeout: float | None) -> list[str]:
        """Mark the namespace with this format, and store the retention that was given.

        While workers of an earlier format are alive it does neither, and gives their names.
        """
        if self._stored.format < keys.FORMAT or self._given:
            await self.open(None, len(self._shards), timeout)
        if not self.is_upgraded:
            living = await asyncio.gather(*(shard.submit(RevokeIfAllExpired(), timeout) for shard in self._shards))
            if any(living):
                return sorted(set().union(*living))
            await asyncio.gather(*(_reindex(shard, timeout) for shard in self._shards))
        elif self._given.items() <= self._stored.retention.items():
            self._given = {}
            return []
        for name, value in self._given.items():
            if self._stored.retention.get(name, value) != value:
                log.warning("This worker's settings change %s for all of %s", name, self._where)
        await self._shards[0].submit(UpdateNamespace(format=keys.FORMAT, retention=self._given), timeout)
        self._given = {}  # From now on it follows whoever changes them next.
        await self.open(None, len(self._shards), timeout)
        return []

    def configure_shards(self) -> None:
        for shard in self._shards:
            shard.configure({**self.retention, "format": self._stored.format, "archive": self._archive_settings()})

    def _archive_settings(self) -> dict[str, int] | bool:
        """`context.archive`. A run `outlives` its head unless the user has limited how long agents are kept."""
        if not self._stored.archive:
            return False
        retention, is_limited = self.retention, "agent_retention" in self._stored.retention | self._given
        return {
            "after": min(retention["archive_after"], DEFAULT_RETENTION["agent_retention"]),
            "hibernate": retention["hibernate_after"],
            "retention": retention["archive_retention"],
            "outlives": not is_limited and retention["archive_retention"] > retention["agent_retention"],
        }

    def _reread(self, reading: asyncio.Future[StoredNamespace | None]) -> None:
        if not reading.cancelled() and not reading.exception() and (stored := reading.result()):
            self._follow(stored)

    def _follow(self, stored: StoredNamespace) -> None:
        known, self._stored, self._read_at = self._stored.shards, stored, self._loop.time()
        if known not in (0, stored.shards) and not self._shards[0].closed:
            log.warning(
                "Redis lost %s, and it was made again with %d shards, not %d", self._where, stored.shards, known
            )
            self._reshape(stored.shards)
        self.configure_shards()


async def _reindex(shard: Shard, timeout: float | None) -> None:
    """Format 1 had no index by time."""
    listing = ListAgents.where(Filters())
    listing.count = PAGE
    while listing.after != "":
        names, listing.after = await shard.submit(listing, timeout)
        await asyncio.gather(*(shard.submit(Reindex(agent=name), timeout) for name in names.values()))
