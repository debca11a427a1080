"""Keeps a number of worker processes alive."""

import asyncio
import logging
import time
from typing import Self

from msgspec.structs import replace

from ..common.exits import CommandError
from .child import WorkerProcess
from .config import LOOPBACK, Address, WorkerConfig

log = logging.getLogger("relay_actors")

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 30.0
_STEADY = 30.0  # a process that lived this long was not in a crash loop
_FIRST_START_ATTEMPTS = 3


class Supervisor:
    """An async context manager: every process is ready on entry, and has drained on exit.

    An app that cannot start fails the entry. From then on a process is replaced, whatever ended it.
    If the config has a monitor, each child serves its own on loopback, and `ports` has those of the working ones.
    """

    def __init__(self, config: WorkerConfig, size: int, ports: dict[int, int] | None = None) -> None:
        self._config = replace(config, monitor=Address(LOOPBACK, 0)) if config.monitor else config
        self._size, self._ports = size, {} if ports is None else ports
        self._slots: list[asyncio.Task[None]] = []
        self._working: set[WorkerProcess] = set()

    async def __aenter__(self) -> Self:
        ready = [asyncio.get_running_loop().create_future() for _ in range(self._size)]
        self._slots = [asyncio.create_task(self._keep(slot, each)) for slot, each in enumerate(ready)]
        try:
            await asyncio.gather(*ready)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        for slot in self._slots:
            slot.cancel()
        await asyncio.gather(*self._slots, return_exceptions=True)

    async def catch_up(self) -> None:
        """Gives the app's listeners as long as a drain to handle what has happened so far."""
        try:
            await asyncio.wait_for(asyncio.gather(*(child.catch_up() for child in self._working)), self._config.drain)
        except TimeoutError:
            log.warning("The listeners of %s are behind; its next worker will go on with them", self._config.app)

    async def _keep(self, slot: int, ready: asyncio.Future[None]) -> None:
        """Keeps one slot filled with a living process."""
        pause, attempts = _FIRST_PAUSE, 0
        while True:
            began, attempts = time.monotonic(), attempts + 1
            try:
                ending = await self._run_child(slot, ready)
            except Exception as error:
                if not ready.done():
                    return ready.set_exception(error)
                ending = f"A worker process could not start: {error}"
            if not ready.done() and attempts == _FIRST_START_ATTEMPTS:
                return ready.set_exception(
                    CommandError(f"{self._config.app} died while starting, {attempts} times. {ending}.")
                )
            if time.monotonic() - began > _STEADY:
                pause = _FIRST_PAUSE
            log.warning("%s; starting another in %g s", ending, pause)
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def _run_child(self, slot: int, ready: asyncio.Future[None]) -> str:
        child = await WorkerProcess.launch(self._config)
        try:
            if await child.started():
                self._working.add(child)
                if child.monitor:
                    self._ports[slot] = child.monitor
                if not ready.done():
                    ready.set_result(None)
            return f"The worker process {child.pid} {await child.ended()}"
        finally:
            self._working.discard(child)
            self._ports.pop(slot, None)
            await child.stop(self._config.time_to_stop)
