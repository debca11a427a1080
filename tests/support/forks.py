"""Child processes that start in milliseconds: forks of one process that has imported the package."""

import multiprocessing
import os

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.preload"])


def start(function, *arguments, folder, environment, log, fresh=False):
    """A `multiprocessing.Process` that calls `function(*arguments)`, and appends all its output to `log`.

    Forks share one hash seed. A `fresh` process is a new interpreter, with a seed of its own.
    """
    log.touch()
    context = multiprocessing.get_context("spawn") if fresh else _FORKS
    process = context.Process(target=_run, args=(function, arguments, folder, dict(environment), log))
    process.start()
    return process


def _run(function, arguments, folder, environment, log):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    function(*arguments)
