"""One worker, in this process, until it is asked to stop."""

import gc
import logging
import traceback
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Any

from relay_actors import App, Relay, RelayError, Worker

from ..common.exits import CommandError
from .config import WorkerConfig
from .monitoring import monitor_process
from .signals import stop_on_signals
from .tracing import export_traces

log = logging.getLogger("relay_actors")


OnReady = Callable[[Any, int | None], None]
"""Gets the worker, or None in a gateway that runs none, and the monitor's port."""


async def work(app: App, config: WorkerConfig, on_ready: OnReady, *, quiet: bool = False) -> None:
    """`serve`, on a connection of its own. A child opens it `quiet`, since its parent has shown the same warnings."""
    if config.otel:
        export_traces("relay-actors-worker")
    disabled = logging.root.manager.disable
    logging.disable(max(disabled, logging.WARNING) if quiet else disabled)
    async with Relay(config.url, namespace=config.namespace, name="worker") as relay:
        logging.disable(disabled)
        await serve(app, relay, config, on_ready)


async def serve(app: App, relay: Relay, config: WorkerConfig, on_ready: OnReady) -> None:
    """Runs a worker until a signal, and then drains it.

    Until it is ready a signal ends the process as it would any other, since there is nothing to drain.
    """
    worker = Worker(app, relay, concurrency=config.concurrency, lease=config.lease, drain=config.drain)
    async with AsyncExitStack() as running:
        port = await running.enter_async_context(monitor_process(config.monitor, relay, worker))
        try:
            await running.enter_async_context(worker)
        except RelayError:
            raise
        except Exception as error:
            message = f"{config.app} could not start: {type(error).__name__}: {error}"
            raise CommandError(message, traceback=traceback.format_exc()) from error
        tune_garbage_collector()
        stop = stop_on_signals(config.time_to_stop)
        log.info("Worker %s is running %s on %r", worker.id, config.app, relay)
        on_ready(worker, port)
        await stop.wait()
        log.info("Draining, for at most %g s", config.drain)
    log.info("Stopped")


def tune_garbage_collector() -> None:
    """By default, a busy process's collector walks every imported module and all work in flight many times a second."""
    gc.freeze()
    young, *older = gc.get_threshold()
    if young:  # Zero means that the app has turned it off.
        gc.set_threshold(max(young, 50_000), *older)
