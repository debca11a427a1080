from contextlib import AsyncExitStack

import httpx2
import pytest

from relay_actors.protocols.mcp.endpoint import listening
from relay_actors.server import create_app
from tests.server.support import PATIENCE, TOKENS, bearer


@pytest.fixture
def backend(server, namespace):
    """One backend is enough for a layer on the public API, and four shards take the longest paths."""
    return {"url": server.url, "namespace": namespace, "shards": 4}


@pytest.fixture
async def host(relay):
    """Serves an ASGI app on a free port of loopback, and gives a client of it that has Ada's token."""
    async with AsyncExitStack() as running:

        async def host(app):
            # uvicorn's whole server takes a fifth of a second to stop. test_serve_command.py covers that one.
            url = f"http://127.0.0.1:{await running.enter_async_context(listening(app))}"
            client = httpx2.AsyncClient(
                base_url=url, headers=bearer("ada-token"), timeout=PATIENCE, trust_env=False, verify=False
            )
            return await running.enter_async_context(client)

        yield host


@pytest.fixture
def gateway(relay, host):
    return lambda **options: host(create_app(relay, **{"tokens": TOKENS} | options))


@pytest.fixture
async def http(gateway):
    return await gateway()
