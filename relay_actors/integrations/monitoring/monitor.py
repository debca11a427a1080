"""`Monitor`: the health and the metrics of this process."""

import asyncio
import threading
from collections.abc import Iterable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Self

from relay_actors import Relay, Worker

from .endpoint import PROBE_TIMEOUT, has_prometheus, serving

if TYPE_CHECKING:
    from prometheus_client import Metric


class Monitor:
    """An async context manager that serves `/livez`, `/readyz` and `/metrics` on a port of its own, with no token.

    Enter it before `worker`, so that it answers while that starts and drains. Without a worker, ready means that
    `relay` reaches Redis. With a `port` of 0 it takes a free one, and sets `port` to that.

    `/livez` is 200 if the event loop turns within 3 s, and `/readyz` if the process is also healthy; otherwise they
    are 503 with the reason. With `--processes`, one port answers for all. Without the extra `prometheus`, the metrics
    are 501.

    docs/run/monitoring.md lists the metrics.

    Whatever your app registers with `prometheus_client` is served too. With `--processes`, each sample has a `process`
    label, from 0 up, which a replacement inherits. A label of your own with that name becomes `exported_process`.

    No label holds an agent's name or an id. A process keeps the first 200 names of each type of work and counts the
    rest as `(other)`. A scrape lists the 500 fullest queues.
    """

    def __init__(self, relay: Relay, worker: Worker | None = None, *, port: int, host: str = "127.0.0.1") -> None:
        if not isinstance(relay, Relay) or not isinstance(worker, Worker | None):
            raise TypeError(f"Monitor takes a Relay, and a Worker or None, got {relay!r} and {worker!r}")
        if not isinstance(port, int) or not 0 <= port <= 65535:
            raise ValueError(f"port must be a whole number from 0 to 65535, got {port!r}")
        if not host:
            raise ValueError('host must be an address; for every interface, write "0.0.0.0"')
        self.port = port
        self._relay, self._worker, self._host = relay, worker, host
        self._cleanup = AsyncExitStack()

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as cleanup:
            process = _ThisProcess(self._relay, self._worker, cleanup)
            self.port = await cleanup.enter_async_context(serving(process, self._relay, self._host, self.port))
            self._cleanup = cleanup.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._cleanup.aclose()


class _ThisProcess:
    def __init__(self, relay: Relay, worker: Worker | None, cleanup: AsyncExitStack) -> None:
        self._relay, self._worker = relay, worker
        self._loop = asyncio.get_running_loop()
        if has_prometheus():
            from .work_metrics import WorkMetrics

            self._metrics = cleanup.enter_context(WorkMetrics(lambda: (worker or relay).healthy))

    def why_not_live(self) -> str | None:
        turned = threading.Event()
        self._loop.call_soon_threadsafe(turned.set)
        return None if turned.wait(PROBE_TIMEOUT) else f"the event loop has not turned for {PROBE_TIMEOUT:g} s"

    def why_not_ready(self) -> str | None:
        if not self._relay.healthy:
            return "Redis does not answer"
        if self._worker and not self._worker.healthy:
            return "the worker is starting, draining or has lost its lease"
        return self.why_not_live()

    def metrics(self) -> Iterable["Metric"]:
        return self._metrics.collect()
