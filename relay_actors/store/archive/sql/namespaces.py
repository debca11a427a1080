"""A namespace's own row, and the turns that its workers take through it."""

import time
from datetime import datetime
from typing import Any

import sqlalchemy as sql

from ..rows import TakenOver, WrongArchive
from .schema import Queries, at, namespaces, turns

_OWNER = sql.select(namespaces.c.owner).where(namespaces.c.id == sql.bindparam("id"))


class Namespaces(Queries):
    def owner(self) -> str | None:
        """None until an import has taken the rows. Raises `WrongArchive` if there are none."""
        if (row := self._execute(_OWNER, {"id": self._namespace}).first()) is None:
            raise WrongArchive("it has no rows of that namespace")
        owner: str | None = row.owner
        return owner

    def require_owner(self, expected: str | None) -> None:
        if (owner := self.owner()) != expected:
            raise TakenOver(f"it belongs to {owner or 'the namespace that this one was copied from'}")

    def pass_on(self, owner: str | None, heir: str) -> bool:
        return self._update(namespaces.c.owner.is_not_distinct_from(owner), owner=heir)

    def turns_taken(self) -> int:
        """It grows whenever a log moves, usage is counted or a run is erased."""
        return int(self._execute(sql.select(sql.func.sum(turns.c.turn)).where(self._own(turns))).scalar() or 0)

    def add(self, id: str, name: str) -> list[str]:
        """Gives the ids of others of that name which have history, the latest first."""
        row = {"id": id, "name": name, "created_at": at(round(time.time() * 1000))}
        self._execute(self._insert(namespaces).on_conflict_do_nothing(), row)
        used = sql.exists().where(turns.c.namespace == namespaces.c.id)
        others = sql.select(namespaces.c.id).where(namespaces.c.name == name, namespaces.c.id != id, used)
        return list(self._execute(others.order_by(namespaces.c.created_at.desc())).scalars())

    def remove_if_unused(self, id: str) -> None:
        self._execute(namespaces.delete().where(namespaces.c.id == id, ~sql.exists().where(turns.c.namespace == id)))

    def turn(self, shard: int) -> int:
        return self._execute(sql.select(turns.c.turn).where(self._own(turns), turns.c.shard == shard)).scalar() or 0

    def take_turn(self, shard: int, last: int) -> bool:
        insert = self._insert(turns).values(namespace=self._namespace, shard=shard, turn=last + 1)
        upsert = insert.on_conflict_do_update(
            index_elements=list(turns.primary_key), set_={"turn": last + 1}, where=turns.c.turn == last
        )
        return self._execute(upsert).rowcount == 1

    def claim(self, column: str, now: int, every: int) -> bool:
        """Whether this caller is the one to do what is done `every` so many ms, as that column notes."""
        last = namespaces.c[column]
        return self._update(last.is_(None) | (last <= at(now - every)), **{column: at(now)})

    def claim_enrolment(self, settings: str | None) -> bool:
        """Whether they differ from those of the last enrolment."""
        return self._update(namespaces.c.enrolled_for.is_distinct_from(settings), enrolled_for=settings)

    def end_sweep(self, began: int) -> datetime | None:
        """Gives when the last one to finish before it began."""
        own = namespaces.c.id == self._namespace
        earlier: datetime | None = self._execute(sql.select(namespaces.c.swept_from).where(own)).scalar()
        is_latest = namespaces.c.swept_from.is_(None) | (namespaces.c.swept_from < at(began))
        return earlier if self._update(is_latest, swept_from=at(began)) else None

    def _update(self, condition: sql.ColumnElement[bool], **values: Any) -> bool:
        update = namespaces.update().where(namespaces.c.id == self._namespace, condition).values(values)
        return self._execute(update).rowcount == 1
