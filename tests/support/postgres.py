"""A private PostgreSQL on a free loopback port."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.support.servers import free_port, wait_until


def programs():
    """The folder of `postgres` and its tools. In CI, having none is a failure."""
    found = shutil.which("postgres") or max(map(str, Path("/usr/lib/postgresql").glob("*/bin/postgres")), default=None)
    if found is None:
        problem = "needs PostgreSQL's server on PATH"
        if "PYTEST_CURRENT_TEST" not in os.environ or os.environ.get("CI"):
            raise RuntimeError(problem)
        import pytest

        pytest.skip(problem)
    return Path(found).resolve().parent


class Postgres:
    """A context manager. `stop` and `start` keep its port and its data. Unless `durable`, it never syncs its files."""

    def __init__(self, durable=False):
        self.programs, self.durable = programs(), durable
        self.port, self.process, self._databases = free_port(), None, 0
        # It refuses to run as root, and another user cannot enter pytest's folders.
        self._as = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}

    def url(self, database="postgres", port=None):
        return f"postgresql://relay@127.0.0.1:{port or self.port}/{database}"

    def tool(self, name, *arguments, **options):
        command = [self.programs / name, *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout

    def new_database(self, name=None):
        self._databases += 1
        name = name or f"archive_{self._databases}"
        self.tool("psql", self.url(), "--quiet", "--command", f"CREATE DATABASE {name}")
        return name

    def start(self):
        log = self.directory / "server.log"
        options = ["-p", str(self.port), "-h", "127.0.0.1", "-k", "", *([] if self.durable else ["-F"])]
        with log.open("w") as output:
            command = [self.programs / "postgres", "-D", self.directory / "data", *options]
            self.process = subprocess.Popen(command, stderr=output, **self._as)
        wait_until(lambda: "ready to accept" in log.read_text() or self.process.poll() is not None, "PostgreSQL")
        if self.process.poll() is not None:
            raise RuntimeError(f"PostgreSQL did not start:\n{log.read_text()}")

    def stop(self):
        """As in a crash: it recovers from its log when it starts again."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def __enter__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="relay-postgres-"))
        if self._as:
            shutil.chown(self.directory, "nobody")
        options = ["--username", "relay", "--auth", "trust", "--encoding", "UTF8", "--locale", "C", "--no-sync"]
        self.tool("initdb", "--pgdata", self.directory / "data", *options, **self._as)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.directory)
