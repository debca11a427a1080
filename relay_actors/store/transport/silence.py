"""A timeout on silence: an exchange may take as long as it needs while its bytes keep moving."""

import asyncio
import fcntl
import sys
import termios
from contextlib import suppress

from redis.asyncio.connection import AbstractConnection

_LOOKS = 10


class Traffic:
    """How far the bytes of one connection have got. One to fakeredis has no socket, and shows no movement."""

    def __init__(self, connection: AbstractConnection) -> None:
        self.received = 0
        self._transport: asyncio.WriteTransport | None = None
        reader, writer = connection._reader, connection._writer
        if isinstance(reader, asyncio.StreamReader) and isinstance(writer, asyncio.StreamWriter):
            self._transport, self._feed = writer.transport, reader.feed_data
            reader.feed_data = self._count  # type: ignore[method-assign,assignment]

    def unsent(self) -> int:
        """What the peer has not acknowledged. The kernel alone may hold megabytes of it."""
        if self._transport is None or self._transport.is_closing():
            return 0
        in_kernel = bytes(4)
        with suppress(OSError):  # Only Linux tells.
            in_kernel = fcntl.ioctl(self._transport.get_extra_info("socket").fileno(), termios.TIOCOUTQ, in_kernel)
        return self._transport.get_write_buffer_size() + int.from_bytes(in_kernel, sys.byteorder)

    def drop_unsent(self) -> None:
        """A transport that is merely closed stays open until it has sent everything."""
        if self._transport and self.unsent():
            self._transport.abort()

    def _count(self, data: bytes) -> None:
        self.received += len(data)
        self._feed(data)


class SilenceTimeout:
    """Like `asyncio.timeout`, but the time starts again whenever `traffic` moves.

    It counts looks and reads no clock, so a stretch in which this process's loop was blocked costs only one look.
    An exchange that ends before the first look pays for one timer, as it would under `asyncio.timeout`.
    """

    def __init__(self, seconds: float, traffic: Traffic | None = None) -> None:
        self._interval, self._traffic = seconds / _LOOKS, traffic
        self._seen = (traffic.received if traffic else 0, 0)
        self._silent_looks = 0

    def __enter__(self) -> None:
        task = asyncio.current_task()
        assert task is not None
        self._task, self._cancelling = task, task.cancelling()
        self._timer = task.get_loop().call_later(self._interval, self._look)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._timer.cancel()
        # As in `asyncio.timeout`, which costs more on every round trip: a cancellation from outside goes on its way.
        only_ours = self._silent_looks == _LOOKS and self._task.uncancel() <= self._cancelling
        if only_ours and kind is asyncio.CancelledError:
            raise TimeoutError

    def _look(self) -> None:
        now = (self._traffic.received, self._traffic.unsent()) if self._traffic else self._seen
        self._silent_looks = self._silent_looks + 1 if now == self._seen else 0
        self._seen = now
        if self._silent_looks < _LOOKS:
            self._timer = asyncio.get_running_loop().call_later(self._interval, self._look)
        else:
            self._task.cancel()
            if self._traffic:
                self._traffic.drop_unsent()
