"""Fixtures for tests of the engine. One that takes `relay` runs on a real Redis with 1 and 4 shards, and in memory."""

import gc
import os
import signal
import uuid
from collections import defaultdict
from contextlib import AsyncExitStack
from zlib import crc32

import pytest

from relay_actors import App, Relay, Worker
from tests.support import all_archived, fast_lua
from tests.support.cluster import Cluster
from tests.support.postgres import Postgres
from tests.support.servers import RedisServer

BACKENDS = ["cluster"] if os.environ.get("RELAY_TEST_CLUSTER") else ["one-shard", "four-shards", "memory"]


ARCHIVE = os.environ.get("RELAY_TEST_ARCHIVE")


def pytest_configure():
    # A script's `pytest &` ignores SIGINT, and so would every process that a test starts in order to interrupt it.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    fast_lua.install()
    # By default the collector runs every 700 objects, which is a sixth of the time that imports take.
    gc.set_threshold(50_000)


def pytest_collection_modifyitems(config, items):
    """A quick run has no slow test. Outside tests/behaviour, a test of all three backends gets one, by its name."""
    if not os.environ.get("RELAY_TEST_QUICK"):
        return
    alike = defaultdict(list)
    for item in items:
        backend = getattr(item, "callspec", None) and item.callspec.params.get("backend")
        if backend in BACKENDS and item.path.parent.name != "behaviour":
            alike[item.nodeid.replace(backend, "")].append(item)
    left_out = {item for item in items if item.get_closest_marker("slow")}
    for name, group in alike.items():
        if len(group) == 3:
            left_out.update(set(group) - {group[crc32(name.encode()) % 3]})
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


def pytest_collection_finish():
    # Or every full collection would walk all the tests and every library that they import.
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="module")
def server(shared_server):
    """A real Redis that tests share, each in a namespace of its own. It is emptied, or every scan would grow slower."""
    yield shared_server
    shared_server.ask("FLUSHALL", "ASYNC")


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """A real Cluster of three primaries that tests share."""
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def postgres():
    """A real PostgreSQL that tests share."""
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session", autouse=bool(ARCHIVE))
def everything_archived(request, tmp_path_factory):
    if ARCHIVE == "postgresql":
        url = (server := request.getfixturevalue("postgres")).url(server.new_database())
    else:
        url = f"{ARCHIVE}:///{tmp_path_factory.mktemp('archive')}/archive.db"
    with pytest.MonkeyPatch.context() as patch:
        all_archived.archive_everything(url, patch)
        yield


def pytest_terminal_summary(terminalreporter):
    for what, count in all_archived.counts.items():
        terminalreporter.write_line(f"{what}: {count}")


@pytest.fixture
def namespace():
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture(params=BACKENDS)
def backend(request, namespace):
    """The arguments of a `Relay`."""
    if request.param == "memory":
        return {"url": f"memory://{namespace}", "namespace": namespace}
    if request.param == "cluster":
        return {"url": request.getfixturevalue("cluster").url, "namespace": namespace, "shards": 4}
    url = request.getfixturevalue("server").url
    return {"url": url, "namespace": namespace, "shards": 4 if request.param == "four-shards" else 1}


@pytest.fixture
async def connect(backend):
    """Opens one more `Relay` on the test's namespace."""
    async with AsyncExitStack() as opened:
        yield lambda **options: opened.enter_async_context(Relay(**backend | options))


@pytest.fixture
async def relay(connect):
    return await connect()


@pytest.fixture
def app():
    return App()


@pytest.fixture
def worker_options():
    """What `serve` passes to every `Worker`. A folder's conftest.py can vary it."""
    return {}


@pytest.fixture
async def serve(app, relay, worker_options):
    """Starts a `Worker` in this process. It ends with the test, or earlier through `await worker.__aexit__()`."""
    defaults = {"drain": 0, "linger": 0} if ARCHIVE else {"drain": 0}  # Only an agent that has left memory hibernates.
    async with AsyncExitStack() as running:

        def start(app=app, relay=relay, **options):
            return running.enter_async_context(Worker(app, relay, **defaults | worker_options | options))

        yield start
