"""Metrics to and from Prometheus's text format."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from prometheus_client import Metric, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector


@dataclass
class _Collected(Collector):
    metrics: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


def text_of(metrics: Iterable[Metric]) -> str:
    return generate_latest(_Collected(metrics)).decode()


def merged(texts: Mapping[str, str], label: str) -> Iterable[Metric]:
    """Several expositions as one, in which `label` holds the key that each sample came under."""
    families: dict[str, Metric] = {}
    for source, text in texts.items():
        for part in text_string_to_metric_families(text):
            whole = families.setdefault(part.name, Metric(part.name, part.documentation, part.type))
            whole.samples += (each._replace(labels=_labelled(each.labels, label, source)) for each in part.samples)
    return families.values()


def _labelled(labels: Mapping[str, str], name: str, value: str) -> dict[str, str]:
    """A sample's own label of that name becomes `exported_NAME`, as it would when Prometheus adds one."""
    moved = _labelled(labels, f"exported_{name}", labels[name]) if name in labels else labels
    return {**moved, name: value}
