"""A namespace's rows in its archive, to and from an export.

A copy keeps the namespace's id, which is in every reference to a payload. So in one archive they would share their
rows, and each would drop what only the other needs. The rows therefore have one owner: an import becomes that as its
last step, and the one before it is refused from then on. If the archive is down, that step is left to the copy.
"""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from ...model.errors import Conflict
from ...model.settings import Settings
from ..archive.archive import NoArchive, connect
from ..archive.location import Location
from ..archive.rows import Unreachable, WrongArchive
from ..ids import new_id
from ..store import Store
from ..transport.endpoints import Endpoint
from .file import Header, Rows

if TYPE_CHECKING:
    from ..archive.sql.database import Database, Tables

log = logging.getLogger("relay_actors")

T = TypeVar("T")

_LONGEST_WRITE = 600.0
_NEEDED_BY_NO_AGENT = ("relay_namespaces", "relay_usage")


@asynccontextmanager
async def open_store(endpoint: Endpoint, namespace: str, location: Location | None) -> AsyncIterator[Store]:
    """Like an implied one, its archive is checked only when it is used."""
    location = location and location._replace(is_implied=True)
    store = Store(endpoint, namespace, replace(Settings.from_env(), allow_data_loss=True), "export", archive=location)
    await store.open(None, False)
    try:
        yield store
    finally:
        await store.close()


async def read_rows(store: Store) -> AsyncIterator[Rows]:
    for table in await store.archive.run(lambda tables: tables.copies.tables):
        after: dict[str, Any] | None = None
        while page := await store.archive.run(lambda tables: tables.copies.page(table, after), slow=True):  # noqa: B023
            yield Rows(table, page)
            after = page[-1]


def place_of(namespace: str, server: str) -> str:
    return f"the namespace {namespace!r} on {server}"


class RowWriter:
    """For the file with that `header`. `location` is the archive of the namespace that it fills, at that `place`.

    Unless it `needs_archive`, it goes on when that is down or lost.
    """

    def __init__(self, header: Header, location: Location | None, place: str, needs_archive: bool) -> None:
        self._header, self._location, self._place, self._needs_archive = header, location, place, needs_archive
        self._is_lost, self._is_away = False, location is None
        self._database: Database | None = None
        self._tables: set[str] = set()
        # As they are once the file's rows have gone into an archive that had none.
        self._owner, self._owner_at = header.archive_owner, place

    async def check(self, take_over: bool) -> None:
        """Refuse to displace any namespace but the file's own as it was exported, or one that was at this place."""
        header = self._header
        if not (header.archive and self._location):
            return
        try:
            self._owner, turns = await self._run(lambda each: (each.namespaces.owner(), each.namespaces.turns_taken()))
        except WrongArchive:
            self._is_lost = True
            return
        except (NoArchive, Unreachable) as error:
            if self._needs_archive:
                raise type(error)(
                    f"cannot reach the archive {self._location.label} ({error}). "
                    "Check RELAY_ARCHIVE, or pass --without-archive to go on while it is down."
                ) from None
            self._is_away = True
            return
        is_source = self._owner == header.archive_owner
        if is_source:
            self._owner_at = place_of(header.namespace, header.server or "another server")
        else:
            self._owner_at = (self._owner or "").rpartition(", import ")[0] or "the namespace that first had it"
        has_gone_on = header.archive_turns is None or turns > header.archive_turns
        doubt = f"{'may have' if header.archive_turns is None else 'has'} written to it since the export"
        if (has_gone_on or not is_source) and self._owner_at != self._place and not take_over:
            raise Conflict(
                f"the archive {self._location.label} belongs to {self._owner_at}, which "
                f"{doubt if is_source else 'is another copy'}. For a separate copy, "
                "import a full export with another RELAY_ARCHIVE. To replace that namespace, pass --take-over."
            )

    async def add(self, rows: Rows) -> None:
        self._tables.add(rows.table)
        if self._location:
            await self._run(lambda tables: tables.copies.add(rows.table, rows.rows), writes=True)
        elif rows.table not in _NEEDED_BY_NO_AGENT:
            raise Conflict(
                "the file has logs or payloads from an archive, so the new namespace needs one. "
                "Install relay-actors[archive], set RELAY_ARCHIVE, and import again."
            )

    async def bind(self) -> dict[str, str]:
        """Become the owner of the rows. Gives the fields of the namespace's hash that say so."""
        header, heir = self._header, f"{self._place}, import {new_id()[:8]}"
        if not header.archive:
            return {}
        if self._tables and not self._location:
            if "relay_usage" in self._tables:
                log.warning("The new namespace has no archive, so the file's history of usage is left out.")
            return {}

        binding = {"archive": header.archive, "archive_at": header.archive_at, "archive_owner": heir}
        if self._is_away and not self._needs_archive:
            log.warning("This copy will take over the archive %s when it first reaches it.", header.archive_at)
            return binding | {"archive_succeeds": header.archive_owner or ""}
        if self._is_lost and not (self._needs_archive or self._tables):
            await self._run(lambda tables: tables.namespaces.add(binding["archive"], header.namespace), creates=True)
            self._owner = None
            log.warning("This copy begins an empty archive. It lacks the logs and payloads that had left Redis.")

        def take(tables: "Tables") -> bool:
            return tables.namespaces.owner() == self._owner and tables.namespaces.pass_on(self._owner, heir)

        try:
            is_taken = await self._run(take, writes=True)
        except WrongArchive as error:
            raise Conflict(
                f"the file was exported without its archive, {header.archive_at}. "
                f"Set RELAY_ARCHIVE to that, and import again: at present {error}. "
                "If it is down or lost, pass --without-archive."
            ) from None
        if not is_taken:
            raise Conflict("another import took over the archive during this one")
        label = self._location.label if self._location else ""
        if self._owner_at != self._place:
            log.warning("This copy has taken over the archive %s, which %s can no longer use.", label, self._owner_at)
        return binding | {"archive_at": label}

    async def _run(self, work: "Callable[[Tables], T]", writes: bool = False, creates: bool = False) -> T:
        if not self._location:
            raise WrongArchive("it is not set")
        database = self._database = self._database or await connect(self._location)
        database.may_create = creates or bool(self._tables)
        return await database.attempt(self._header.archive or "", work, _LONGEST_WRITE, writes=writes or creates)

    async def close(self) -> None:
        if self._database:
            await self._database.close()
