from importlib import import_module

import pytest

from tests.frameworks.provider import Provider
from tests.server.conftest import gateway, host, http  # noqa: F401
from tests.support.effects import VARIABLE, Effects


@pytest.fixture
def backend(server, namespace):
    """One backend is enough for a layer on the public API, and four shards take the longest paths."""
    return {"url": server.url, "namespace": namespace, "shards": 4}


@pytest.fixture
def worker_options():
    """So that whatever a test shows holds on a replay from every step."""
    return {"force_replay": True}


@pytest.fixture(params=["pydantic_ai", "openai_agents", "langgraph"])
def framework(request):
    return import_module(f"tests.frameworks.with_{request.param}")


@pytest.fixture
async def provider():
    async with Provider() as provider:
        yield provider


@pytest.fixture(autouse=True)
def effects(tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, str(tmp_path))
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    return Effects(tmp_path)


@pytest.fixture
def helper(app, serve, framework, provider):
    """Defines the tests' agent with those options, and starts a worker."""

    async def helper(*, force_replay=True, built=None, **options):
        agent = framework.durable_agent(app, "helper", framework.build(provider.url, **built or {}), **options)
        await serve(force_replay=force_replay)
        return agent

    return helper
