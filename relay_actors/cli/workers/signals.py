"""SIGTERM and SIGINT ask for a drain."""

import asyncio
import logging
import os
import signal
import threading
from contextlib import suppress
from types import FrameType

from relay_actors.integrations.forks import reset_signals_in_forks

from ..common.exits import INTERRUPTED, WORK_FAILED

log = logging.getLogger("relay_actors")


def stop_on_signals(within: float) -> asyncio.Event:
    """An event that either signal sets. The process then ends `within` seconds, or at a second Ctrl-C, come what may.

    A second SIGTERM changes nothing: a service manager may send one to a child that its parent has told already.
    """
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    deadline = threading.Timer(within, _give_up, [within])
    deadline.daemon = True
    asked = False

    # Not the loop's own signal handlers, which would not run while a handler blocks the loop.
    def on_signal(number: int, _: FrameType | None) -> None:
        nonlocal asked
        if not asked:
            asked = True
            deadline.start()
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(stop.set)
        elif number == signal.SIGINT:
            os._exit(INTERRUPTED)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, on_signal)
    reset_signals_in_forks()
    return stop


def _give_up(within: float) -> None:
    log.error("Still running %g s after being asked to stop; exiting. Other workers will take over its work.", within)
    os._exit(WORK_FAILED)
