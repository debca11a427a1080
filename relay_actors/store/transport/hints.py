"""What scripts tell one worker: that a queue has work, that an agent has mail, or that a job must not go on."""

from collections.abc import Iterator
from typing import NamedTuple

from ..queues import Queue


class WorkWaits(NamedTuple):
    shard: int
    queue: Queue


class WorkHanded(NamedTuple):
    """The answer to an `offer`. `entries` is JSON, or empty if that was too long."""

    shard: int
    queue: Queue
    offer: int
    entries: str


class MailCame(NamedTuple):
    agent: str


class CallCancelled(NamedTuple):
    call: str
    actor: str


class Deadlocked(NamedTuple):
    job: str
    reason: str


def topic_of(process: str) -> str:
    """Where the hints for one client or worker go."""
    return f"to:{process}"


def hints_in(message: str) -> Iterator[WorkWaits | WorkHanded | MailCame | CallCancelled | Deadlocked]:
    for line in message.split("\n"):
        match line.split("\t"):
            case ["work", shard, queue]:
                yield WorkWaits(int(shard), Queue(queue))
            case ["handed", shard, queue, offer, entries]:
                yield WorkHanded(int(shard), Queue(queue), int(offer), entries)
            case ["mail", agent, _]:
                yield MailCame(agent)
            case ["cancel", call, actor]:
                yield CallCancelled(call, actor)
            case ["deadlock", job, reason]:
                yield Deadlocked(job, reason)
