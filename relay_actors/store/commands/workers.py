"""Commands on leases and queues."""

from collections.abc import Sequence

from .base import Command

SUSPECT = 2
"""Work that was running in this many crashes goes on trial: see lua/lib/crashes.lua."""


class Renew(Command, kw_only=True):
    script = "workers/lease"

    worker: str
    lease: int
    first: bool = False


class Revoke(Command, kw_only=True):
    script = "workers/revoke"

    worker: str
    own: bool = False


class Retire(Command, kw_only=True):
    script = "workers/retire"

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

    script = "workers/announce"

    description: str
    start: str | None = None


class Withdraw(Command, kw_only=True):
    script = "workers/withdraw"

    action: str
    worker: str


class LeaveQueue(OnQueue, kw_only=True):
    script = "queues/leave_queue"


class ReadCatalog(Command):
    script = "admin/read_catalog"

    def route(self) -> int:
        return 0


class Claim(OnQueue, kw_only=True):
    script = "queues/claim"

    count: int
    aside_too: bool = False


class ReadPending(OnQueue, kw_only=True):
    script = "queues/read_pending"

    start: str


class Trial(Command, kw_only=True):
    script = "queues/trial"

    queue: str
    entry: str
    running: str | None = None
