"""The event loop that commands run on."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import uvloop

T = TypeVar("T")


class _Unawaited(ThreadPoolExecutor):
    """asyncio waits for its default pool as it closes, so one stuck `to_thread` would keep the process alive."""

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        super().shutdown(wait=False, cancel_futures=True)


def run(main: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, on uvloop."""
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        runner.get_loop().set_default_executor(_Unawaited(thread_name_prefix="asyncio"))
        return runner.run(main)
