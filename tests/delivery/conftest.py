"""Tests of delivery run on a real server, with one shard unless a module or a test gives other `shards`."""

import pytest

from tests.faults.conftest import logged, proxy, settings, start_server, url

__all__ = ["logged", "proxy", "settings", "start_server", "url"]


@pytest.fixture
def shards():
    return 1


@pytest.fixture
def backend(url, namespace, shards, settings):
    return {"url": url, "namespace": namespace, "shards": shards, "settings": settings}
