"""Listing agents from the index, and reading their ancestors."""

import asyncio
import logging
from contextlib import suppress
from typing import get_args

from ...model.errors import Conflict
from ...model.results import Page, State, Status
from ...store.commands.agents import ReadHead
from ...store.commands.reads import ListAgents
from ...store.heads import Head
from ...store.ids import derived_id
from ...store.logs import read_head
from ...store.store import Store

log = logging.getLogger("relay_actors")

_STATES = get_args(State)


async def list_agents(
    store: Store, kind: str | None, state: str | None, parent: str | None, limit: int, after: str | None
) -> Page[Status]:
    """Shard by shard, and by name within each."""
    if state is not None and state not in _STATES:
        raise ValueError(f"status must be one of {', '.join(_STATES)}, got {state!r}")
    if not isinstance(limit, int) or not 1 <= limit <= 10_000:
        raise ValueError(f"limit must be from 1 to 10000, got {limit!r}")
    wanted = {
        name: value for name, value in {"parent": parent, "state": state, "kind": kind}.items() if value is not None
    }
    command = ListAgents.where(wanted)
    filters = derived_id(*command.sections)[:8]
    first_shard, command.after = _parse_cursor(after, filters)
    found: list[tuple[str, Status]] = []
    for shard in store.shards[first_shard:]:
        # One more than was asked for tells whether there is a next page.
        while len(found) <= limit:
            command.count = limit + 1 - len(found)
            names, command.after = await shard.submit(command)
            heads = await asyncio.gather(*(shard.submit(ReadHead(agent=name)) for name in names.values()))
            for (position, name), head in zip(names.items(), heads, strict=True):
                # An agent can change between the two reads.
                if head and all(getattr(head, field) == value for field, value in wanted.items()):
                    found.append((f"{filters}-{shard.index}-{position.encode().hex()}", head.status(name)))
            if not command.after:
                break
    return Page(tuple(status for _, status in found[:limit]), found[limit - 1][0] if len(found) > limit else None)


def _parse_cursor(after: str | None, filters: str) -> tuple[int, str]:
    if after is None:
        return 0, ""
    with suppress(ValueError):
        given_filters, shard, member = str(after).split("-")
        if given_filters == filters:
            return int(shard), bytes.fromhex(member).decode()
    raise ValueError(f"after must be the `next` of a page with the same filters, got {after!r}")


async def check_parents_allow_retry(store: Store, name: str) -> None:
    """Refuse a retry that an ancestor would end again, and warn of one whose result its parent will not get."""
    head = await read_head(store, name)
    await _check_ancestors(store, name, head)
    if head.state != "exited" or head.cause == "completed" or not head.parent:
        return
    # A child's ending is sent to its parent as it exits, and the parent's handle keeps the first that it gets.
    parent = await store.submit(ReadHead(agent=head.parent))
    if parent and parent.lineage == head.parent_lineage:
        can_be_retried = parent.state == "exited" and parent.cause != "completed"
        log.warning(
            "%r has already taken the failure of %r, and will not get the result of this retry. %s",
            head.parent,
            name,
            "Retry it too." if can_be_retried else 'To mend a child in time, spawn it with on_failure="block".',
        )


async def _check_ancestors(store: Store, name: str, head: Head) -> None:
    """See `adopt` in lua/lib/children.lua."""
    is_stranded = False
    while head.state == "exited" and head.attached != "no" and head.parent:
        parent = await store.submit(ReadHead(agent=head.parent))
        if parent is None or parent.lineage != head.parent_lineage:
            return
        if passed := _passed_budget(parent):
            raise Conflict(
                f"{name!r} belongs to {head.parent!r}, which has spent {passed}. "
                f"Retry {head.parent!r} first, with a larger budget."
            )
        is_stranded = is_stranded or (head.attached or "0") != parent.continuation
        if parent.cause in ("released", "deadline", "budget") and not is_stranded:
            raise Conflict(
                f"{name!r} belongs to {head.parent!r}, which has exited ({parent.cause}). "
                f"Retry {head.parent!r} first, which retries the children that it still needs."
            )
        head = parent


def _passed_budget(head: Head) -> str | None:
    tokens = int(head.input_tokens) + int(head.output_tokens)
    if head.max_tokens and tokens > int(head.max_tokens):
        return f"{tokens} tokens of a budget of {head.max_tokens}"
    if head.max_nano_usd and int(head.nano_usd) > int(head.max_nano_usd):
        return f"${int(head.nano_usd) / 1e9:.14g} of a budget of ${int(head.max_nano_usd) / 1e9:.14g}"
    return None
