"""Listing this worker's long waits, and taking turns with the others at looking for cycles among them all."""

import asyncio
from contextlib import suppress

from ...model.errors import Unavailable
from ...store.commands.base import encode
from ...store.commands.workers import NoteBlocked
from ...store.store import FOREVER
from ..capacity.cycles import Blocked, CycleSearch
from ..capacity.waits import LONG
from ..worker.state import WorkerState

_TURN_MS = 10_000
# The fleet rests this many times as long as a search took, so searching is never much of its work.
_REST = 20


async def break_cycles(worker: WorkerState) -> None:
    shard, clock = worker.store.shards[0], worker.store.loop.time
    listed: list[Blocked] = []
    while True:
        if not listed:
            await worker.waits.any.wait()
        await asyncio.sleep(LONG / 2)
        jobs, note = worker.waits.blocked(), NoteBlocked(worker=worker.id)
        if jobs != listed:
            listed, note.jobs = jobs, encode(jobs).decode()
        if any(job.permits or job.is_agent for job in jobs):
            note.searching = _TURN_MS
        if (note.jobs or note.searching) and (lists := await shard.submit(note, FOREVER)):
            began, ending = clock(), NoteBlocked(worker=worker.id)
            with suppress(Unavailable):
                ending.victims = await CycleSearch(worker.store, lists).victims()
            ending.rest = round(1000 * max(0.8 * LONG, min(_REST * (clock() - began), 30)))
            await shard.submit(ending, FOREVER)
