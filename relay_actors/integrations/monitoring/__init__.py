"""Health checks and Prometheus metrics over HTTP. Only the metrics need an extra, `prometheus`."""

from .monitor import Monitor

__all__ = ["Monitor"]
