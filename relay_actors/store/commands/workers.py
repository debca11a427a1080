"""Commands on leases and queues."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec

from .. import keys
from ..ids import derived_id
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
    force: bool = False

    def result(self, queues: list[str] | None = None) -> list[Queue] | None:
        return None if queues is None else [queue for queue in map(Queue, queues) if queue.type != "schedule"]


class RollCall(Command[dict[str, bool]], kw_only=True):
    """Gives whether each of `peers` is connected. With none, Redis chooses. `joining` has the others ask afresh."""

    script = "workers/roll_call"

    worker: str
    peers: list[str] | None = None
    joining: bool = False

    def result(self, counts: list[Any]) -> dict[str, bool]:
        return {peer: count > 0 for peer, count in counts}


class NoteBlocked(Command[dict[str, str] | None], kw_only=True):
    """`jobs` is JSON. A worker that is `searching` takes a turn of that many ms, and ends it with a `rest` for all.

    Each of the `victims` is a worker, its job, and the reason.
    """

    script = "workers/note_blocked"

    worker: str
    jobs: str | None = None
    searching: int | None = None
    rest: int | None = None
    victims: list[tuple[str, str, str]] = []

    def result(self, lists: list[str] | None = None) -> dict[str, str] | None:
        return None if lists is None else pairs(lists)


class Retire(Command[bool], kw_only=True):
    """Gives False, and does nothing, if the worker is not revoked or still holds work."""

    script = "workers/retire"
    result = yes_or_no

    worker: str
    queues: list[Queue] = []
    crashed: bool = False

    def keys(self) -> Sequence[str]:
        return [key for queue in self.queues for key in keys.lanes(queue)]


class OnQueue(Command[R], kw_only=True):
    queue: Queue
    worker: str

    def keys(self) -> Sequence[str]:
        return keys.lanes(self.queue)


class Announce(OnQueue[None], kw_only=True):
    """`start` is where a listener's new group begins. `limits` is a JSON list of their names."""

    script = "workers/announce"

    description: str
    start: str | None = None
    limits: str | None = None


class Withdraw(Command[bool], kw_only=True):
    """Gives whether the action is withdrawn, which it is not while another living worker serves it."""

    script = "workers/withdraw"
    result = yes_or_no

    action: str
    worker: str


class LeaveQueue(OnQueue[None]):
    script = "queues/leave_queue"


NEW = "new"
"""The section of a queue in which new agents wait for a rate, and hold up no agent that resumes."""

FORMAT_1_ASIDE = "aside"
"""Format 1 kept those as if a worker of this name held them."""


def section_for(limits: Iterable[str]) -> str:
    """Where agents wait whose steps all need these limits."""
    return "steps " + derived_id(*limits)[:12]


def queue_entries(text: str) -> list[QueueEntry]:
    return [QueueEntry(id, pairs(flat)) for id, flat in msgspec.json.decode(text)]


class Claimed(NamedTuple):
    """`turn` is for the next claim. With `has_new`, the section `NEW` may have entries."""

    entries: list[QueueEntry]
    more: bool
    turn: int = 0
    has_new: bool = False


class Claim(OnQueue[Claimed], kw_only=True):
    """For slots that are lent, it reads only the `front` of the queue: see lua/lib/queues.lua and lines.lua.

    Now and then it puts the `backlog_first`, ahead of work that may go on making more of itself. It takes at `most` so
    many of one tenant, or only those of a `tenant` that is held back. `turn` is its place in the priorities' shares.
    """

    script = "queues/claim"

    count: int
    section: str = ""
    front: bool = False
    backlog_first: bool = False
    most: int | None = None
    tenant: str | None = None
    turn: int = 0

    def result(self, entries: str, more: int, turn: int, has_new: int) -> Claimed:
        return Claimed(queue_entries(entries), bool(more), turn, bool(has_new))


class SetAside(OnQueue[None], kw_only=True):
    script = "queues/set_aside"

    entries: list[str]
    section: str = ""
    tenant: str | None = None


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
