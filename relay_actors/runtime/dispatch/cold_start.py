"""`ColdStart`: the reads with which a job begins, which may have to wait for the archive."""

import asyncio
from typing import Self

from ...store.archive.archive import NoArchive
from ..worker.state import WorkerState
from .job import Job

_HOLDS_SLOT_FOR = 1.0


class ColdStart:
    """If they take long, the job gives up its slot and its permits meanwhile, so that warm work goes on."""

    __slots__ = ("_alarm", "_job", "_worker")

    def __init__(self, worker: WorkerState, job: Job) -> None:
        self._worker, self._job = worker, job
        self._alarm: asyncio.TimerHandle | None = None

    def __enter__(self) -> Self:
        if self._worker.store.archive.id:
            self._alarm = self._worker.store.loop.call_later(_HOLDS_SLOT_FOR, self._job.allocation.leave)
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._alarm:
            self._alarm.cancel()
        if isinstance(error, NoArchive):
            # The namespace got its archive after this worker began, which must now leave the work to others.
            self._worker.lost.set()

    async def take_slot_again(self) -> None:
        if not self._job.allocation.held:
            await self._job.allocation.retake()
            await self._worker.check_before_start(self._job.shard)
