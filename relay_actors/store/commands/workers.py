"""Commands on leases and queues."""

from collections.abc import Sequence
from typing import Any, Literal

from ..queues import Queue, QueueEntry
from .base import Command, R, pairs, yes_or_no
from .calls import RequeueCall
from .ownership import RequeueAgent

SUSPECT = 2
"""Work that was running in this many crashes is run in isolation: see lua/lib/crashes.lua."""


class Renew(Command[None], kw_only=True):
    script = "workers/lease"

    worker: str
    lease: int
    first: bool = False


class Revoke(Command[list[Queue] | None], kw_only=True):
    """Gives the queues that the worker served, or None if its lease was renewed or is gone."""

    script = "workers/revoke"

    worker: str
    own: bool = False

    def result(self, queues: list[str] | None = None) -> list[Queue] | None:
        return None if queues is None else list(map(Queue, queues))


class Retire(Command[None], kw_only=True):
    script = "workers/retire"

    worker: str
    queues: list[Queue] = []
    crashed: bool = False

    def keys(self) -> Sequence[str]:
        return self.queues


class OnQueue(Command[R], kw_only=True):
    queue: Queue
    worker: str

    def keys(self) -> Sequence[str]:
        return (self.queue,)


class Announce(OnQueue[None], kw_only=True):
    """`start` is where a listener's new group begins."""

    script = "workers/announce"

    description: str
    start: str | None = None


class Withdraw(Command[bool], kw_only=True):
    """Gives whether the action is withdrawn, which it is not while another living worker serves it."""

    script = "workers/withdraw"
    result = yes_or_no

    action: str
    worker: str


class LeaveQueue(OnQueue[None]):
    script = "queues/leave_queue"


Lane = Literal["unread", "aside", "both"]
"""New agents that wait for a rate are set aside, where they hold up no agent that resumes."""


class Claim(OnQueue[list[QueueEntry]], kw_only=True):
    script = "queues/claim"

    count: int
    lane: Lane = "unread"

    def result(self, entries: list[Any]) -> list[QueueEntry]:
        return [QueueEntry(id, pairs(flat)) for id, flat in entries]


class SetAside(OnQueue[None], kw_only=True):
    script = "queues/set_aside"

    entries: list[str]


class ReadPending(OnQueue[list[QueueEntry]], kw_only=True):
    """Gives a page of the entries that the worker holds, each with no field but its subject."""

    script = "queues/read_pending"

    after: str | None = None

    def result(self, entries: list[Any]) -> list[QueueEntry]:
        return [QueueEntry(id, {"call": subject}) for id, subject in entries]


class NoteSuspect(Command[None], kw_only=True):
    """`running` is "alone" or "shared", or None once it no longer runs."""

    script = "queues/note_suspect"

    queue: Queue
    entry: str
    running: str | None = None


def requeue_command(queue: Queue, entry: QueueEntry, crashed: bool = False) -> Command[None]:
    if queue.type == "action":
        return RequeueCall(call=entry.subject, action=queue.name, entry=entry.id, crashed=crashed)
    return RequeueAgent(agent=entry.subject, kind=queue.name, entry=entry.id, crashed=crashed)
