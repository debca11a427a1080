"""A supervisor's child process. Its one argument is the descriptor of its control socket."""

import logging
import sys
from contextlib import AsyncExitStack

from relay_actors import App, Relay, RelayError

from ..common.apps import load_app
from ..common.exits import CommandError, abandon_stuck_threads
from ..common.loop import run
from ..display.terminal import show_logs
from .config import WorkerConfig
from .parent import SupervisorLink
from .process import serve
from .tracing import export_traces


async def _serve(app: App, config: WorkerConfig, parent: SupervisorLink) -> None:
    if config.otel:
        export_traces("relay-actors-worker")
    async with AsyncExitStack() as opened:
        # The parent has the same connection open, and has shown its warnings.
        logging.disable(logging.WARNING)
        relay = await opened.enter_async_context(Relay(config.url, namespace=config.namespace, name="worker"))
        logging.disable(logging.NOTSET)
        await serve(app, relay, config, parent.tell_ready)


def main(descriptor: str) -> int:
    parent = SupervisorLink(int(descriptor))
    start = parent.listen()
    show_logs(timestamps=True)
    logging.getLogger().setLevel(start.log_level)
    try:
        run(_serve(load_app(start.config.app), start.config, parent))
    except (CommandError, RelayError, ValueError) as error:
        failure = error if isinstance(error, CommandError) else CommandError.of(error)
        parent.tell_failure(failure)
        return failure.exit_code
    return 0


if __name__ == "__main__":
    exit_code = main(sys.argv[1])
    abandon_stuck_threads(exit_code)
    sys.exit(exit_code)
