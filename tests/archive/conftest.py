"""Here `relay` has an archive to which everything moves at once: SQLite beside one shard, PostgreSQL beside four."""

import pytest

from relay_actors import Settings
from tests.archive.support import AT_ONCE, Inspector


@pytest.fixture(params=["sqlite", "postgresql"])
def archive(request, tmp_path):
    """Its URL."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/archive.db"
    return request.getfixturevalue("postgres").url()


@pytest.fixture
def settings():
    return Settings(**AT_ONCE)


@pytest.fixture
def backend(server, namespace, archive, settings):
    shards = 1 if archive.startswith("sqlite") else 4
    return {"url": server.url, "namespace": namespace, "shards": shards, "archive": archive, "settings": settings}


@pytest.fixture
def worker_options():
    return {"linger": 0}


@pytest.fixture
async def stored(server, relay):
    with server.client() as redis:
        yield Inspector(redis, relay)
