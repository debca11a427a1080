"""What agents have spent: a row for each time that any was counted."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sql

from ....model.events.entries import order_of
from ....model.marks import labels_in
from ...commands.archive import UsageFiled
from ...commands.index import Filters
from .schema import AMOUNTS, Queries, amount, at, usage

_COLUMNS = ("tenant", "kind", "model", "day")
_AT_ONCE = 10_000


class UsageRows(Queries):
    def add(self, filings: Mapping[str, UsageFiled]) -> None:
        if filings:
            self._execute(self._insert(usage).on_conflict_do_nothing(), [self._row(*each) for each in filings.items()])

    def totals(self, by: Sequence[str], wanted: Filters) -> list[tuple[list[str | None], dict[str, int]]]:
        """For each group: its values of the columns or labels in `by`, and its sums."""
        conditions = [
            *(usage.c[field] == value for field in ("kind", "tenant") if (value := getattr(wanted, field))),
            *self._labelled(usage, wanted.labels),
            usage.c.at.between(at(wanted.since), at(wanted.until - 1)),
        ]
        keys = [usage.c[key] if key in _COLUMNS else self._label(usage, key.removeprefix("label:")) for key in by]
        labelled = [key.label(f"key_{place}") for place, key in enumerate(keys)]
        rows = (
            sql.select(*labelled, *(usage.c[name] for name in AMOUNTS)).where(self._own(usage), *conditions).subquery()
        )
        groups = [rows.c[key.name] for key in labelled]
        sums = sql.select(*groups, *(sql.func.sum(rows.c[name]) for name in AMOUNTS)).group_by(*groups)
        return [
            ([key and str(key) for key in row[: len(by)]], dict(zip(AMOUNTS, map(int, row[len(by) :]), strict=True)))
            for row in self._execute(sums)
            if row[-1] is not None
        ]

    def drop_older_than(self, time: int) -> bool:
        """Some of them. Gives whether there may be more."""
        old = self._own(usage), usage.c.at < at(time)
        last = self._execute(sql.select(usage.c.at).where(*old).order_by(usage.c.at).offset(_AT_ONCE).limit(1)).scalar()
        self._execute(usage.delete().where(*old, *([usage.c.at <= last] if last else [])))
        return last is not None

    def unlabel(self, generations: Sequence[str]) -> None:
        """The amounts stay, or a tenant could erase its own bill."""
        self._execute(usage.update().where(self._own(usage), usage.c.generation.in_(generations)).values(labels={}))

    def _row(self, position: str, filing: UsageFiled) -> dict[str, Any]:
        time, sequence = order_of(position)
        return {
            "namespace": self._namespace,
            **{name: getattr(filing, name) for name in ("generation", "kind", "tenant")},
            **{name: amount(filing.usage.get(name, 0)) for name in AMOUNTS},
            "at": at(time),
            "sequence": sequence,
            "day": at(time).date(),
            "labels": labels_in(filing.labels),
            "model": filing.model and filing.model.replace("\0", ""),  # PostgreSQL's text cannot hold one.
        }
