"""Commands on the feed, its durable listeners, and retention."""

from typing import Any, NamedTuple

from ...model.events.entries import Fields
from ...model.events.predicates import Clause
from ...model.failures import Outcome
from .base import Command, StreamEntry, entries_in, pairs, yes_or_no


class FeedPage(NamedTuple):
    """The entries that may match, the position read to, whether there is more, and the last position that is gone."""

    entries: list[StreamEntry]
    position: str
    more: bool
    trimmed: str


class ReadFeed(Command[FeedPage], kw_only=True):
    """With no `after`, it gives only the present position."""

    script = "feed/read_feed"

    after: str | None = None
    clauses: tuple[Clause, ...] = ()

    def result(self, entries: list[Any], position: str, more: int, trimmed: str) -> FeedPage:
        return FeedPage(entries_in(entries), position, bool(more), trimmed)


class ClaimedEvent(NamedTuple):
    position: str
    fields: Fields
    crashes: int


class ClaimedEvents(NamedTuple):
    """`gap` says that the feed was trimmed past the listener."""

    events: list[ClaimedEvent]
    more: bool
    gap: bool


class ClaimEvents(Command[ClaimedEvents], kw_only=True):
    script = "feed/claim_events"

    group: str
    worker: str
    clauses: tuple[Clause, ...]

    def result(self, events: list[Any], more: int, gap: int) -> ClaimedEvents:
        claimed = [ClaimedEvent(position, pairs(flat), crashes) for position, flat, crashes in events]
        return ClaimedEvents(claimed, bool(more), bool(gap))


class AckEvents(Command[None], kw_only=True):
    """`failures` are by position."""

    script = "feed/ack_events"

    group: str
    worker: str
    positions: list[str] = []
    failures: dict[str, Outcome] = {}


class CheckListener(Command[bool], kw_only=True):
    """Gives whether the listener is done with every event up to `position`."""

    script = "feed/check_listener"
    result = yes_or_no

    group: str
    position: str


class RemoveListener(Command[bool], kw_only=True):
    """Gives whether there was one."""

    script = "feed/remove_listener"
    result = yes_or_no

    group: str


class Tidied(NamedTuple):
    """The finished calls that the shard has no room for, and whether there is more to trim."""

    excess_calls: list[str]
    more: bool


class Tidy(Command[Tidied]):
    script = "feed/tidy"

    def result(self, excess_calls: list[str], more: int) -> Tidied:
        return Tidied(excess_calls, bool(more))
