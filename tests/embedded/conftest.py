import os
import time
from contextlib import suppress

import pytest
import redis

from relay_actors.store.embedded import keeper, launch
from relay_actors.store.embedded.home import socket_path
from relay_actors.store.embedded.programs import find_real_server


class Store:
    """A directory for an embedded server, and ways to look at that server from outside."""

    def __init__(self, directory):
        self.directory = directory

    @property
    def home(self):
        return self.directory.resolve() / "embedded"

    def connect(self):
        return keeper.connect(launch.ensure_server(self.directory), timeout=30)

    def is_held(self, lock):
        with keeper.try_lock(self.home / lock) as descriptor:
            return descriptor is None

    def wait_until_free(self, lock=keeper.KEEPER_LOCK):
        deadline = time.monotonic() + 20
        while self.is_held(lock):
            assert time.monotonic() < deadline, f"{lock} is still held"
            time.sleep(0.02)

    def stop(self):
        with suppress(redis.ConnectionError), keeper.connect(socket_path(self.home)) as client:
            client.shutdown()
        self.wait_until_free()


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "store")
    yield store
    if (store.home / keeper.KEEPER_LOCK).exists():
        store.stop()


@pytest.fixture
def real_server():
    if find_real_server() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs redis-server or valkey-server 7.0+ on PATH")


@pytest.fixture
def no_server(monkeypatch, tmp_path):
    """Gives the only folder on PATH, which is empty."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    return folder


@pytest.fixture(params=["real_server", "no_server"])
def either_server(request):
    request.getfixturevalue(request.param)


@pytest.fixture
def short_linger(monkeypatch):
    monkeypatch.setattr(launch, "LINGER", 0.5)
    return 0.5
