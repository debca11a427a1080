"""Tests of changing agents that are running: patches, ids, resumes, forks and retries at a place."""

from contextlib import AsyncExitStack

import pytest

from relay_actors import App, Worker
from tests.changes.support import World


@pytest.fixture
def backend(server, namespace):
    return {"url": server.url, "namespace": namespace, "shards": 2}


@pytest.fixture
def world():
    return World()


@pytest.fixture
async def deploy(relay, world):
    """Replaces the worker with one whose kind "main" is the function given. Other kinds are keywords."""
    async with AsyncExitStack() as running:

        async def deploy(main, on=relay, **others):
            await running.aclose()
            app = App()
            for kind, function in {"main": main, **others}.items():
                app.agent(kind)(function)

            @app.action("act")
            async def act(ctx, what: str) -> str:
                return await world.work(what)

            await running.enter_async_context(Worker(app, on, drain=0, linger=0))

        deploy.stop = running.aclose
        yield deploy
