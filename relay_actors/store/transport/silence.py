"""A timeout on silence: an exchange may take as long as it needs while its bytes keep moving."""

import asyncio

from .pipeline import Pipeline

_LOOKS = 10


class SilenceTimeout:
    """Like `asyncio.timeout`, but the time starts again whenever `traffic` moves.

    It counts looks and reads no clock, so a stretch in which this process's loop was blocked costs only one look.
    An exchange that ends before the first look pays for one timer, as it would under `asyncio.timeout`.
    """

    def __init__(self, seconds: float, traffic: Pipeline | None = None) -> None:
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
