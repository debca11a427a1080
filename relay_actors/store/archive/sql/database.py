"""`Database`: connections to SQLite or PostgreSQL, and one attempt at some work on them."""

import asyncio
import contextvars
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from itertools import groupby
from typing import Any, TypeVar

import sqlalchemy as sql
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from ...commands.archive import Erased, Filing, RunFiled, SegmentMoved, UsageFiled
from ...heads import Head
from ..location import Location
from ..rows import Unreachable, WrongArchive
from . import schema
from .copying import Copies
from .namespaces import Namespaces
from .payloads import Payloads
from .runs import Runs
from .segments import Segments
from .usage import UsageRows

T = TypeVar("T")

_PARTING = 2.0
_SQLITE_PRAGMAS = ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON")


class Tables:
    """One namespace's rows, on one connection."""

    def __init__(self, connection: sql.Connection, namespace: str) -> None:
        self.namespaces = Namespaces(connection, namespace)
        self.segments = Segments(connection, namespace)
        self.runs = Runs(connection, namespace)
        self.usage = UsageRows(connection, namespace)
        self.payloads = Payloads(connection, namespace)
        self.copies = Copies(connection, namespace)

    def apply(self, filings: Mapping[str, Filing], heads: Mapping[str, Head | None]) -> None:
        """Only the order of erasures matters to the others, so those between them go together."""
        for erasing, group in groupby(filings.items(), lambda item: isinstance(item[1], Erased)):
            some = dict(group)
            if erasing:
                self._erase(each for each in some.values() if isinstance(each, Erased))
                continue
            self.segments.confirm([each.id for each in some.values() if isinstance(each, SegmentMoved)])
            self.usage.add({at: each for at, each in some.items() if isinstance(each, UsageFiled)})
            self.runs.file([each for each in some.values() if isinstance(each, RunFiled)], heads, self.segments)

    def _erase(self, filings: Iterable[Erased]) -> None:
        for each in filings:
            self.usage.unlabel(each.generations + self.runs.erase(each.name, each.chains))
            self.segments.erase(each.name, each.chains)


class Database:
    """While it `may_create`, an empty database gets the tables."""

    def __init__(self, location: Location) -> None:
        self._location, self._engine = location, _engine_for(location)
        self._reader = self._engine.execution_options(isolation_level="AUTOCOMMIT") if location.dsn else self._engine
        # SQLite has one writer at a time, and the others poll.
        self._writing = asyncio.Lock() if location.file else nullcontext()
        self._attempts: set[asyncio.Task[Any]] = set()
        self._has_tables = self.may_create = False

    async def attempt(self, namespace: str, work: Callable[[Tables], T], timeout: float, *, writes: bool) -> T:
        """It runs in a task of its own, as a driver's clean-up can wait as long as the query that it gives up."""
        task = asyncio.create_task(self._attempt(namespace, work, writes), context=contextvars.Context())
        self._attempts.add(task)
        task.add_done_callback(self._forget)
        alarm = asyncio.get_running_loop().call_later(timeout, task.cancel)
        task.add_done_callback(lambda _: alarm.cancel())
        await asyncio.wait([task], timeout=timeout)
        if not task.done() or task.cancelled():
            raise Unreachable("timed out")
        return task.result()

    async def settle(self) -> None:
        if self._attempts:
            await asyncio.wait(self._attempts, timeout=_PARTING)

    async def close(self) -> None:
        await self.settle()
        for task in self._attempts:
            task.cancel()
        _, unfinished = await asyncio.wait(
            [asyncio.create_task(self._engine.dispose()), *self._attempts], timeout=_PARTING
        )
        for task in unfinished:
            task.cancel()

    async def _attempt(self, namespace: str, work: Callable[[Tables], T], writes: bool) -> T:
        def run(connection: sql.Connection) -> T:
            if not self._has_tables:
                self._check_tables(connection)
            return work(Tables(connection, namespace))

        if (file := self._location.file) and not self.may_create and not self._has_tables and not file.exists():
            raise WrongArchive("there is no such file")
        try:
            connecting = self._engine.begin() if writes else self._reader.connect()
            async with self._writing if writes else nullcontext(), connecting as connection:
                return await connection.run_sync(run)
        except Exception as error:
            self._has_tables = False
            if not _is_the_databases(error):
                raise
            cause = error.orig if isinstance(error, sql.exc.DBAPIError) else error
            raise Unreachable(str(cause).partition("\n")[0] or type(cause).__name__) from None

    def _check_tables(self, connection: sql.Connection) -> None:
        has_any = sql.inspect(connection).has_table(schema.version.name)
        version = connection.scalar(sql.select(sql.func.max(schema.version.c.version))) if has_any else None
        if version is None and not self.may_create:
            raise WrongArchive("it is empty")
        if version is None:  # Of two processes that do this at once, one fails, and then finds it done.
            schema.metadata.create_all(connection)
            connection.execute(schema.version.insert().values(version=schema.VERSION))
        elif version > schema.VERSION:
            raise WrongArchive(f"its tables are of version {version}, and this release reads up to {schema.VERSION}")
        self._has_tables = version is not None

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._attempts.discard(task)
        if not task.cancelled():
            task.exception()  # Nobody may be waiting any more.


def _is_the_databases(error: Exception) -> bool:
    """SQLAlchemy passes on unchanged what a driver raises as it connects."""
    return isinstance(error, sql.exc.SQLAlchemyError | OSError) or type(error).__module__.startswith("asyncpg")


def _engine_for(location: Location) -> AsyncEngine:
    if location.dsn:  # The driver reads the URL, since it knows the options of libpq, such as sslmode.
        engine = create_async_engine("postgresql+asyncpg://", connect_args={"dsn": location.dsn}, max_overflow=0)

        @sql.event.listens_for(engine.sync_engine, "begin")
        def limit_stalls(connection: sql.Connection) -> None:
            # A worker that is cut off in mid-transaction would hold its locks until TCP gave up.
            if connection.get_execution_options().get("isolation_level") != "AUTOCOMMIT":
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '20s'")

        @sql.event.listens_for(engine.sync_engine, "close")
        def hang_up(connection: Any, _: object) -> None:
            # The driver's own way waits for the server, which may have gone silent.
            connection.driver_connection.terminate()

        return engine

    engine = create_async_engine(sql.URL.create("sqlite+aiosqlite", database=str(location.file)), max_overflow=0)

    @sql.event.listens_for(engine.sync_engine, "connect")
    def configure(connection: Any, _: object) -> None:
        cursor = connection.cursor()
        for pragma in _SQLITE_PRAGMAS:
            cursor.execute(f"PRAGMA {pragma}")
        cursor.close()

    return engine
