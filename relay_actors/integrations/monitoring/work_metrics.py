"""Metrics of the work that this process runs."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Gauge, Histogram, Metric

from relay_actors import Instrument, Work

# A step can be named after its data, and an action registered for each tenant; a series lives as long as the process.
_MOST_NAMES = 200
_OTHER = "(other)"
_LABELS = ("type", "kind", "name")
_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 300, 1800)


class WorkMetrics(Instrument):
    def __init__(self, healthy: Callable[[], bool]) -> None:
        self._names: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
        own = self._registry = CollectorRegistry()
        Gauge("relay_healthy", "Whether this process reaches Redis and takes work.", registry=own).set_function(healthy)
        self._running = Gauge("relay_work_running", "Work that this process holds now.", _LABELS, registry=own)
        self._ended = Counter("relay_work", "Attempts and stays that have ended.", (*_LABELS, "outcome"), registry=own)
        self._seconds = Histogram(
            "relay_work_duration_seconds", "How long an attempt took.", _LABELS, buckets=_SECONDS, registry=own
        )

    @contextmanager
    def running(self, work: Work) -> Iterator[None]:
        labels, began = self._labels(work), time.perf_counter()
        with self._running.labels(*labels).track_inprogress():
            yield
        self._ended.labels(*labels, work.outcome).inc()
        if work.type != "agent":  # The length of a stay tells more of `linger` than of the agent.
            self._seconds.labels(*labels).observe(time.perf_counter() - began)

    def collect(self) -> list[Metric]:
        """With the default registry's: those of the interpreter, the gateway and the app itself."""
        return [*self._registry.collect(), *REGISTRY.collect()]

    def _labels(self, work: Work) -> tuple[str, str, str]:
        known, name = self._names[work.type], (work.kind or "", work.name)
        if len(known) < _MOST_NAMES:
            known.add(name)
        return (work.type, *name) if name in known else (work.type, "", _OTHER)
