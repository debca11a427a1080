"""What the archive alone can tell: how it is doing, and what has been spent."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TypedDict, cast

from ...model.app.options import check_options
from ...model.errors import Conflict, Unavailable
from ...model.events.predicates import Named
from ...model.info import ArchiveInfo, UsageTotal
from ...model.marks import check_labels
from ...model.usage import Usage
from ...store.archive.filing import apply_all_filings
from ...store.commands.archive import ReadBacklog
from ...store.store import Store
from .listing import AgentFilters, checked_filters

_MOST_KEYS = 20  # The four columns, and as many labels as an agent can have


class UsageFilters(TypedDict, total=False):
    """What `usage` selects by. `since` and `until` are times of the spending, and only the first is included."""

    kind: str | Named | None
    tenant: str | None
    labels: Mapping[str, str] | None
    since: datetime | None
    until: datetime | None


async def read_archive(store: Store) -> ArchiveInfo | None:
    if not store.archive.id:
        return None
    logs, filings, lateness = zip(*await store.everywhere(ReadBacklog()), strict=True)
    problem = None
    try:
        await store.archive.check(0.2)  # Long enough to replace a connection that has gone stale
    except Unavailable as error:
        problem = str(error)
    url = store.archive.label
    return ArchiveInfo(url=url, problem=problem, waiting=sum(logs), unfiled=sum(filings), lag=max(lateness) / 1000)


async def read_usage(store: Store, by: str | Sequence[str], filters: UsageFilters) -> list[UsageTotal]:
    """By day if that is a key, and then the most costly first."""
    check_options("usage", filters, {"by", *UsageFilters.__optional_keys__})
    wanted = checked_filters(store, cast(AgentFilters, filters))
    keys = list(dict.fromkeys([by] if isinstance(by, str) else by))
    if len(keys) > _MOST_KEYS:
        raise ValueError(f"usage groups by at most {_MOST_KEYS} keys, got {len(keys)}")
    for key in keys:
        check_labels({key.removeprefix("label:") if isinstance(key, str) else key: "any"})
    if not store.archive.id:
        raise Conflict(
            "usage is counted in the archive, and this namespace has none. "
            "Install relay-actors[archive], and start its workers with RELAY_ARCHIVE."
        )
    await apply_all_filings(store)
    await store.archive.check()  # It may be silent, and the query is given a long time.
    totals = [
        UsageTotal(dict(zip(keys, values, strict=True)), Usage(usd=sums.pop("nano_usd") / 1e9, **sums))
        for values, sums in await store.archive.run(lambda tables: tables.usage.totals(keys, wanted), slow=True)
    ]
    return sorted(
        totals, key=lambda each: (each.group.get("day"), -each.usage.usd, -each.usage.tokens, str(each.group))
    )
