"""Runs: a row for each generation whose whole log has moved."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sql

from ....model.events.entries import order_of
from ....model.marks import labels_in
from ...commands.archive import RunFiled
from ...commands.index import Filters
from ...heads import Head
from ..rows import Link, Run
from .schema import AMOUNTS, HEADED, HEADLESS, Queries, amount, at, runs
from .segments import Segments

_NEWEST_FIRST = runs.c.spawned_at.desc(), runs.c.name.desc()
_LAST_CHARACTER = chr(0x10FFFF)


class Runs(Queries):
    def file(self, filings: Sequence[RunFiled], heads: Mapping[str, Head | None], segments: Segments) -> None:
        """`heads` are those that Redis has now, under the names of the runs that it has let go of."""
        if not filings:
            return
        insert = self._insert(runs)
        changing = {column.name: column for column in insert.excluded if column.name not in runs.primary_key.columns}
        rows = {(row["name"], row["generation"], row["spawned_at"]): row for row in map(self._row, filings)}
        upsert = insert.on_conflict_do_update(index_elements=list(runs.primary_key), set_=changing)
        self._execute(upsert, list(rows.values()))

        ended = {(each.name, each.chain) for each in filings if not each.in_redis}
        # The generations before a name's last have left Redis with its head, if not sooner.
        if last := [row for row in rows.values() if not (row["in_redis"] or row["replaced"])]:
            earlier = (
                runs.c.name == sql.bindparam("of"),
                runs.c.chain == sql.bindparam("in"),
                runs.c.spawned_at <= sql.bindparam("by"),
            )
            update = runs.update().where(self._own(runs), *earlier, runs.c.generation != sql.bindparam("but"))
            others = [
                {"of": row["name"], "in": row["chain"], "by": row["spawned_at"], "but": row["generation"]}
                for row in last
            ]
            self._execute(update.values(in_redis=False, replaced=True), others)
        if ended:
            self.drop(sql.and_(runs.c.name.in_([name for name, _ in ended]), ~runs.c.kept), heads, segments)

    def drop(self, which: sql.ColumnElement[bool], heads: Mapping[str, Head | None], segments: Segments) -> None:
        """Delete runs that Redis has let go of, with the segments that nothing else reads."""
        delete = runs.delete().where(self._own(runs), HEADLESS, which).returning(runs.c.name, runs.c.chain, runs.c.head)
        for name, chain, stored in self._execute(delete).all():
            others = sql.select(runs.c.head).where(self._own(runs), runs.c.name == name, runs.c.chain == chain)
            readers = [Run(name, text).head for text in self._execute(others).scalars()]
            readers += [head] if (head := heads[name]) and head.chain == chain else []
            segments.drop(name, chain, _Unread(Run(name, stored).head, readers))

    def names_in_redis(self, after: str, count: int) -> list[str]:
        names = sql.select(runs.c.name).distinct().where(self._own(runs), HEADED, runs.c.name > after)
        return list(self._execute(names.order_by(runs.c.name).limit(count)).scalars())

    def let_go_of_lost(self, heads: Mapping[str, Head | None], before: int, segments: Segments) -> None:
        """Those from `before` a time that Redis forgot without a filing, as when it went back to a backup."""
        held = sql.select(runs.c.name, runs.c.chain, runs.c.head, runs.c.kept)
        held = held.where(self._own(runs), HEADED, runs.c.name.in_(heads), runs.c.exited_at < at(before))
        lost = [
            RunFiled(name=name, chain=chain, head=stored, in_redis=False, replaced=False, kept=kept)
            for name, chain, stored, kept in self._execute(held.order_by(runs.c.spawned_at))
            if not ((head := heads[name]) and head.chain == chain)
        ]
        self.file(lost, heads, segments)

    def names_older_than(self, time: int, count: int) -> list[str]:
        old = sql.select(runs.c.name).where(self._own(runs), HEADLESS, _older_than(time))
        return list(self._execute(old.limit(count)).scalars())

    def drop_older_than(self, time: int, heads: Mapping[str, Head | None], segments: Segments) -> None:
        self.drop(sql.and_(runs.c.name.in_(heads), _older_than(time)), heads, segments)

    def erase(self, name: str, chains: Sequence[str]) -> list[str]:
        """Gives their generations."""
        delete = runs.delete().where(self._own(runs), runs.c.name == name, runs.c.chain.in_(chains))
        return list(self._execute(delete.returning(runs.c.generation)).scalars())

    def named(self, name: str, tenant: str | None) -> list[Run]:
        select = sql.select(runs.c.name, runs.c.head, ~runs.c.in_redis & ~runs.c.replaced)
        select = select.where(self._own(runs), runs.c.name == name, *([runs.c.tenant == tenant] if tenant else []))
        return [Run(*row) for row in self._execute(select)]

    def find(self, name: str, generation: str | None, tenant: str | None) -> Run | None:
        select = sql.select(runs.c.name, runs.c.head).where(self._own(runs), runs.c.name == name)
        select = select.where(runs.c.generation == generation if generation else ~runs.c.replaced)
        select = select.where(runs.c.tenant == tenant) if tenant else select
        row = self._execute(select.order_by(runs.c.spawned_at.desc()).limit(1)).first()
        return Run(*row) if row else None

    def page(self, wanted: Filters, after: tuple[int, str] | None, count: int) -> list[Run]:
        """Of those whose heads have gone, newest first, from `after` a time and a name."""
        conditions = [
            *(
                runs.c[field] == value
                for field in ("kind", "parent", "tenant", "cause")
                if (value := getattr(wanted, field))
            ),
            *self._labelled(runs, wanted.labels),
            runs.c.spawned_at.between(at(wanted.since), at(wanted.until - 1)),
        ]
        if wanted.prefix:
            conditions += [runs.c.name >= wanted.prefix, runs.c.name <= wanted.prefix + _LAST_CHARACTER]
        if wanted.search:
            conditions.append(runs.c.folded_name.contains(wanted.search, autoescape=True))
        if after:
            conditions += [
                runs.c.spawned_at <= at(after[0]),
                (runs.c.spawned_at < at(after[0])) | (runs.c.name < after[1]),
            ]
        select = sql.select(runs.c.name, runs.c.head).where(self._own(runs), HEADLESS, ~runs.c.replaced, *conditions)
        return [Run(*row) for row in self._execute(select.order_by(*_NEWEST_FIRST).limit(count))]

    def _row(self, filing: RunFiled) -> dict[str, Any]:
        head = Run(filing.name, filing.head).head
        return {
            "namespace": self._namespace,
            **{name: getattr(filing, name) for name in ("name", "chain", "head", "in_redis", "replaced", "kept")},
            **{name: getattr(head, name) for name in ("generation", "kind", "tenant", "parent", "cause")},
            **{name: amount(getattr(head, name)) for name in AMOUNTS},
            "folded_name": filing.name.casefold(),
            "labels": labels_in(head.labels),
            "spawned_at": at(int(head.spawned_at)),
            "exited_at": at(order_of(head.last)[0]),
        }


def _older_than(time: int) -> sql.ColumnElement[bool]:
    return sql.and_(runs.c.spawned_at < at(time), runs.c.exited_at < at(time))  # The first has an index.


class _Unread:
    """Whether a segment goes with a run that is dropped. A retry reads the entries of the runs before it."""

    def __init__(self, dropped: Head, readers: Sequence[Head]) -> None:
        self._dropped, self._readers = dropped, readers

    def __call__(self, link: Link) -> bool:
        return not self._readers or (
            _reads(self._dropped, link) and not any(_reads(run, link) for run in self._readers)
        )


def _reads(run: Head, link: Link) -> bool:
    is_later = run.exit is not None and order_of(link.after) >= order_of(run.exit)
    return order_of(link.last) >= order_of(run.kept_from or run.start) and not is_later
