"""Runs the command in a process of its own, forked from one that has imported the library already.

Importing takes a new interpreter half a second, which is more than most tests need for all the rest.
"""

import atexit
import multiprocessing
import os
import sys
from multiprocessing.reduction import DupFd

from relay_actors.cli import main

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [__name__, "pytest", "relay_actors.cli.commands.worker", "relay_actors.cli.commands.map"]
)


class _Descriptor:
    """Arrives in the child as a copy of the descriptor."""

    def __init__(self, file):
        self._number = file if isinstance(file, int) else file.fileno()

    def __reduce__(self):
        return _detach, (DupFd(self._number),)


def _detach(copy):
    return copy.detach()


def _run(arguments, env, cwd, streams):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["relay-actors", *arguments]
    try:
        main()
    finally:
        atexit._run_exitfuncs()  # which a forked process would skip


class Forked(_CONTEXT.Process):
    """With as much of `subprocess.Popen` as the tests use."""

    def __init__(self, arguments, env, cwd, stdin, stdout, stderr):
        super().__init__(target=_run, args=(arguments, env, cwd, [*map(_Descriptor, (stdin, stdout, stderr))]))
        self.start()

    def poll(self):
        return self.exitcode

    def wait(self):
        self.join()

    def send_signal(self, number):
        os.kill(self.pid, number)
