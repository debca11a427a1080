"""Real worker processes, to kill, pause and drain.

@pytest.fixture
def workers(server, namespace, tmp_path):
    with Workers("tests.faults.some_app:app", server.url, namespace, tmp_path) as workers:
        yield workers

worker = await workers.start(lease=1)
await workers.effects.wait_for("began")     # in a handler: outside().record("began", ctx.id)
worker.kill()
"""

import asyncio
import os
import re
import signal
import tempfile
from pathlib import Path

from tests.support import forks
from tests.support.effects import VARIABLE, Effects, until
from tests.support.worker_main import main

ROOT = Path(__file__).parents[2]


class WorkerProcess:
    def __init__(self, arguments, log_file, environment, fresh):
        self._log_file = log_file
        self.process = forks.start(
            main, arguments, folder=ROOT, environment=os.environ | environment, log=log_file, fresh=fresh
        )
        self.pid = self.process.pid
        self.id = None

    @property
    def log(self):
        """All that it has printed and logged."""
        return self._log_file.read_text(errors="replace")

    @property
    def alive(self):
        return self.process.is_alive()

    async def logged(self, pattern, timeout=60):
        """The match, once the log has one."""

        def found():
            alive, match = self.alive, re.search(pattern, self.log)
            assert match or alive, f"the worker ended without logging {pattern!r}:\n{self.log}"
            return match

        return await until(found, f"a worker to log {pattern!r}", timeout)

    async def ready(self):
        self.id = (await self.logged(r"worker process: ready as (\S+)\n"))[1]
        return self

    async def release(self):
        """Let the `Worker` of a process that was launched `held` start."""
        await self.logged("worker process: held")
        self._signal(signal.SIGUSR1)
        return await self.ready()

    async def exited(self, timeout=60):
        """Its exit code."""
        await until(lambda: not self.alive, "a worker to exit", timeout)
        return self.process.exitcode

    async def drain(self):
        """SIGTERM, and the exit code."""
        self.process.terminate()
        return await self.exited()

    def kill(self):
        self.process.kill()
        self.process.join()

    def pause(self):
        self._signal(signal.SIGSTOP)

    def resume(self):
        self._signal(signal.SIGCONT)

    def _signal(self, number):
        if self.alive:
            os.kill(self.pid, number)


class Workers:
    """A context manager that kills every process it started, and prints their logs for a failing test's report.

    `app` is "module:name", `relay` more arguments of the workers' `Relay`, and `settings` those of its `Settings`.
    The processes are forks, unless they are to be `fresh` interpreters that each hash strings in their own way.
    """

    def __init__(self, app, url, namespace, directory, *, settings=None, fresh=False, **relay):
        self._app, self._settings, self._fresh = app, settings or {}, fresh
        self._relay = {"url": url, "namespace": namespace, **relay}
        self._directory = Path(tempfile.mkdtemp(prefix="workers-", dir=directory))
        self.effects = Effects(self._directory)
        self.started = []

    def launch(self, app=None, *, env=None, held=False, **options):
        """Start a process without waiting for it. `options` go to its `Worker`."""
        arguments = {
            "app": app or self._app,
            "relay": self._relay,
            "settings": self._settings,
            "worker": options,
            "held": held,
        }
        log_file = self._directory / f"worker-{len(self.started)}.log"
        environment = {VARIABLE: str(self._directory)} | (env or {})
        self.started.append(WorkerProcess(arguments, log_file, environment, self._fresh))
        return self.started[-1]

    async def start(self, app=None, **options):
        return await self.launch(app, **options).ready()

    async def start_together(self, count, app=None, **options):
        """Their `Worker`s start at one moment, however long each process took to load."""
        group = [self.launch(app, held=True, **options) for _ in range(count)]
        for worker in group:
            await worker.logged("worker process: held")
        return await asyncio.gather(*(worker.release() for worker in group))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.started:
            worker.kill()
        for worker in self.started:
            print(f"--- the log of the worker with pid {worker.pid}\n{worker.log}")
