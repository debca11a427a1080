import asyncio
import json
import os
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from relay_actors import Relay
from tests.cli.forked import Forked
from tests.support.effects import VARIABLE, Effects, until

ROOT = Path(__file__).parents[2]


class Command:
    """A running `relay-actors`, with its output in files. `fresh` is for tests of how an interpreter starts or ends."""

    def __init__(self, arguments, stem, environment, fresh=False, **options):
        self.arguments = [str(each) for each in arguments]
        self._out, self._err = stem.with_suffix(".out"), stem.with_suffix(".err")
        with open(os.devnull) as nothing, self._out.open("wb") as out, self._err.open("wb") as err:
            options = {"env": environment, "cwd": ROOT, "stdin": nothing, "stdout": out, "stderr": err} | options
            if fresh:
                self.process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "relay_actors", *self.arguments], **options
                )
            else:
                self.process = Forked(self.arguments, **options)

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    @property
    def rows(self):
        return [json.loads(line) for line in self.stdout.split("\n")[:-1]]

    async def logged(self, text, times=1):
        await until(lambda: self.stderr.count(text) >= times or self.process.poll() is not None, repr(text))
        assert self.stderr.count(text) >= times

    async def exit_code(self):
        await until(lambda: self.process.poll() is not None, "the command to exit")
        return self.process.poll()


@pytest.fixture
def effects(tmp_path):
    return Effects(tmp_path)


@pytest.fixture
async def relay(server, namespace):
    async with Relay(server.url, namespace=namespace) as relay:
        yield relay


@pytest.fixture
async def start(server, namespace, tmp_path, effects):
    """Starts the command on the test's namespace. Its children stop by themselves when it is killed."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RELAY_")}
    environment = inherited | {"RELAY_URL": server.url, "RELAY_NAMESPACE": namespace, VARIABLE: str(tmp_path)}
    commands, numbers = [], count()

    def start(*arguments, env=None, **options):
        stem = tmp_path / f"command-{next(numbers)}"
        commands.append(Command(arguments, stem, environment | (env or {}), **options))
        return commands[-1]

    yield start
    effects.open("go")
    for command in commands:
        command.process.kill()
        await asyncio.to_thread(command.process.wait)
        print(f"--- {command.arguments}\n{command.stderr}")


@pytest.fixture
def run(start):
    """Runs the command to its end, and checks its exit code."""

    async def run(*arguments, exit_code=0, **options):
        command = start(*arguments, **options)
        assert await command.exit_code() == exit_code
        return command

    return run


@pytest.fixture
def gone():
    """Waits for processes that are not this one's children. A zombie counts, since a container may never reap it."""

    def has_ended(pid):
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
        return state[:1] in ("", "Z")

    return lambda pids: until(lambda: all(map(has_ended, pids)), f"the end of {pids}", every=0.1)
