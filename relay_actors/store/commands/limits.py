"""Commands on fleet-wide limits, and on the agents that wait for a rate to let them start."""

from collections.abc import Sequence
from typing import ClassVar

from .. import keys
from .base import Command
from .workers import OnQueue


class OnLimit(Command, kw_only=True):
    """A worker that is `in_line` keeps its turn if it gets nothing; one that is `leaving` gives its turn up."""

    prefix: ClassVar[str]
    """Of its keys, and of the channel that announces free capacity."""

    limit: str
    worker: str
    capacity: int
    wanted: int = 0
    in_line: bool = False
    leaving: bool = False

    def keys(self) -> Sequence[str]:
        return keys.limit(self.prefix, self.limit)

    def route(self) -> int:
        return keys.route_of_name(self.limit)


class Permits(OnLimit, kw_only=True):
    script = "queues/permits"
    prefix = "permits"

    held: int
    freed: bool = False


class Starts(OnLimit, kw_only=True):
    """The starts granted are named `TAG:1`, `TAG:2` and so on. `unused` names earlier ones that were not made."""

    script = "queues/starts"
    prefix = "starts"

    window: int
    tag: str
    unused: list[str] = []


class SetAside(OnQueue, kw_only=True):
    script = "queues/set_aside"

    entries: list[str]


class ClaimAside(OnQueue, kw_only=True):
    script = "queues/claim_aside"

    count: int
