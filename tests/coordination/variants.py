import pytest

also_replayed = pytest.mark.parametrize(
    ("backend", "worker_options"),
    [("one-shard", {}), ("four-shards", {}), ("memory", {}), ("four-shards", {"force_replay": True})],
    ids=["one-shard", "four-shards", "memory", "replayed"],
    indirect=["backend"],
)
"""For a test of agents' own code: every backend, and one more run with a replay at every operation."""
