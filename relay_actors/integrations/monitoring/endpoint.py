"""The HTTP side. It runs in threads, so that it can tell of an event loop that is stuck."""

import asyncio
import logging
import socket
import threading
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import cache
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.util import find_spec
from socketserver import ThreadingTCPServer
from typing import TYPE_CHECKING, Any, Protocol

from relay_actors import Relay

from ..forks import close_in_forks

if TYPE_CHECKING:
    from prometheus_client import Metric

log = logging.getLogger("relay_actors")

PROBE_TIMEOUT = 3.0
"""How long the loop or Redis gets to answer."""

_TEXT = "text/plain; charset=utf-8"
_EXPOSITION = "text/plain; version=0.0.4; charset=utf-8"


class Subject(Protocol):
    """What an endpoint reports on. Each request calls it from a thread of its own."""

    def why_not_live(self) -> str | None: ...

    def why_not_ready(self) -> str | None: ...

    def metrics(self) -> Iterable["Metric"]: ...


@cache
def has_prometheus() -> bool:
    return find_spec("prometheus_client") is not None


@asynccontextmanager
async def serving(subject: Subject, relay: Relay, host: str, port: int) -> AsyncIterator[int]:
    """Gives the port. Raises `OSError` if it cannot be had."""
    with _Server(subject, relay, host, port) as server:
        threading.Thread(target=server.serve_forever, args=[0.2], name="relay-actors monitor", daemon=True).start()
        try:
            yield server.socket.getsockname()[1]
        finally:
            await asyncio.to_thread(server.shutdown)


# Not `HTTPServer`, which looks its own name up in DNS before it listens.
class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(self, subject: Subject, relay: Relay, host: str, port: int) -> None:
        self._subject, self._relay, self._loop = subject, relay, asyncio.get_running_loop()
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        close_in_forks(self.socket)

    def answer(self, path: str) -> tuple[HTTPStatus, str, str]:
        match path:
            case "/livez" | "/readyz":
                problem = self._subject.why_not_live() if path == "/livez" else self._subject.why_not_ready()
                return HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK, _TEXT, f"{problem or 'ok'}\n"
            case "/metrics" | "/metrics/process" if has_prometheus():
                return HTTPStatus.OK, _EXPOSITION, self._exposition(with_namespace=path == "/metrics")
            case "/metrics" | "/metrics/process":
                advice = "metrics need the prometheus extra: pip install 'relay-actors[prometheus]'\n"
                return HTTPStatus.NOT_IMPLEMENTED, _TEXT, advice
        return HTTPStatus.NOT_FOUND, _TEXT, "try /livez, /readyz, /metrics or /metrics/process\n"

    def _exposition(self, with_namespace: bool) -> str:
        from .exposition import text_of
        from .namespace_metrics import read_namespace

        namespace = read_namespace(self._relay, self._loop, PROBE_TIMEOUT) if with_namespace else []
        return text_of([*namespace, *self._subject.metrics()])

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Mostly a prober that hung up, which is no news."""
        log.debug("The monitor could not answer %s", client_address[0], exc_info=True)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        try:
            status, content_type, text = self.server.answer(self.path.partition("?")[0])
        except Exception:
            log.exception("The monitor failed on %r", self.path)
            status, content_type, text = HTTPStatus.INTERNAL_SERVER_ERROR, _TEXT, "it failed; see the log\n"
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """A line for every probe would bury the worker's own."""
