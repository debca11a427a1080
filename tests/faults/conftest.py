"""Tests of faults run on one real server with two shards, unless a module gives another `url` or `settings`."""

import logging
from contextlib import ExitStack

import pytest

from relay_actors import Settings
from tests.faults.workload import Workload
from tests.support.proxy import Proxy
from tests.support.servers import RedisServer


@pytest.fixture
def start_server(tmp_path_factory):
    """Starts a server that is this test's alone, to kill or to reconfigure."""
    with ExitStack() as started:
        yield lambda *options, **more: started.enter_context(
            RedisServer(tmp_path_factory.mktemp("redis"), *options, **more)
        )


@pytest.fixture
def proxy(server):
    with Proxy(server.port) as proxy:
        yield proxy


@pytest.fixture
def url(server):
    return server.url


@pytest.fixture
def settings(request):
    """A test gives its own with `with_settings`."""
    return Settings(**getattr(request, "param", {}))


@pytest.fixture
def backend(url, namespace, settings):
    return {"url": url, "namespace": namespace, "shards": 2, "settings": settings}


@pytest.fixture
async def workload(app, relay, serve):
    """A `Workload` with a worker that serves it."""
    workload = Workload(app, relay)
    await workload.watch()
    await serve()
    return workload


@pytest.fixture
def logged(caplog):
    """Gives the library's warnings and errors so far that hold some text."""
    return lambda text="": [
        record.getMessage()
        for record in caplog.records
        if record.name == "relay_actors" and record.levelno >= logging.WARNING and text in record.getMessage()
    ]
