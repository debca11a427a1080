"""A worker's share of the archive's work: moving the logs that are due, applying filings, and tidying."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial

from ...store.archive.filing import apply_filings
from ...store.archive.moving import move_logs
from ...store.archive.tidying import tidy
from ...store.commands.archive import TakeDue
from ...store.store import FOREVER
from ...store.transport.shard import BATCH_COMMANDS, Shard
from ..worker.state import WorkerState

log = logging.getLogger("relay_actors")

# Seconds between looks at a shard, which are sooner if logs are to move sooner; between tidyings; after a failure.
_LOOK, _SOONEST_LOOK, _TIDY, _AFTER_FAILURE = 1.0, 0.02, 60.0, 5.0
_LONGEST_TURN = 30.0
# A batch is read, compressed and written in turn, so one at a time falls behind a busy worker.
_HELPERS = 4


def start_archiving(worker: WorkerState) -> None:
    behind = asyncio.Queue[Shard](1)
    for shard in worker.store.shards:
        worker.in_background(_repeat(partial(_look_at, worker, shard, behind)))
    for _ in range(_HELPERS):
        worker.in_background(_repeat(partial(_help, worker, behind)))
    worker.in_background(_repeat(partial(_tidy, worker)))


async def _repeat(work: Callable[[], Awaitable[float]]) -> None:
    """`work` gives the seconds until it is to be done again. Its failure must not restart the worker."""
    while True:
        try:
            pause = await work()
        except Exception as error:
            log.warning("Some of the archive's upkeep failed, and will be tried again: %r", error)
            pause = _AFTER_FAILURE
        await asyncio.sleep(pause)


async def _help(worker: WorkerState, behind: asyncio.Queue[Shard]) -> float:
    await _look_at(worker, await behind.get(), behind)
    return 0


async def _look_at(worker: WorkerState, shard: Shard, behind: asyncio.Queue[Shard]) -> float:
    store, turn = worker.store, round(1000 * min(worker.options.lease, _LONGEST_TURN))
    names, filings = await shard.submit(TakeDue(count=BATCH_COMMANDS, turn=turn), FOREVER)
    if len(names) == BATCH_COMMANDS and not behind.full():
        behind.put_nowait(shard)
    moved = await move_logs(store, shard, names)
    # While logs wait, filings gather, since they cost less by the page.
    if filings and (len(names) < BATCH_COMMANDS or filings >= 8 * BATCH_COMMANDS):
        await apply_filings(store, shard, FOREVER)
    if moved or len(names) == BATCH_COMMANDS:
        return 0
    retention = store.namespace.retention
    return max(_SOONEST_LOOK, min(_LOOK, retention["archive_after"] / 1000, retention["hibernate_after"] / 1000))


async def _tidy(worker: WorkerState) -> float:
    await tidy(worker.store)
    return _TIDY
