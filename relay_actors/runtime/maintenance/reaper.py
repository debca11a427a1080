"""What happens when a lease expires: it is revoked, its work goes back to the queues, and its traces are removed."""

from collections.abc import AsyncIterator

from ...store.commands.base import Command
from ...store.commands.calls import RequeueCall
from ...store.commands.ownership import RequeueAgent
from ...store.commands.reads import PAGE
from ...store.commands.workers import ReadPending, Retire, Revoke
from ...store.store import FOREVER, accepted, gather_accepted
from ...store.transport.shard import Shard


async def reap(shard: Shard, worker: str, *, own: bool = False) -> int | None:
    """How many entries went back, or None if the lease was renewed or gone. A worker that stops reaps its `own`.

    Each part is harmless when done twice, so reapers may race, and may die.
    """
    reply = accepted(await shard.submit(Revoke(worker=worker, own=own), FOREVER))
    if len(reply) < 2:
        return None
    queues, count = reply[1], 0
    for queue in queues:
        if not queue.startswith("listener:"):
            pending = [each async for each in pending_of(shard, queue, worker)]
            await gather_accepted(shard.submit(requeue_command(queue, *each, not own), FOREVER) for each in pending)
            count += len(pending)
    accepted(await shard.submit(Retire(worker=worker, queues=queues, crashed=not own), FOREVER))
    return count


async def pending_of(shard: Shard, queue: str, worker: str) -> AsyncIterator[tuple[str, str]]:
    """The entries that a worker holds, each with its call's id or its agent's name."""
    start = "-"
    while True:
        _, page = accepted(await shard.submit(ReadPending(queue=queue, worker=worker, start=start), FOREVER))
        for entry, subject in page:
            yield entry, subject
        if len(page) < PAGE:
            return
        start = "(" + page[-1][0]


def requeue_command(queue: str, entry: str, subject: str, crashed: bool = False) -> Command:
    family, _, name = queue.partition(":")
    if family == "mailbox":
        return RequeueCall(call=subject, action=name, entry=entry, crashed=crashed)
    return RequeueAgent(agent=subject, kind=name, entry=entry, crashed=crashed)
