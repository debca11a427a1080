import os
from itertools import count

import pytest

from relay_actors.processes import cli_agent
from tests.processes.support import PATIENCE, StandIn


@pytest.fixture
def backend(server, namespace):
    """One is enough here: the engine's own tests cover the others."""
    return {"url": server.url, "namespace": namespace}


@pytest.fixture(autouse=True)
def no_real_credentials(monkeypatch):
    """A stand-in writes its environment to a file."""
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "CLAUDE_", "OPENAI_", "CODEX_"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def stand_in(tmp_path):
    numbers = count()
    return lambda *runs: StandIn(tmp_path / f"cli-{next(numbers)}", *runs)


@pytest.fixture
def start(app, relay, serve):
    """Defines a kind for the program, starts a worker and spawns one agent."""

    async def start(program, given="Do it.", spawn=None, **options):
        kind = cli_agent(app, "worker", program, **options)
        await serve()
        return await relay.spawn(kind, given, **spawn or {})

    return start


@pytest.fixture
def play(start, stand_in):
    """Runs a CLI that makes these moves, to its end. Gives the agent and its exit."""

    async def play(cli, moves, **options):
        agent = await start(cli(executable=stand_in(moves).path), **options)
        return agent, await agent.wait_for_exit(PATIENCE)

    return play
