"""Agents' statuses, one by one and listed from the index."""

from contextlib import suppress
from typing import cast

import msgspec

from ...model.events.entries import Fields, time_of
from ...model.results import Cause, Page, State, Status, Wait
from ...model.usage import Usage
from ...store import keys
from ...store.commands.agents import ReadHead
from ...store.commands.reads import ListAgents
from ...store.logs import head_in
from ...store.store import Store, accepted, gather_accepted

_STATES = ("queued", "running", "parked", "blocked", "exited")
_TOKENS = ("input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens")


def status_of(name: str, head: Fields) -> Status:
    state = cast(State, head["state"])
    waiting_on = msgspec.json.decode(head.get("waiting_on", "[]"), type=tuple[Wait, ...])
    return Status(
        name=name,
        kind=head["kind"],
        parent=head.get("parent"),
        generation=head["generation"],
        state=state,
        waiting_on=(Wait("worker", head["kind"]),) if state == "queued" else waiting_on,
        worker=head.get("owner"),
        spawned_at=time_of(head["spawned_at"]),
        last_activity_at=time_of(head["last"]),
        usage=Usage(**{name: int(head.get(name, 0)) for name in _TOKENS}, usd=int(head.get("nano_usd", 0)) / 1e9),
        cause=cast(Cause | None, head.get("cause")),
    )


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
    sections = [f"{name}\t{value}\t" for name, value in wanted.items()] or ["kind\t"]
    filters = keys.derived_id(*sections)[:8]
    first_shard, position = _parse_cursor(after, filters)
    found: list[tuple[str, Status]] = []
    for shard in store.shards[first_shard:]:
        # One more than was asked for tells whether there is a next page.
        while len(found) <= limit:
            command = ListAgents(sections=sections, count=limit + 1 - len(found), after=position)
            _, members, position = accepted(await shard.submit(command))
            names = [member.rpartition("\t")[2] for member in members]
            heads = await gather_accepted(shard.submit(ReadHead(agent=name)) for name in names)
            for member, name, reply in zip(members, names, heads, strict=True):
                # An agent can change between the two reads.
                if (head := head_in(reply)) and wanted.items() <= head.items():
                    found.append((f"{filters}-{shard.index}-{member.encode().hex()}", status_of(name, head)))
            if not position:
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
