"""For development: a fleet that starts again whenever a Python file changes."""

import asyncio
import logging
import os
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path

from watchfiles import PythonFilter, awatch

from ..common.exits import Failure
from .config import Plan
from .fleet import Fleet

log = logging.getLogger("relay_actors")


async def reload_on_change(plan: Plan, size: int, folder: Path, ports: dict[int, int]) -> None:
    """Runs until it is cancelled. The old processes have gone before the new ones start, so code is never mixed."""
    logging.getLogger("watchfiles").setLevel(logging.WARNING)
    log.info("Watching the Python files in %s", folder)
    fleet = asyncio.create_task(_run(plan, size, ports))
    try:
        async for changes in awatch(folder, watch_filter=PythonFilter(), ignore_permission_denied=True):
            paths = sorted({path for _, path in changes})
            others = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
            log.info("Reloading: %s%s changed", paths[0].removeprefix(f"{folder}{os.sep}"), others)
            await _end(fleet)
            for path in paths:
                _forget_bytecode(path)
            fleet = asyncio.create_task(_run(plan, size, ports))
    except OSError as error:
        raise Failure(f"cannot watch {folder}: {error}. Set WATCHFILES_FORCE_POLLING=1 to poll it.") from error
    finally:
        await _end(fleet)


async def _run(plan: Plan, size: int, ports: dict[int, int]) -> None:
    try:
        async with Fleet(plan, size, ports):
            await asyncio.Future()
    except Failure as failure:
        failure.show()
        log.warning("No worker is running. Waiting for a file to change.")


async def _end(fleet: asyncio.Task[None]) -> None:
    if not fleet.cancelling():  # A second cancellation would cut its drain short.
        fleet.cancel()
    await asyncio.wait([fleet])


def _forget_bytecode(path: str) -> None:
    """Python trusts it if the source has the same size and second, as it has after a quick one-character edit."""
    with suppress(OSError):
        os.unlink(cache_from_source(path))
