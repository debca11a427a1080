"""Commands on leases, queues and permits."""

from collections.abc import Sequence

from .. import keys
from .base import Command


class Renew(Command, kw_only=True):
    script = "lease"

    worker: str
    lease: int
    first: bool = False


class Revoke(Command, kw_only=True):
    script = "revoke"

    worker: str
    own: bool = False


class Retire(Command, kw_only=True):
    script = "retire"

    worker: str
    queues: list[str] = []
    crashed: bool = False

    def keys(self) -> Sequence[str]:
        return self.queues


class OnQueue(Command, kw_only=True):
    queue: str
    worker: str

    def keys(self) -> Sequence[str]:
        return (self.queue,)


class Announce(OnQueue, kw_only=True):
    """`start` is where a listener's new group begins."""

    script = "announce"

    description: str
    start: str | None = None


class Withdraw(Command, kw_only=True):
    script = "withdraw"

    action: str
    worker: str


class ReadCatalog(Command):
    script = "read_catalog"

    def route(self) -> int:
        return 0


class Claim(OnQueue, kw_only=True):
    script = "claim"

    count: int


class ReadPending(OnQueue, kw_only=True):
    script = "read_pending"

    start: str


class Trial(Command, kw_only=True):
    script = "trial"

    queue: str
    entry: str
    running: str | None = None


class Permits(Command, kw_only=True):
    """`unused` counts, by stamp, the starts that were granted but not made."""

    script = "permits"

    limit: str
    worker: str
    tag: str
    held: int
    wanted: int
    concurrency: int | None = None
    rate: int | None = None
    window: int | None = None
    unused: dict[str, int] = {}
    freed: bool = False

    def keys(self) -> Sequence[str]:
        return keys.limit(self.limit)

    def route(self) -> int:
        return keys.route_of_name(self.limit)
