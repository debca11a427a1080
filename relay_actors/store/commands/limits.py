"""Commands on fleet-wide limits."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from .. import keys
from ..ids import route_of_name
from .base import Command


class Granted(NamedTuple):
    """`retry_in` is the seconds after which time alone frees capacity, if it will."""

    permits: int
    retry_in: float | None


class OnLimit(Command[Granted], kw_only=True):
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
        return route_of_name(self.limit)

    def result(self, permits: int, wait_ms: int) -> Granted:
        return Granted(permits, wait_ms / 1000 or None)

    @classmethod
    def topic(cls, limit: str) -> str:
        """Where it is announced that the limit has room."""
        return f"{cls.prefix}:{limit}"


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
