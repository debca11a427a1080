"""`--monitor`: the health and the metrics of this process, or of a supervisor's processes together."""

from collections.abc import AsyncIterator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from typing import TYPE_CHECKING

import click

from relay_actors import Relay, Worker
from relay_actors.integrations.monitoring import Monitor
from relay_actors.integrations.monitoring.endpoint import PROBE_TIMEOUT, serving

from ..common.exits import CommandError
from .config import LOOPBACK, Address

if TYPE_CHECKING:
    from prometheus_client import Metric


@asynccontextmanager
async def monitor_process(address: Address | None, relay: Relay, worker: Worker | None) -> AsyncIterator[int | None]:
    """Gives the port, if there is an address."""
    if address is None:
        yield None
        return
    async with AsyncExitStack() as running:
        with _explained(address):
            monitor = await running.enter_async_context(Monitor(relay, worker, host=address.host, port=address.port))
        yield monitor.port


@asynccontextmanager
async def monitor_children(address: Address | None, relay: Relay, size: int) -> AsyncIterator[dict[int, int]]:
    """Gives the dict in which the supervisor is to keep the ports of its children's own monitors, by their slot."""
    ports: dict[int, int] = {}
    async with AsyncExitStack() as running:
        if address:
            with _explained(address):
                port = await running.enter_async_context(serving(_Children(size, ports), relay, *address))
            announce_monitor(address, port)
        yield ports


def announce_monitor(address: Address | None, port: int | None) -> None:
    if address and port:
        click.echo(f"Health and metrics on http://{address._replace(port=port)}", err=True)


@contextmanager
def _explained(address: Address) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CommandError(f"cannot listen on {address}: {error.strerror or error}. Try another --monitor.") from error


class _Children:
    def __init__(self, size: int, ports: dict[int, int]) -> None:
        self._size, self._ports = size, ports

    def why_not_live(self) -> str | None:
        """The supervisor replaces a child that has died, but not one that is stuck."""
        return _problems(self._ask("/livez"))

    def why_not_ready(self) -> str | None:
        answers = self._ask("/readyz")
        if len(answers) < self._size:
            return f"{len(answers)} of {self._size} processes are working"
        return _problems(answers)

    def metrics(self) -> Iterable["Metric"]:
        from relay_actors.integrations.monitoring.exposition import merged

        # By slot and not by pid, so that a replacement goes on with the same series.
        answers = self._ask("/metrics/process")
        return merged({str(slot): text for slot, (ok, text) in answers.items() if ok}, "process")

    def _ask(self, path: str) -> dict[int, tuple[bool, str]]:
        ports = self._ports.copy()
        with ThreadPoolExecutor(self._size) as threads:
            answers = threads.map(lambda port: _get(port, path), ports.values())
        return {slot: answer for slot, answer in zip(ports, answers, strict=True) if answer}


def _problems(answers: dict[int, tuple[bool, str]]) -> str | None:
    return "; ".join(f"process {slot}: {text.strip()}" for slot, (ok, text) in answers.items() if not ok) or None


def _get(port: int, path: str) -> tuple[bool, str] | None:
    """None if the child has gone."""
    try:
        with closing(HTTPConnection(LOOPBACK, port, timeout=PROBE_TIMEOUT + 1)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status == HTTPStatus.OK, response.read().decode()
    except TimeoutError:
        return False, "it does not answer"
    except (OSError, HTTPException):
        return None
