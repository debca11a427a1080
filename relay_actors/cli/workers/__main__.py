"""A supervisor's child process. Its one argument is the descriptor of its control socket."""

import logging
import sys

from relay_actors import RelayError

from ..common.apps import load_app
from ..common.exits import CommandError, abandon_stuck_threads
from ..common.loop import run
from ..display.terminal import show_logs
from .parent import SupervisorLink
from .process import work


def main(descriptor: str) -> int:
    parent = SupervisorLink(int(descriptor))
    start = parent.listen()
    show_logs(timestamps=True)
    logging.getLogger().setLevel(start.log_level)
    try:
        run(work(load_app(start.config.app), start.config, parent.tell_ready, quiet=True))
    except (CommandError, RelayError, ValueError) as error:
        failure = error if isinstance(error, CommandError) else CommandError.of(error)
        parent.tell_failure(failure)
        return failure.exit_code
    return 0


if __name__ == "__main__":
    exit_code = main(sys.argv[1])
    abandon_stuck_threads(exit_code)
    sys.exit(exit_code)
