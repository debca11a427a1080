"""Commands on fleet-wide limits."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import msgspec

from ...model.limits import Limit
from .. import keys
from ..ids import route_of_name
from .base import Command, R, pairs


def share_name(limit: str, tenant: str | None) -> str:
    """What is counted: a whole limit, or one tenant's share of it. Work with no tenant has the empty one."""
    return limit if tenant is None else f"{limit}\t{tenant}"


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
        return route_of_name(self.limit.partition("\t")[0])

    def result(self, permits: int, wait_ms: int) -> Granted:
        return Granted(permits, wait_ms / 1000 or None)

    @classmethod
    def topic(cls, limit: str) -> str:
        """Where it is announced that the limit has room. The message is the rest of the name of the share."""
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


class Tokens(OnLimit, kw_only=True):
    """The `wanted` tokens are reserved as `tag`. First it cuts earlier ones to what is `kept`, and counts `added`.

    Those are by tag, and a tag ends with its number of tokens, after a colon.
    """

    script = "queues/tokens"
    prefix = "tokens"

    window: int
    tag: str
    kept: dict[str, int] = {}
    added: list[str] = []


class OnFirstShard(Command[R]):
    def route(self) -> int:
        return 0


class DeclareLimit(OnFirstShard[None], kw_only=True):
    """It also notes the time of use. One that is `renewing` leaves the numbers that are there, which may be later."""

    script = "queues/declare_limit"

    limit: str
    declared: str
    renewing: bool = False

    @classmethod
    def of(cls, limit: Limit, renewing: bool = False) -> "DeclareLimit":
        return cls(limit=limit.name, declared=msgspec.json.encode(limit).decode(), renewing=renewing)


class ForgetLimit(OnFirstShard[None], kw_only=True):
    """`stored` is its entry as it was read. Any use since then has changed that."""

    script = "queues/forget_limit"

    limit: str
    stored: str


class DropDeadPermits(Command[None], kw_only=True):
    script = "queues/drop_dead_permits"

    limit: str

    def keys(self) -> Sequence[str]:
        return keys.limit(Permits.prefix, self.limit)

    def route(self) -> int:
        return route_of_name(self.limit.partition("\t")[0])


class SetLimit(OnFirstShard[None], kw_only=True):
    """`numbers` is the JSON of `Numbers`, or None for the code's. An empty `tenant` stands for the limit as a whole."""

    script = "queues/set_limit"

    limit: str
    tenant: str
    numbers: str | None = None


class ReadLimits(OnFirstShard[tuple[str, dict[str, str]]], kw_only=True):
    script = "queues/read_limits"

    cursor: str
    overrides: bool = False

    def result(self, cursor: str, flat: list[str]) -> tuple[str, dict[str, str]]:
        return str(cursor), pairs(flat)


class Use(NamedTuple):
    """`permits` are by worker. `tenants` are those with a share in use."""

    permits: dict[str, int]
    starts: int
    tokens: int
    waiting: set[str]
    tenants: set[str]


class ReadUse(Command[Use], kw_only=True):
    script = "queues/read_use"

    limit: str
    window: int
    token_window: int = 0

    def keys(self) -> Sequence[str]:
        return [key for sort in (Permits, Starts, Tokens) for key in keys.limit(sort.prefix, self.limit)]

    def route(self) -> int:
        return route_of_name(self.limit.partition("\t")[0])

    def result(self, permits: list[Any], starts: int, tokens: int, waiting: list[str], shares: list[str]) -> Use:
        return Use(dict(permits), starts, tokens, set(waiting), {share.partition("\t")[2] for share in shares})
