"""Commands on a namespace's own record: its format, shards and retention."""

from typing import NamedTuple

from ...model.settings import DEFAULT_RETENTION
from .base import Command, pairs

ARCHIVE_FIELDS = "archive", "archive_at", "archive_owner", "archive_succeeds"


class StoredNamespace(NamedTuple):
    """`archive` is its id in its archive, if it has one, and `archive_at` says where that was first reached.

    Its copies have the same id, so one that was imported has an `archive_owner` to tell it from the others. If the
    archive was down then, it has yet to take the place of the owner that it `succeeds`, which is "" for the original.
    """

    format: int
    shards: int
    retention: dict[str, int]
    archive: str | None = None
    archive_at: str | None = None
    archive_owner: str | None = None
    archive_succeeds: str | None = None


class OpenNamespace(Command[StoredNamespace | None], kw_only=True):
    """With `shards`, one that is not there is made from these fields. Otherwise it gives None for that."""

    script = "admin/namespace"

    format: int | None = None
    shards: int | None = None
    retention: dict[str, int] = {}

    def result(self, flat: list[str]) -> StoredNamespace | None:
        if not (stored := pairs(flat)):
            return None
        retention = {name: int(stored[name]) for name in DEFAULT_RETENTION if name in stored}
        archive = map(stored.get, ARCHIVE_FIELDS)
        return StoredNamespace(int(stored["format"]), int(stored["shards"]), retention, *archive)


class UpdateNamespace(Command[None], kw_only=True):
    script = "admin/update_namespace"

    format: int
    retention: dict[str, int]


class RevokeIfAllExpired(Command[list[str]]):
    """Gives the workers whose leases still run."""

    script = "workers/revoke_if_all_expired"

    def result(self, living: list[str]) -> list[str]:
        return living
