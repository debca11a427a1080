"""Large payloads. `seen_at` is when each was last written, or found in Redis by a sweep."""

from collections.abc import Collection, Mapping
from datetime import datetime

import sqlalchemy as sql

from .schema import Queries, at, payload_uses, payloads

_AT_ONCE = 5000  # Both databases limit a statement's parameters.


class Payloads(Queries):
    def add(self, packed: Mapping[str, bytes], now: int) -> None:
        row = {"namespace": self._namespace, "seen_at": at(now)}
        rows = [row | {"digest": digest, "data": packed[digest]} for digest in sorted(packed)]
        self._execute(self._insert(payloads).on_conflict_do_nothing(), rows)

    def touch(self, digests: Collection[str], now: int) -> set[str]:
        """Gives those that are there."""
        update = payloads.update().where(self._own(payloads)).values(seen_at=at(now)).returning(payloads.c.digest)
        return {row.digest for some in _among(digests) for row in self._execute(update.where(some))}

    def read(self, digests: Collection[str]) -> dict[str, bytes]:
        select = sql.select(payloads.c.digest, payloads.c.data).where(self._own(payloads))
        return {row.digest: row.data for some in _among(digests) for row in self._execute(select.where(some))}

    def any(self) -> bool:
        return self._execute(sql.select(payloads.c.digest).where(self._own(payloads)).limit(1)).first() is not None

    def drop_unseen(self, since: datetime) -> None:
        is_used = sql.exists().where(self._own(payload_uses), payload_uses.c.digest == payloads.c.digest)
        self._execute(payloads.delete().where(self._own(payloads), payloads.c.seen_at < since, ~is_used))


def _among(digests: Collection[str]) -> list[sql.ColumnElement[bool]]:
    listed = sorted(digests)
    return [payloads.c.digest.in_(listed[first : first + _AT_ONCE]) for first in range(0, len(listed), _AT_ONCE)]
