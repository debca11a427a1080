import asyncio
import json
import shlex
import time
from typing import NamedTuple

import pytest
from click.testing import CliRunner

from relay_actors.cli.main import group
from tests.cli.operating.predicaments import build


class Printed(NamedTuple):
    stdout: str
    stderr: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.stdout.split("\n")[:-1]]


def suggested(row, **blanks):
    """The arguments of the command that a reason or a finding suggests."""
    return [blanks.get(word, word) for word in shlex.split(row["command"])[1:]]


@pytest.fixture
def faults():
    return set()


@pytest.fixture
def app(faults):
    return build(faults)


@pytest.fixture
def worker_options():
    return {"linger": 0}


@pytest.fixture
def cli(server, namespace):
    """Runs the command in a thread of this process, and checks its exit code."""

    async def cli(*arguments, exit_code=0, url=server.url, input=None, color=False):
        environment = {"RELAY_URL": url, "RELAY_NAMESPACE": namespace, "NO_COLOR": None}
        result = await asyncio.to_thread(
            CliRunner().invoke, group, arguments, input, environment, catch_exceptions=False, color=color
        )
        assert result.exit_code == exit_code, result.output
        return Printed(result.stdout, result.stderr)

    return cli


@pytest.fixture
def eventually():
    """Gives the first true value of an async function."""

    async def eventually(read):
        deadline = time.monotonic() + 60
        while not (value := await read()):
            assert time.monotonic() < deadline
            await asyncio.sleep(0.02)
        return value

    return eventually


@pytest.fixture
def waiting(relay, eventually):
    """Gives an agent's status once it waits for that type of thing."""

    async def waiting(name, type):
        async def read():
            named = (status for status in await relay.agents() if status.name == name)
            return next((status for status in named if type in [wait.type for wait in status.waiting_on]), None)

        return await eventually(read)

    return waiting
