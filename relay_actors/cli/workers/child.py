"""A worker process, as its parent sees it."""

import asyncio
import logging
import socket
import subprocess
import sys
from contextlib import suppress
from typing import Self

import msgspec

from ..common.exits import CommandError
from .config import WorkerConfig
from .control import CatchUp, Start, Started, StartFailed, line_of

_LONGEST_LINE = 1 << 24


class WorkerProcess:
    def __init__(
        self, process: asyncio.subprocess.Process, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._process, self._reader, self._writer = process, reader, writer
        self.pid = process.pid
        self.monitor: int | None = None

    @classmethod
    async def launch(cls, config: WorkerConfig) -> Self:
        ours, theirs = socket.socketpair()
        reader, writer = await asyncio.open_connection(sock=ours, limit=_LONGEST_LINE)
        writer.write(line_of(Start(config, logging.getLogger().level)))
        with theirs:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-u", "-P", "-m", __package__, str(theirs.fileno())),
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # so that Ctrl-C does not reach the programs that draining handlers run
            )
        return cls(process, reader, writer)

    async def started(self) -> bool:
        """Whether it became ready before it ended. Raises the `CommandError` that it gave for not starting."""
        try:
            line = await self._reader.readuntil()
        except (asyncio.IncompleteReadError, ConnectionError):
            return False
        message: Started | StartFailed = msgspec.json.decode(line, type=Started | StartFailed)
        if isinstance(message, StartFailed):
            raise CommandError(message.message, message.exit_code, message.traceback)
        self.monitor = message.monitor
        return True

    async def catch_up(self) -> None:
        with suppress(ConnectionError):
            self._writer.write(line_of(CatchUp()))
            await self._reader.readline()

    async def ended(self) -> str:
        """Waits for its end, and says how that came."""
        code = await self._process.wait()
        return f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"

    async def stop(self, within: float) -> None:
        self._writer.close()
        try:
            await asyncio.wait_for(self._process.wait(), within)
        except TimeoutError:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.wait()
