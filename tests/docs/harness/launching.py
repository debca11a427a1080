"""Starts a page's process, in a session of its own, and ends it with all that it started."""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

SITE = Path(__file__).with_name("site")

# Most of a page's time would go on these imports, so pages are forked from a process that has made them once.
_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    [f"{__package__}.reading", "relay_actors.llm", "relay_actors.server", "fakeredis", "jsonschema", "mcp", "openai"]
)


def run_in_session(python, function, arguments, *, folder, environment, log, timeout):
    """Calls `function(*arguments)`, all strings, under the interpreter `python`."""
    log.touch()
    if python == Path(sys.executable):
        process = _forks.Process(target=_become, args=(function, arguments, folder, environment, log))
        process.start()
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


def _become(function, arguments, folder, environment, log):
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    runpy.run_path(str(SITE / "sitecustomize.py"))
    function(*arguments)
