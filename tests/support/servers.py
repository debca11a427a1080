"""Private Redis servers on free loopback ports."""

import os
import shutil
import socket
import subprocess
import time

import pytest
import redis


def server_program():
    """The server that the tests run: RELAY_TEST_SERVER, or the one on PATH. In CI, having none is a failure."""
    program = os.environ.get("RELAY_TEST_SERVER") or shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs redis-server or valkey-server on PATH")
    return program


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class RedisServer:
    """A context manager. `kill` and `start` keep its port and its directory."""

    def __init__(self, directory, *options):
        self.directory, self.options = directory, [str(option) for option in options]
        self.port = free_port()
        self.process = None

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}"

    def client(self, **options):
        return redis.Redis("127.0.0.1", self.port, protocol=2, decode_responses=True, **options)

    def start(self):
        self.directory.mkdir(parents=True, exist_ok=True)
        log = self.directory / "server.log"
        log.write_text("")
        fixed = ["--port", str(self.port), "--bind", "127.0.0.1", "--save", "", "--dir", str(self.directory)]
        self.process = subprocess.Popen([server_program(), *fixed, "--logfile", str(log), *self.options])
        deadline = time.monotonic() + 30
        while "Ready to accept connections" not in log.read_text():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the server did not start:\n{log.read_text()}")
            time.sleep(0.01)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        try:
            self.start()
        except RuntimeError:
            self.port = free_port()  # Another process can take a free port before the server does.
            self.start()
        return self

    def __exit__(self, *_):
        self.kill()
