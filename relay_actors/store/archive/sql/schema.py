"""The tables.

Users may query those that docs/run/archive.md describes, so a change needs a new `VERSION`. `relay_version` has their
version, and a release refuses a later one than its own. Times and days are in UTC.
"""

from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Column, Index, Table
from sqlalchemy.dialects import postgresql, sqlite

VERSION = 1

AMOUNTS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens", "reasoning_tokens", "nano_usd")

# Names sort as they do in Redis, whatever the database's language.
Text = sql.Text().with_variant(sql.Text(collation="C"), "postgresql")
Time = sql.DateTime(timezone=True)
Labels = sql.JSON().with_variant(postgresql.JSONB(), "postgresql")

metadata = sql.MetaData()

# A partial index serves only a query that has its condition word for word.
HEADLESS = sql.text("NOT in_redis")
HEADED = sql.text("in_redis")
UNCONFIRMED = sql.text("NOT confirmed")


def _key(name: str, type: Any = Text) -> Column[Any]:
    return Column(name, type, primary_key=True, autoincrement=False)


def _required(name: str, type: Any = Text) -> Column[Any]:
    return Column(name, type, nullable=False)


def _partial(name: str, condition: sql.TextClause, *columns: str) -> Index:
    return Index(name, *columns, sqlite_where=condition, postgresql_where=condition)


version = Table("relay_version", metadata, _key("version", sql.Integer))

namespaces = Table(
    "relay_namespaces",
    metadata,
    _key("id"),
    _required("name"),
    _required("created_at", Time),
    Column("enrolled_for", Text),
    Column("tidied_at", Time),
    Column("sweep_began_at", Time),
    Column("swept_from", Time),
    Column("owner", Text),  # Which of a namespace's copies may use its rows: see store/transfer/archived.py.
)

turns = Table("relay_turns", metadata, _key("namespace"), _key("shard", sql.Integer), _required("turn", sql.BigInteger))

runs = Table(
    "relay_runs",
    metadata,
    *(_key("namespace"), _key("name"), _key("spawned_at", Time), _key("generation")),
    _required("kind"),
    Column("tenant", Text),
    _required("labels", Labels),
    Column("parent", Text),
    _required("cause"),
    _required("exited_at", Time),
    *(_required(name, sql.BigInteger) for name in AMOUNTS),
    *(_required(name, sql.Boolean) for name in ("in_redis", "replaced", "kept")),
    _required("folded_name"),
    _required("chain"),
    _required("head"),
    _partial("relay_runs_in_redis", HEADED, "namespace", "name"),
    _partial("relay_runs_by_time", HEADLESS, "namespace", "spawned_at", "name"),
    _partial("relay_runs_by_tenant", HEADLESS, "namespace", "tenant", "spawned_at"),
    _partial("relay_runs_by_kind", HEADLESS, "namespace", "kind", "spawned_at"),
    _partial("relay_runs_by_cause", HEADLESS, "namespace", "cause", "spawned_at"),
    _partial("relay_runs_by_parent", HEADLESS, "namespace", "parent"),
    Index("relay_runs_by_label", "labels", postgresql_using="gin", postgresql_where=HEADLESS).ddl_if("postgresql"),
)

usage = Table(
    "relay_usage",
    metadata,
    *(_key("namespace"), _key("generation"), _key("at", Time), _key("sequence", sql.Integer)),
    _required("day", sql.Date),
    _required("kind"),
    Column("tenant", Text),
    _required("labels", Labels),
    Column("model", Text),
    *(_required(name, sql.BigInteger) for name in AMOUNTS),
    Index("relay_usage_by_time", "namespace", "at"),
    Index("relay_usage_by_tenant", "namespace", "tenant", "at"),
)

segments = Table(
    "relay_segments",
    metadata,
    _key("id"),
    *map(_required, ("namespace", "name", "chain")),
    Column("previous", Text),
    _required("after_position"),
    _required("after_ms", sql.BigInteger),
    _required("last_position"),
    _required("written_at", Time),
    _required("confirmed", sql.Boolean),
    _required("entries", sql.LargeBinary),
    Index("relay_segments_by_name", "namespace", "name"),
    _partial("relay_segments_unconfirmed", UNCONFIRMED, "namespace", "written_at"),
)

payloads = Table(
    "relay_payloads",
    metadata,
    _key("namespace"),
    _key("digest"),
    _required("seen_at", Time),
    _required("data", sql.LargeBinary),
)

payload_uses = Table(
    "relay_payload_uses",
    metadata,
    Column("segment", Text, sql.ForeignKey(segments.c.id, ondelete="CASCADE"), primary_key=True),
    _key("digest"),
    _required("namespace"),
    Index("relay_payload_uses_by_digest", "namespace", "digest"),
)

# These are compressed already, and PostgreSQL would try again.
for _blob in (segments.c.entries, payloads.c.data):
    _storage = sql.DDL(f"ALTER TABLE %(table)s ALTER {_blob.name} SET STORAGE EXTERNAL")  # type: ignore[no-untyped-call, unused-ignore]
    sql.event.listen(_blob.table, "after_create", _storage.execute_if(dialect="postgresql"))

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def at(milliseconds: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=milliseconds)


def amount(number: float | str) -> int:
    """One absurd count must not stop the filings behind it."""
    return min(int(number), 10**15)


class Queries:
    """Some of the queries on one namespace's rows."""

    def __init__(self, connection: sql.Connection, namespace: str) -> None:
        self._namespace, self._execute = namespace, connection.execute
        self._is_sqlite = connection.dialect.name == "sqlite"

    def _insert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        return (sqlite.insert if self._is_sqlite else postgresql.insert)(table)

    def _own(self, table: Table) -> sql.ColumnElement[bool]:
        return table.c.namespace == self._namespace

    def _label(self, table: Table, key: str) -> sql.ColumnElement[Any]:
        if self._is_sqlite:  # Its paths cannot hold every key.
            each = sql.func.json_each(table.c.labels).table_valued("key", "value")
            return sql.select(each.c.value).where(each.c.key == key).scalar_subquery()
        return sql.func.jsonb_extract_path_text(table.c.labels, key)

    def _labelled(self, table: Table, labels: dict[str, str]) -> list[sql.ColumnElement[bool]]:
        if self._is_sqlite or not labels:
            return [self._label(table, key) == value for key, value in labels.items()]
        return [sql.type_coerce(table.c.labels, postgresql.JSONB).contains(labels)]
