"""Keeps a forked child from holding its parent's connections open.

Redis would go on counting a killed worker as connected for as long as any of its children lived.
"""

import asyncio
import os
from contextlib import suppress
from weakref import WeakKeyDictionary

from redis.asyncio.connection import AbstractConnection

_sockets: WeakKeyDictionary[AbstractConnection, tuple[int, os.stat_result]] = WeakKeyDictionary()


def keep_from_forks(connection: AbstractConnection) -> None:
    writer = connection._writer
    if isinstance(writer, asyncio.StreamWriter) and not writer.is_closing():
        descriptor = writer.get_extra_info("socket").fileno()
        _sockets[connection] = descriptor, os.fstat(descriptor)


def _let_go() -> None:
    """Each number stays taken, by /dev/null, because the object that owns it may yet close it."""
    for descriptor, identity in _sockets.values():
        with suppress(OSError):
            if os.path.samestat(os.fstat(descriptor), identity):  # It may have been closed, and its number reused.
                with open(os.devnull, "r+b", buffering=0) as nothing:
                    os.dup2(nothing.fileno(), descriptor, inheritable=False)
    _sockets.clear()


os.register_at_fork(after_in_child=_let_go)
