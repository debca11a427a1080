"""Every test here also runs on workers that evict and replay their agents at each operation."""

import pytest


@pytest.fixture(params=["live", "replayed"])
def worker_options(request):
    return {"force_replay": request.param == "replayed"}


def pytest_collection_modifyitems(items):
    """Replay does not depend on the backend, so one real one is enough for it."""

    def is_redundant(item):
        params = item.callspec.params if hasattr(item, "callspec") else {}
        return params.get("worker_options") == "replayed" and params.get("backend") in ("one-shard", "memory")

    items[:] = [item for item in items if not is_redundant(item)]
