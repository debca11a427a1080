import pytest


@pytest.fixture
def backend(server, namespace):
    """One backend is enough for a layer on the public API, and four shards take the longest paths."""
    return {"url": server.url, "namespace": namespace, "shards": 4}


@pytest.fixture(params=["live", "force_replay"])
def worker_options(request):
    return {"force_replay": request.param == "force_replay"}
