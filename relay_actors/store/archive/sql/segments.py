"""Segments of logs."""

from collections.abc import Callable, Sequence

import sqlalchemy as sql

from ....model.events.entries import order_of
from ..rows import Link, Segment
from .schema import UNCONFIRMED, Queries, at, payload_uses, segments

_LINK = segments.c.id, segments.c.after_position, segments.c.last_position
_BY_ID = segments.c.id == sql.bindparam("id")
_READ = sql.select(*_LINK, segments.c.entries).where(_BY_ID)


def _chain_query() -> sql.Executable:
    columns = *_LINK, segments.c.previous, segments.c.after_ms
    found = sql.select(*columns).where(_BY_ID).cte(recursive=True)
    goes_on = found.c.after_ms >= sql.bindparam("from_ms")
    chain = found.union_all(sql.select(*columns).where(segments.c.id == found.c.previous, goes_on))
    return sql.select(chain.c.id, chain.c.after_position, chain.c.last_position)


_CHAIN = _chain_query()


class Segments(Queries):
    def add(self, added: Sequence[Segment]) -> None:
        rows = [
            {
                "id": each.link.id,
                "namespace": self._namespace,
                "name": each.name,
                "chain": each.chain,
                "previous": each.previous,
                "after_position": each.link.after,
                "after_ms": order_of(each.link.after)[0],
                "last_position": each.link.last,
                "written_at": at(each.written_at),
                "confirmed": False,
                "entries": each.entries,
            }
            for each in added
        ]
        self._execute(self._insert(segments).on_conflict_do_nothing(), rows)
        own = {"namespace": self._namespace}
        if uses := [own | {"segment": each.link.id, "digest": digest} for each in added for digest in each.payloads]:
            self._execute(self._insert(payload_uses).on_conflict_do_nothing(), uses)

    def chain(self, last: str, first: tuple[int, int]) -> tuple[list[Link], bytes | None]:
        """From the segment that has the position `first` to the `last`. If those are one, also its entries."""
        if (row := self._execute(_READ, {"id": last}).first()) is None:
            return [], None
        if order_of(row.after_position) < first:
            return [Link(*row[:3])], row.entries
        links = (Link(*row) for row in self._execute(_CHAIN, {"id": last, "from_ms": first[0]}))
        return sorted(links, key=lambda link: order_of(link.last)), None

    def entries(self, id: str) -> bytes | None:
        row = self._execute(_READ, {"id": id}).first()
        return row.entries if row else None

    def confirm(self, ids: Sequence[str]) -> None:
        if ids:
            self._execute(segments.update().where(segments.c.id.in_(ids)).values(confirmed=True))

    def drop(self, name: str, chain: str, unwanted: Callable[[Link], bool]) -> None:
        links = sql.select(*_LINK).where(self._own(segments), segments.c.name == name, segments.c.chain == chain)
        if ids := [{"id": row.id} for row in self._execute(links) if unwanted(Link(*row))]:
            self._execute(segments.delete().where(_BY_ID), ids)

    def drop_unconfirmed(self, before: int) -> None:
        self._execute(segments.delete().where(self._own(segments), UNCONFIRMED, segments.c.written_at < at(before)))

    def erase(self, name: str, chains: Sequence[str]) -> None:
        erased = segments.c.name == name, segments.c.chain.in_(chains)
        self._execute(segments.delete().where(self._own(segments), *erased))
