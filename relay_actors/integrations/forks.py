"""For a program that hosts a worker: a process that a handler forks starts as it would from a plain script.

With the host's signal handlers, it would ignore `terminate()`, or pass the signal on to the host through the loop's
wake-up descriptor. With the host's sockets, it would keep a port taken after the host had died.
"""

import os
import signal
import socket
import threading
from typing import Any
from weakref import WeakSet

_DEFAULTS: dict[signal.Signals, Any] = {signal.SIGTERM: signal.SIG_DFL, signal.SIGINT: signal.default_int_handler}

_handled: set[signal.Signals] = set()
_sockets: WeakSet[socket.socket] = WeakSet()
_forking = threading.local()


def reset_signals_in_forks() -> None:
    """Call it once the host handles SIGTERM and SIGINT."""
    _handled.update(_DEFAULTS)


def close_in_forks(own: socket.socket) -> socket.socket:
    _sockets.add(own)
    return own


def _hold_signals() -> None:
    """One that reached the child before its handlers were reset would be lost."""
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _handled)


def _release_signals() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)


def _start_afresh() -> None:
    if _handled:
        signal.set_wakeup_fd(-1)
    while _handled:  # Emptied, since handlers that the child sets are for its own children to inherit.
        number = _handled.pop()
        signal.signal(number, _DEFAULTS[number])
    for own in _sockets:
        if own.fileno() >= 0:
            os.close(own.detach())
    _release_signals()


os.register_at_fork(before=_hold_signals, after_in_parent=_release_signals, after_in_child=_start_afresh)
