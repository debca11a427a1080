"""Agents' statuses, one by one and listed from the index."""

from typing import cast

import msgspec

from ..model.entries import Fields, time_of
from ..model.outcomes import Cause, Page, State, Status, Wait
from ..model.usage import Usage
from ..store.commands.agents import ListAgents, ReadHead
from ..store.commands.base import pairs
from ..store.commands.streams import PAGE
from ..store.store import Store, accepted, gather_accepted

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
    """Shard by shard, through the narrowest section of the index; the other filters are applied to the heads."""
    if state is not None and state not in _STATES:
        raise ValueError(f"status must be one of {', '.join(_STATES)}, got {state!r}")
    if not 1 <= limit <= 10_000:
        raise ValueError(f"limit must be from 1 to 10000, got {limit!r}")
    wanted = {
        name: value for name, value in {"parent": parent, "state": state, "kind": kind}.items() if value is not None
    }
    section = next((f"{name}\t{value}\t" for name, value in wanted.items()), "kind\t")
    first_shard, member = _parse_cursor(after, section)
    found: list[tuple[str, Status]] = []
    for shard in store.shards[first_shard:]:
        # One more than was asked for tells whether there is a next page.
        while len(found) <= limit:
            count = min(limit + 1, PAGE)
            _, members = accepted(await shard.submit(ListAgents(section=section, count=count, after=member)))
            names = [each.rpartition("\t")[2] for each in members]
            heads = await gather_accepted(shard.submit(ReadHead(agent=name)) for name in names)
            for member, name, reply in zip(members, names, heads, strict=True):
                if (head := pairs(reply[1])) and wanted.items() <= head.items():
                    found.append((f"{shard.index}:{member.encode().hex()}", status_of(name, head)))
            if len(members) < count:
                break
        member = None
    return Page(tuple(status for _, status in found[:limit]), found[limit - 1][0] if len(found) > limit else None)


def _parse_cursor(after: str | None, section: str) -> tuple[int, str | None]:
    if after is None:
        return 0, None
    shard, _, member = after.partition(":")
    try:
        if (text := bytes.fromhex(member).decode()).startswith(section):
            return int(shard), text
    except ValueError:
        pass
    raise ValueError(f"after must be the `next` of a page with the same filters, got {after!r}")
