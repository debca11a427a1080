"""For development: a supervisor that starts again whenever a Python file changes."""

import asyncio
import logging
import os
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path

from watchfiles import PythonFilter, awatch

from ..common.exits import CommandError
from .config import WorkerConfig
from .supervisor import Supervisor

log = logging.getLogger("relay_actors")


async def reload_on_change(config: WorkerConfig, size: int, folder: Path, ports: dict[int, int]) -> None:
    """Runs until it is cancelled. The old processes have gone before the new ones start, so code is never mixed."""
    logging.getLogger("watchfiles").setLevel(logging.WARNING)
    log.info("Watching the Python files in %s", folder)
    supervisor = asyncio.create_task(_run(config, size, ports))
    try:
        async for changes in awatch(folder, watch_filter=PythonFilter(), ignore_permission_denied=True):
            paths = sorted({path for _, path in changes})
            others = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
            log.info("Reloading: %s%s changed", paths[0].removeprefix(f"{folder}{os.sep}"), others)
            await _end(supervisor)
            for path in paths:
                _forget_bytecode(path)
            supervisor = asyncio.create_task(_run(config, size, ports))
    except OSError as error:
        raise CommandError(f"cannot watch {folder}: {error}. Set WATCHFILES_FORCE_POLLING=1 to poll it.") from error
    finally:
        await _end(supervisor)


async def _run(config: WorkerConfig, size: int, ports: dict[int, int]) -> None:
    try:
        async with Supervisor(config, size, ports):
            await asyncio.Future()
    except CommandError as failure:
        failure.show()
        log.warning("No worker is running. Waiting for a file to change.")


async def _end(supervisor: asyncio.Task[None]) -> None:
    if not supervisor.cancelling():  # A second cancellation would cut its drain short.
        supervisor.cancel()
    await asyncio.wait([supervisor])


def _forget_bytecode(path: str) -> None:
    """Python trusts it if the source has the same size and second, as it has after a quick one-character edit."""
    with suppress(OSError):
        os.unlink(cache_from_source(path))
