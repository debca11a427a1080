"""What happens when a lease expires: it is revoked, its work goes back to the queues, and its traces are removed."""

import asyncio

from ...store.commands.base import PAGE
from ...store.commands.workers import ReadPending, Retire, Revoke, requeue_command
from ...store.queues import Queue, QueueEntry
from ...store.store import FOREVER
from ...store.transport.shard import Shard


async def reap(shard: Shard, worker: str, *, own: bool = False, gone: bool = False) -> int | None:
    """How many entries went back, or None if the lease was renewed or gone. A worker that stops reaps its `own`.

    One that is `gone` has lost its connection, so its lease need not have run out. Each part is
    harmless when done twice, so reapers may race, and may die.
    """
    count = None
    while (queues := await shard.submit(Revoke(worker=worker, force=own or gone), FOREVER)) is not None:
        count = count or 0
        for queue in queues:
            if queue.type != "listener":  # `Retire` gives a listener's events back.
                held = await held_by(shard, queue, worker)
                await asyncio.gather(*(shard.submit(requeue_command(queue, each, not own), FOREVER) for each in held))
                count += len(held)
        if await shard.submit(Retire(worker=worker, queues=queues, crashed=not own), FOREVER):
            break
    return count


async def held_by(shard: Shard, queue: Queue, worker: str) -> list[QueueEntry]:
    """The entries that Redis has delivered to a worker, and that it has not finished."""
    held: list[QueueEntry] = []
    while True:
        page = await shard.submit(ReadPending(queue=queue, worker=worker, after=held[-1].id if held else None), FOREVER)
        held += page
        if len(page) < PAGE:
            return held
