"""Prometheus metrics of the gateway's requests, in the default registry. It needs the `prometheus` extra."""

import time
from http import HTTPMethod

from prometheus_client import Counter, Gauge, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_SECONDS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 300)

_open = Gauge("relay_http_open_requests", "Requests in progress, event streams among them.")
_answered = Counter("relay_http_requests", "Requests that were answered.", ("method", "status"))
_delay = Histogram("relay_http_response_seconds", "Time until a response began.", ("method",), buckets=_SECONDS)


class Metered:
    """No label holds a path or an unknown method, which anyone who can connect could vary."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        method, began = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other", time.perf_counter()

        async def send_counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                _answered.labels(method, message["status"]).inc()
                _delay.labels(method).observe(time.perf_counter() - began)
            await send(message)

        with _open.track_inprogress():
            await self._app(scope, receive, send_counted)
