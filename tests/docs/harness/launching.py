"""Starts a page's process, in a session of its own, and ends it with all that it started."""

import os
import runpy
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.support import forks

SITE = Path(__file__).with_name("site")


def run_in_session(python, function, arguments, *, folder, environment, log, timeout):
    """Calls `function(*arguments)`, all strings, under the interpreter `python`."""
    log.touch()
    if python == Path(sys.executable):
        process = forks.start(_become, function, arguments, folder=folder, environment=environment, log=log)
        wait = process.join
    else:
        call = f"from {function.__module__} import {function.__name__} as main; main(*{arguments!r})"
        with log.open("a") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(
                [python, "-c", call], cwd=folder, env=environment, start_new_session=True, **streams
            )
        wait = process.wait
    try:
        with suppress(subprocess.TimeoutExpired):
            wait(timeout)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        wait()


def _become(function, arguments):
    os.setsid()
    runpy.run_path(str(SITE / "sitecustomize.py"))
    function(*arguments)
