"""A fleet's child process. Its one argument is the descriptor of its lifeline."""

import logging
import os
import signal
import socket
import sys
import threading
from contextlib import AsyncExitStack, suppress

import msgspec

from relay_actors import App, Relay, RelayError

from ..apps import load_app
from ..exits import Failure, abandon_stuck_threads
from ..loop import run
from ..terminal import show_logs
from .lifeline import CannotStart, Ready, Start, line_of
from .plan import Plan
from .process import serve


def _stop_with_parent(lifeline: socket.socket) -> None:
    with suppress(OSError):
        lifeline.recv(1)
    os.kill(os.getpid(), signal.SIGTERM)


def _tell(lifeline: socket.socket, message: Ready | CannotStart) -> None:
    with suppress(OSError):  # the parent has gone
        lifeline.sendall(line_of(message))


async def _serve(app: App, plan: Plan, lifeline: socket.socket) -> None:
    async with AsyncExitStack() as opened:
        # The parent has the same connection open, and has shown its warnings.
        logging.disable(logging.WARNING)
        relay = await opened.enter_async_context(Relay(plan.url, namespace=plan.namespace))
        logging.disable(logging.NOTSET)
        await serve(app, relay, plan, lambda _: _tell(lifeline, Ready()))


def main(descriptor: str) -> int:
    lifeline = socket.socket(fileno=int(descriptor))
    lifeline.set_inheritable(False)
    if not (line := lifeline.makefile("rb").readline()):
        return 0
    start = msgspec.json.decode(line, type=Start)
    threading.Thread(target=_stop_with_parent, args=[lifeline], name="lifeline", daemon=True).start()
    show_logs(timestamps=True)
    logging.getLogger().setLevel(start.log_level)
    try:
        run(_serve(load_app(start.plan.app), start.plan, lifeline))
    except (Failure, RelayError, ValueError) as error:
        failure = error if isinstance(error, Failure) else Failure.of(error)
        _tell(lifeline, CannotStart(failure.message, failure.exit_code, failure.traceback))
        return failure.exit_code
    return 0


if __name__ == "__main__":
    exit_code = main(sys.argv[1])
    abandon_stuck_threads(exit_code)
    sys.exit(exit_code)
