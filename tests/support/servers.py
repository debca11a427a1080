"""Private Redis servers on free loopback ports."""

import os
import shutil
import socket
import subprocess
import time

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry


def server_program():
    """The server that the tests run: RELAY_TEST_SERVER, or the one on PATH. In CI, having none is a failure."""
    program = os.environ.get("RELAY_TEST_SERVER") or shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None:
        problem = "needs redis-server or valkey-server on PATH"
        if "PYTEST_CURRENT_TEST" not in os.environ or os.environ.get("CI"):
            raise RuntimeError(problem)
        import pytest

        pytest.skip(problem)
    return program


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, timeout=60):
    """Blocks until `condition()` is true, and gives its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.02)
    return value


class RedisServer:
    """A context manager. `kill` and `start` keep its port and its directory."""

    def __init__(self, directory, *options, password=None):
        self.directory, self.options, self.password = directory, [str(option) for option in options], password
        self.port = free_port()
        self.process = None

    @property
    def url(self):
        return f"redis://{f':{self.password}@' if self.password else ''}127.0.0.1:{self.port}"

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def client(self, **options):
        fixed = {"protocol": 2, "decode_responses": True, "password": self.password, "retry": Retry(NoBackoff(), 0)}
        return redis.Redis("127.0.0.1", self.port, **fixed | options)

    def ask(self, *command):
        """One command's reply, exactly as the server gives it."""
        with self.client() as client:
            client.response_callbacks.clear()
            return client.execute_command(*command)

    def info(self, section):
        with self.client() as client:
            return client.info(section)

    def arguments(self):
        fixed = ["--port", str(self.port), "--bind", "127.0.0.1", "--save", "", "--repl-diskless-sync-delay", "0"]
        secrets = ["--requirepass", self.password, "--masterauth", self.password] if self.password else []
        return [*fixed, *secrets, *self.options]

    def start(self):
        self.directory.mkdir(parents=True, exist_ok=True)
        log = self.directory / "server.log"
        log.write_text("")
        places = ["--dir", str(self.directory), "--logfile", str(log)]
        self.process = subprocess.Popen([server_program(), *self.arguments(), *places])
        try:
            wait_until(lambda: self.is_ready(log.read_text()) or not self.running, "the server to start")
        except TimeoutError:
            self.kill()
        if not self.running:
            raise RuntimeError(f"the server did not start:\n{log.read_text()}")

    def is_ready(self, log):
        return "Ready to accept connections" in log

    def kill(self):
        self.process.kill()
        self.process.wait()

    def choose_other_ports(self):
        self.port = free_port()

    def __enter__(self):
        try:
            self.start()
        except RuntimeError:
            self.choose_other_ports()  # Another process can take a free port before the server does.
            self.start()
        return self

    def __exit__(self, *_):
        self.kill()
