"""`Archive`: a process's way to its namespace's archive, whether or not there is one."""

import asyncio
import logging
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, TypeVar

from ...model.durations import backoff, seconds
from ...model.errors import Conflict, Unavailable
from ...model.settings import Settings
from ..clock import Clock
from ..commands.archive import Bind
from ..ids import new_id
from ..namespace import Namespace
from ..transport.health import Health
from ..transport.shard import Shard
from .location import Location
from .references import References
from .rows import Link, Missing, TakenOver, Unreachable, WrongArchive

if TYPE_CHECKING:
    from .sql.database import Database, Tables

log = logging.getLogger("relay_actors")

T = TypeVar("T")

_references = lru_cache(maxsize=64)(References)

# For a query whose time follows the size of a table.
_SLOW = 600.0


class NoArchive(Unavailable):
    """This process has no way to the archive, so waiting is of no use."""


async def connect(location: Location) -> "Database":
    """It makes no connection yet."""
    try:
        # The import takes long enough to hold up a worker's loop.
        module = await asyncio.to_thread(import_module, ".sql.database", __package__)
        database: Database = module.Database(location)
    except ImportError as error:
        raise NoArchive(f"an archive needs `pip install 'relay-actors[archive]'` ({error})") from None
    return database


class Archive:
    """It connects when it is first needed. `location` is where this process was told that the archive is."""

    def __init__(
        self, location: Location | None, name: str, namespace: Namespace, settings: Settings, clock: Clock
    ) -> None:
        self.location, self._name, self._namespace, self._clock = location, name, namespace, clock
        self.patience = seconds(settings.connect_timeout, "connect_timeout")
        self._reply_timeout = seconds(settings.reply_timeout, "reply_timeout")
        self._health = Health(f"the archive {self.label}")
        self._database: Database | None = None
        self._former = namespace.stored
        self._closed = self._has_succeeded = False
        self.chains: dict[str, list[Link]] = {}
        """By its last segment, the end of each chain that was read lately. Segments never change."""

    @property
    def id(self) -> str | None:
        """The namespace's id in its archive. None if it has no archive."""
        return self._namespace.stored.archive

    @property
    def label(self) -> str:
        return self.location.label if self.location else self._namespace.stored.archive_at or ""

    @property
    def references(self) -> References:
        return _references(self.id or "")

    def now(self) -> int:
        """In milliseconds, by this process's clock, for what is counted in days."""
        return round(self._clock.time() * 1000)

    async def open(self, first: Shard, *, is_new: bool) -> None:
        """Refuse an archive that is not the namespace's own. One that does not answer is checked when it does."""
        self._former = self._namespace.stored
        if not self.location or self.location.is_implied:
            return
        if is_new:
            await self._bind(first)
        if self.id:
            await self._refuse_if_wrong()

    async def admit_worker(self, first: Shard) -> None:
        """Any work may need the archive, so a worker must have it. The first that has one gives it to the namespace."""
        if self.location:
            await self._namespace.open(None, None, None)
        if self.location and not self.id:
            await self._bind(first)
        if self.id:
            self._former = self._namespace.stored
            await self._refuse_if_wrong()

    async def settle(self) -> None:
        """Give the queries that are under way a moment to end. They outlive a caller that is cancelled."""
        if self._database:
            await self._database.settle()

    async def close(self) -> None:
        self._closed = True
        if self._database:
            await self._database.close()

    async def run(
        self,
        work: "Callable[[Tables], T]",
        timeout: float | None = None,
        *,
        writes: bool = False,
        slow: bool = False,
        checked: bool = True,
    ) -> T:
        """`work` is tried until `timeout`, so it must be harmless when done twice. One that `writes` is a transaction.

        Work that would find nothing in the wrong database, and fail on that, need not be `checked`.
        """

        def check_and_work(tables: "Tables") -> T:
            if checked:
                tables.namespaces.require_owner(self._namespace.stored.archive_owner)
            return work(tables)

        loop, failures = asyncio.get_running_loop(), 0
        database = await self._opened()
        deadline = loop.time() + (self.patience if timeout is None else timeout)
        while not self._closed:
            longest = _SLOW if slow else min(self._reply_timeout, max(deadline - loop.time(), self.patience))
            try:
                if checked and not self._has_succeeded and self._namespace.stored.archive_succeeds is not None:
                    await database.attempt(self.id or "", self._succeed, longest, writes=True)
                    self._has_succeeded = True
                result = await database.attempt(self.id or "", check_and_work, longest, writes=writes)
            except (Unreachable, WrongArchive) as error:
                pause = backoff(0.05, failures := failures + 1, longest=2.0)
                if loop.time() + pause > deadline or (isinstance(error, WrongArchive) and timeout is None):
                    raise self._explained(error) from None
                if failures > 1:  # The first may be that of a connection which the database closed long ago.
                    self._health.lost(self, error)
                await asyncio.sleep(pause)
            else:
                self._health.restored(self)
                return result
        raise NoArchive("this Relay was closed")

    async def check(self, timeout: float | None = None) -> None:
        """Raises `Unavailable`, with the reason, unless it answers and is the namespace's own."""
        await self.run(lambda _: None, timeout)

    async def missing(self, what: str, timeout: float | None) -> Missing:
        await self.check(timeout)
        return Missing(
            f"the archive {self.label} lacks {what}, which Redis says that it has. "
            "Restore the archive from a backup that is no older than Redis's data."
        )

    def _succeed(self, tables: "Tables") -> None:
        """The last step of an import that could not reach the archive. It does nothing if the rows have passed on."""
        stored = self._namespace.stored
        tables.namespaces.pass_on(stored.archive_succeeds or None, stored.archive_owner or "")

    async def _opened(self) -> "Database":
        if self._database:
            return self._database
        if not self.location:
            raise NoArchive(
                f"this needs the archive of the namespace {self._name!r}, {self.label}, and this process has none. "
                "Install relay-actors[archive], and set RELAY_ARCHIVE or pass archive= to Relay."
            )
        database = await connect(self.location)
        self._database = self._database or database
        return self._database

    async def _bind(self, first: Shard) -> None:
        """A process that has outlived the loss of Redis's data keeps the history that it knows of."""
        id, database = self._former.archive or new_id()[:16], await self._opened()
        database.may_create = True
        try:
            others = await self.run(lambda tables: tables.namespaces.add(id, self._name), writes=True, checked=False)
        finally:
            database.may_create = False
        await first.submit(Bind(id=id, label=self.label, owner=self._former.archive_owner))
        await self._namespace.open(None, None, None)
        if self.id != id:  # Another process was first.
            await self.run(lambda tables: tables.namespaces.remove_if_unused(id), writes=True, checked=False)
        elif others:
            log.warning(
                "The archive %s has history of another namespace named %r, with the id %s. This one begins its own.",
                *(self.label, self._name, others[0]),
            )

    async def _refuse_if_wrong(self) -> None:
        try:
            await self.check(0)
        except WrongArchive as error:
            raise Conflict(str(error)) from None
        except Unreachable as error:
            log.warning("Going on without the archive for now: %s", error)

    def _explained(self, error: Unavailable) -> Unavailable:
        if isinstance(error, Unreachable):
            return Unreachable(
                f"no answer from the archive {self.label} ({error}). Is it running? Check RELAY_ARCHIVE."
            )
        if isinstance(error, TakenOver):
            return TakenOver(
                f"the namespace {self._name!r} cannot use the archive {self.label}: {error}. Use that copy. To go on "
                "from this one instead, run `relay-actors export --without-archive` here, then `import --take-over`."
            )
        own = self._namespace.stored.archive_at
        cure = "Restore it from its backup." if own == self.label else f"Its own was {own}. Check RELAY_ARCHIVE."
        return WrongArchive(f"{self.label} cannot be the archive of the namespace {self._name!r}: {error}. {cure}")
