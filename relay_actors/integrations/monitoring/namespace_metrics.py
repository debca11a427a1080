"""Metrics of the whole namespace, read from Redis at each scrape. They are the same whichever process is asked."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from relay_actors import Overview, Relay, RelayError

# Any client can make a queue, by calling an action that does not exist.
_MOST_QUEUES = 500

_QUEUES = {
    "waiting": ("waiting", "Calls or agents that wait for a worker: the backlog."),
    "throttled": ("throttled", "Of those waiting, new agents that a rate holds back."),
    "running": ("running", "Calls or agents that workers hold."),
    "lag": ("lag_seconds", "How long the oldest has waited."),
    "workers": ("workers", "Live workers that serve it."),
}
_ARCHIVE = {
    "up": "Whether this process can use the archive.",
    "waiting": "Logs and rows that are due to move to the archive.",
    "lag_seconds": "How overdue the oldest of those is.",
}
_LISTENERS = {
    "lag": ("lag_seconds", "The age of the oldest event that it has not handled."),
    "workers": ("workers", "Live workers that run it."),
}


def read_namespace(relay: Relay, loop: asyncio.AbstractEventLoop, timeout: float) -> list[Metric]:
    """From another thread. When Redis or the loop does not answer the gauges are absent, since zeros would mislead."""
    overview, of_archive = None, list[Metric]()
    if relay.healthy:
        reading = asyncio.run_coroutine_threadsafe(_read(relay, timeout / 2), loop)
        try:
            overview, of_archive = reading.result(timeout)
        except (TimeoutError, RelayError):
            reading.cancel()
    up = _gauge(relay.namespace, "namespace_up", "Whether the namespace could be read.", (), [((), bool(overview))])
    return [up, *(_gauges(relay.namespace, overview) if overview else ()), *of_archive]


async def _read(relay: Relay, archive_timeout: float) -> tuple[Overview, list[Metric]]:
    """An archive that is silent must not cost the scrape its other gauges."""
    overview = await relay.overview()
    try:
        async with asyncio.timeout(archive_timeout):
            archive = await relay.archive()
    except TimeoutError:
        values = {"up": 0.0}
    else:
        if not archive:
            return overview, []
        values = {"up": not archive.problem, "waiting": archive.waiting + archive.unfiled, "lag_seconds": archive.lag}
    return overview, [
        _gauge(relay.namespace, f"archive_{name}", _ARCHIVE[name], (), [((), value)]) for name, value in values.items()
    ]


def _gauges(namespace: str, overview: Overview) -> Iterator[Metric]:
    queues = sorted(overview.queues, key=lambda queue: -queue.waiting - queue.running)[:_MOST_QUEUES]
    for field, (name, meaning) in _QUEUES.items():
        by_queue = (((queue.type, queue.name), getattr(queue, field)) for queue in queues)
        yield _gauge(namespace, f"queue_{name}", meaning, ("type", "name"), by_queue)
    for field, (name, meaning) in _LISTENERS.items():
        by_group = (((listener.group,), getattr(listener, field)) for listener in overview.listeners)
        yield _gauge(namespace, f"listener_{name}", meaning, ("group",), by_group)
    by_state = (((state,), count) for state, count in overview.agents.items())
    yield _gauge(namespace, "agents", "Agents in each state.", ("state",), by_state)
    for name, meaning, value in (
        ("workers", "Workers whose lease holds.", sum(worker.alive for worker in overview.workers)),
        ("dead_letters", "Work that was given up.", overview.dead_letters),
        ("questions", "Questions that wait for a person.", overview.questions),
        ("delivery_lag_seconds", "How overdue timers and effects between agents are.", overview.delivery_lag),
    ):
        yield _gauge(namespace, name, meaning, (), [((), value)])


def _gauge(
    namespace: str, name: str, meaning: str, labels: Sequence[str], samples: Iterable[tuple[Sequence[str], float]]
) -> Metric:
    # Not `namespace`, which Kubernetes gives to every target.
    family = GaugeMetricFamily(f"relay_{name}", meaning, labels=("relay_namespace", *labels))
    for values, value in samples:
        family.add_metric((namespace, *values), value)
    return family
