"""A fleet's child process. Its one argument is the descriptor of its lifeline."""

import logging
import sys
from contextlib import AsyncExitStack

from relay_actors import App, Relay, RelayError

from ..common.apps import load_app
from ..common.exits import Failure, abandon_stuck_threads
from ..common.loop import run
from ..display.terminal import show_logs
from .config import Plan
from .parent import Parent
from .process import serve
from .tracing import export_traces


async def _serve(app: App, plan: Plan, parent: Parent) -> None:
    if plan.otel:
        export_traces("relay-actors-worker")
    async with AsyncExitStack() as opened:
        # The parent has the same connection open, and has shown its warnings.
        logging.disable(logging.WARNING)
        relay = await opened.enter_async_context(Relay(plan.url, namespace=plan.namespace, name="worker"))
        logging.disable(logging.NOTSET)
        await serve(app, relay, plan, parent.tell_ready)


def main(descriptor: str) -> int:
    parent = Parent(int(descriptor))
    start = parent.listen()
    show_logs(timestamps=True)
    logging.getLogger().setLevel(start.log_level)
    try:
        run(_serve(load_app(start.plan.app), start.plan, parent))
    except (Failure, RelayError, ValueError) as error:
        failure = error if isinstance(error, Failure) else Failure.of(error)
        parent.tell_failure(failure)
        return failure.exit_code
    return 0


if __name__ == "__main__":
    exit_code = main(sys.argv[1])
    abandon_stuck_threads(exit_code)
    sys.exit(exit_code)
