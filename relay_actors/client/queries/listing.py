"""Finding agents in the index: by name within each shard, or newest first across them all; and in the archive."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Literal, TypedDict, get_args

import msgspec

from ...model.app.options import check_options
from ...model.events.predicates import Named, name_of, name_of_one
from ...model.marks import check_labels, check_tenant, labels_in
from ...model.names import check_name
from ...model.results import Cause, Page, State, Status
from ...store.archive.runs import list_runs
from ...store.commands.agents import ReadHead
from ...store.commands.base import PAGE
from ...store.commands.index import END_OF_TIME, Filters, ListAgents, MeasureSections
from ...store.confinement import denied
from ...store.heads import Head
from ...store.ids import derived_id
from ...store.store import Store
from ...store.transport.shard import Shard

# To read a head costs about this many times as much as to pass over a member of the index.
_HEAD_COST = 20

_Found = tuple[str, Status]
"""An agent, and its position in the order of the listing."""


class AgentFilters(TypedDict, total=False):
    """What `agents` selects by. `since` and `until` are times of the spawn, and only the first is included.

    `search` is any part of the name, in any case. No index serves it: it reads the names that the other filters leave.
    """

    kind: str | Named | None
    status: State | None
    parent: str | Named | None
    prefix: str | None
    search: str | None
    tenant: str | None
    labels: Mapping[str, str] | None
    cause: Cause | None
    since: datetime | None
    until: datetime | None


def wanted_tenant(store: Store, tenant: str | None) -> str | None:
    if store.tenant and tenant not in (None, store.tenant):
        raise denied(store.tenant, "another tenant's work")
    return store.tenant if tenant is None else check_tenant(tenant)


def checked_filters(store: Store, given: AgentFilters) -> Filters:
    check_options("agents", given, {*AgentFilters.__optional_keys__, "order", "limit", "after"})
    for name, allowed in (("status", get_args(State)), ("cause", get_args(Cause))):
        if given.get(name) not in (None, *allowed):
            raise ValueError(f"{name} must be one of {', '.join(allowed)}, got {given.get(name)!r}")
    kind, parent, prefix, search = given.get("kind"), given.get("parent"), given.get("prefix"), given.get("search")
    return Filters(
        kind=None if kind is None else name_of(kind),
        state=given.get("status"),
        parent=None if parent is None else name_of_one(parent, "parent="),
        prefix=check_name(prefix, "prefix") if prefix else "",
        search=check_name(search, "search").casefold() if search else "",
        tenant=wanted_tenant(store, given.get("tenant")),
        labels=check_labels(given.get("labels")),
        cause=given.get("cause"),
        since=_milliseconds(given.get("since"), "since", 0),
        until=_milliseconds(given.get("until"), "until", END_OF_TIME),
    )


def _milliseconds(time: datetime | None, what: str, otherwise: int) -> int:
    if time is not None and not isinstance(time, datetime):
        raise TypeError(f"{what} must be a datetime, got {time!r}")
    return otherwise if time is None else max(0, round(time.timestamp() * 1000))


async def list_agents(
    store: Store, wanted: Filters, order: Literal["newest"] | None, limit: int, after: str | None
) -> Page[Status]:
    if order not in (None, "newest"):
        raise ValueError(f'order must be "newest", or be left out, got {order!r}')
    if not isinstance(limit, int) or not 1 <= limit <= 10_000:
        raise ValueError(f"limit must be from 1 to 10000, got {limit!r}")
    by_name = Filters(
        kind=wanted.kind, state=wanted.state, parent=wanted.parent, prefix=wanted.prefix, search=wanted.search
    )
    newest = bool(order) or wanted != by_name
    token = derived_id(msgspec.json.encode([wanted, newest], order="sorted").decode())[:8]
    first_shard, position = _parse_cursor(after, token)
    # One more than was asked for tells whether there is a next page.
    found: list[tuple[int, _Found]] = []
    if newest:
        await store.namespace.require_upgrade("Finding agents by time, cause, tenant or label")
        lists = await asyncio.gather(*(_newest_in(shard, wanted, position, limit + 1) for shard in store.shards))
        lists.append(await _archived(store, wanted, position, limit + 1, [each for some in lists for each in some]))
        found = [(0, each) for each in sorted((each for some in lists for each in some), key=_position, reverse=True)]
    for shard in () if newest else store.shards[first_shard:]:
        listing = ListAgents.where(wanted)
        listing.after, position = position, None
        found += [(shard.index, each) async for each in _read(shard, listing, wanted, limit + 1 - len(found))]
    if not newest and len(found) <= limit:  # The archive comes after the last shard.
        archived = await _archived(store, wanted, position, limit + 1, [each for _, each in found])
        found += [(len(store.shards), each) for each in archived]
    index, (position, _) = found[limit - 1] if len(found) > limit else (0, ("", None))
    cursor = f"{token}-{index}-{position.encode().hex()}" if position else None
    return Page(tuple(status for _, (_, status) in found[:limit]), cursor)


async def _archived(store: Store, wanted: Filters, after: str | None, count: int, warm: list[_Found]) -> list[_Found]:
    """It is read after Redis, so that a run whose head goes meanwhile is met twice, and not missed."""
    time, _, name = (after or "").partition("\t")
    runs = await list_runs(store, wanted, (int(time), name) if after else None, count)
    known = {(status.name, status.generation) for _, status in warm}
    heads = ((run.name, run.head) for run in runs)
    found = ((f"{int(head.spawned_at):013}\t{name}", head.status(name)) for name, head in heads)
    return [(position, status) for position, status in found if (status.name, status.generation) not in known]


async def _newest_in(shard: Shard, wanted: Filters, after: str | None, count: int) -> list[_Found]:
    listing = ListAgents.where(wanted)
    if listing.named:
        named, timed = await shard.submit(MeasureSections.where(wanted))
        # So few have the kind, the state or the parent that reading them all beats meeting them in the order of time.
        if named * _HEAD_COST < min(timed, count * timed / max(named, 1)):
            few = [status async for _, status in _read(shard, listing, wanted, named + PAGE)]
            placed = ((f"{round(status.spawned_at.timestamp() * 1000):013}\t{status.name}", status) for status in few)
            return [each for each in placed if after is None or each[0] < after]
    listing.newest, listing.after = True, after
    return [each async for each in _read(shard, listing, wanted, count)]


async def _read(shard: Shard, listing: ListAgents, wanted: Filters, count: int) -> AsyncIterator[_Found]:
    while count > 0 and listing.after != "":
        listing.count = PAGE if wanted.search else count
        names, listing.after = await shard.submit(listing)
        names = {position: name for position, name in names.items() if wanted.search in name.casefold()}
        heads = await asyncio.gather(*(shard.submit(ReadHead(agent=name)) for name in names.values()))
        for (position, name), head in zip(names.items(), heads, strict=True):
            # An agent can change, or be started again, between the two reads.
            if head and _fits(head, wanted) and (not listing.newest or position.startswith(head.spawned_at)):
                count -= 1
                yield position, head.status(name)
                if not count:
                    return


def _fits(head: Head, wanted: Filters) -> bool:
    return (
        all(getattr(wanted, name) in (None, getattr(head, name)) for name in ("kind", "parent", "tenant", "cause"))
        and wanted.state in (None, head.shown_state)
        and wanted.since <= int(head.spawned_at) < wanted.until
        and wanted.labels.items() <= labels_in(head.labels).items()
    )


def _position(found: _Found) -> str:
    return found[0]


def _parse_cursor(after: str | None, token: str) -> tuple[int, str | None]:
    if after is None:
        return 0, None
    with suppress(ValueError):
        given_token, shard, position = str(after).split("-")
        if given_token == token:
            return int(shard), bytes.fromhex(position).decode()
    raise ValueError(f"after must be the `next` of a page with the same filters, got {after!r}")
