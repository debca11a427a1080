"""A namespace's rows in its archive, to and from an export."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ...model.errors import Conflict
from ...model.settings import Settings
from ..archive.archive import connect
from ..archive.filing import apply_all_filings
from ..archive.location import Location
from ..store import Store
from ..transport.endpoints import Endpoint
from .file import Rows

if TYPE_CHECKING:
    from ..archive.sql.database import Database

log = logging.getLogger("relay_actors")

_LONGEST_WRITE = 600.0
_NEEDED_BY_NO_AGENT = ("relay_namespaces", "relay_usage")


@asynccontextmanager
async def filed(endpoint: Endpoint, namespace: str, location: Location | None) -> AsyncIterator[Store]:
    """Its filings are applied first, as they could not be dealt to other shards."""
    store = Store(endpoint, namespace, replace(Settings.from_env(), allow_data_loss=True), "export", archive=location)
    await store.open(None, False)
    try:
        await apply_all_filings(store)
        yield store
    finally:
        await store.close()


async def read_rows(store: Store) -> AsyncIterator[Rows]:
    for table in await store.archive.run(lambda tables: tables.copies.tables):
        after: dict[str, Any] | None = None
        while page := await store.archive.run(lambda tables: tables.copies.page(table, after), slow=True):  # noqa: B023
            yield Rows(table, page)
            after = page[-1]


class RowWriter:
    """For a file whose namespace has that `id` in its archive. `location` is the archive of the one that it fills."""

    def __init__(self, id: str, location: Location | None) -> None:
        self._id, self._location = id, location
        self._database: Database | None = None
        self._tables: set[str] = set()

    async def add(self, rows: Rows) -> None:
        self._tables.add(rows.table)
        if self._location:
            database = self._database = self._database or await connect(self._location)
            database.may_create = True
            await database.attempt(
                self._id,
                lambda tables: tables.copies.add(rows.table, rows.rows),
                _LONGEST_WRITE,
                writes=True,
                checked=False,
            )
        elif rows.table not in _NEEDED_BY_NO_AGENT:
            raise Conflict(
                "the file has logs or payloads from an archive, so the new namespace needs one. "
                "Install relay-actors[archive], set RELAY_ARCHIVE, and import again."
            )

    def binding(self, label: str) -> dict[str, str]:
        """The fields of the namespace's hash that name its archive. With no rows, it stays with that at `label`."""
        if not self._tables:
            return {"archive": self._id, "archive_at": label}
        if self._location:
            return {"archive": self._id, "archive_at": self._location.label}
        if "relay_usage" in self._tables:
            log.warning("The new namespace has no archive, so the file's history of usage is left out.")
        return {}

    async def close(self) -> None:
        if self._database:
            await self._database.close()
