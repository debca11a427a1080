"""Lets a fork happen only while this package's threads are at rest.

A child has only the thread that forked. Whatever another held at that moment is held there for ever: the lock of a
module being imported, one inside the resolver, or the file lock under which an embedded server starts.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# The working thread may need a lock that the forking one holds, so a fork does not wait for ever.
_FORK_TIMEOUT = 10.0


class _Gate:
    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(before=self._shut, after_in_parent=self._open, after_in_child=self._reset)

    @contextmanager
    def working(self) -> Iterator[None]:
        self.enter()
        try:
            yield
        finally:
            self.leave()

    def enter(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._forks)
            self._working.add(threading.get_ident())

    def leave(self) -> None:
        with self._changed:
            self._working.discard(threading.get_ident())
            if self._forks:
                self._changed.notify_all()

    def _shut(self) -> None:
        with self._changed:
            self._forks.add(threading.get_ident())
            self._changed.wait_for(lambda: self._working <= self._forks, _FORK_TIMEOUT)

    def _open(self) -> None:
        with self._changed:
            self._forks.discard(threading.get_ident())
            self._changed.notify_all()

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._working: set[int] = set()
        self._forks: set[int] = set()


gate = _Gate()
