"""Commands on the feed and the dead letters."""

from ...model.events.predicates import Clause
from ...model.failures import Outcome
from .base import Command


class ReadFeed(Command, kw_only=True):
    script = "feed/read_feed"

    after: str | None = None
    clauses: tuple[Clause, ...] = ()


class ClaimEvents(Command, kw_only=True):
    script = "feed/claim_events"

    group: str
    worker: str
    clauses: tuple[Clause, ...]


class AckEvents(Command, kw_only=True):
    """`failures` are by position."""

    script = "feed/ack_events"

    group: str
    worker: str
    positions: list[str] = []
    failures: dict[str, Outcome] = {}


class CheckListener(Command, kw_only=True):
    script = "feed/check_listener"

    group: str
    position: str


class RemoveListener(Command, kw_only=True):
    script = "feed/remove_listener"

    group: str


class SettleDeadLetter(Command, kw_only=True):
    script = "feed/settle_dead_letter"

    position: str
    event: list[str] | None = None


class Tidy(Command):
    script = "feed/tidy"
