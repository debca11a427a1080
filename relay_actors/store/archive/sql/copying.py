"""Whole rows, as JSON values, for an export and an import."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
import sqlalchemy as sql

from . import schema
from .schema import Queries

Row = dict[str, Any]

# In an order that the foreign key allows, each with the rows to read at once.
_TABLES = {
    str(table.name): (table, count)
    for table, count in {
        schema.namespaces: 1,
        schema.payloads: 2,
        schema.segments: 16,
        schema.payload_uses: 1000,
        schema.runs: 500,
        schema.usage: 1000,
    }.items()
}


class Copies(Queries):
    tables = tuple(_TABLES)

    def page(self, name: str, after: Row | None) -> list[Row]:
        table, count = _TABLES[name]
        own = table.c.id == self._namespace if table is schema.namespaces else self._own(table)
        select = table.select().where(own).order_by(*table.primary_key).limit(count)
        if after:
            last = _stored(table, after)
            select = select.where(sql.tuple_(*table.primary_key) > tuple(last[key.name] for key in table.primary_key))
        return [
            msgspec.to_builtins({str(column): _in_utc(value) for column, value in row.items()})
            for row in self._execute(select).mappings()
        ]

    def add(self, name: str, rows: Sequence[Row]) -> None:
        """A row that is there already stays as it is."""
        table, _ = _TABLES[name]
        if {row["id" if table is schema.namespaces else "namespace"] for row in rows} != {self._namespace}:
            raise ValueError(f"a row of {name} is another namespace's")
        self._execute(self._insert(table).on_conflict_do_nothing(), [_stored(table, row) for row in rows])


def _in_utc(value: Any) -> Any:
    """SQLite keeps no time zone."""
    return value.replace(tzinfo=UTC) if isinstance(value, datetime) and not value.tzinfo else value


def _stored(table: sql.Table, row: Mapping[str, Any]) -> Row:
    def converted(column: sql.Column[Any], value: Any) -> Any:
        return None if value is None and column.nullable else msgspec.convert(value, column.type.python_type)

    return {column.name: converted(column, row[column.name]) for column in table.columns}
