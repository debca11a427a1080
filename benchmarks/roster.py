"""Who is measured, and the settings that each gets to choose from."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Contender:
    """`busy` and `lone` are the tunings tried for throughput and for latency; the best of each is what counts."""

    module: str
    requires: tuple[str, ...] = ()
    busy: list[dict] = field(default_factory=lambda: [{}])
    lone: list[dict] = field(default_factory=lambda: [{}])


OURS = "relay_actors"
LIMIT = "bare streams"

CALLS = {
    OURS: Contender("relay"),
    "arq": Contender(
        "arq",
        ("arq>=0.28",),
        [
            {"jobs": 64, "poll": 0.01, "result_poll": 0.15},
            {"jobs": 256, "poll": 0.01, "result_poll": 0.15},
            {"jobs": 64, "poll": 0.01, "result_poll": 0.05},
        ],
        [{"jobs": 10, "poll": 0.001, "result_poll": 0.001}, {"jobs": 10, "poll": 0, "result_poll": 0}],
    ),
    "saq": Contender(
        "saq",
        ("saq[redis]", "typing-extensions"),
        [
            {"concurrency": 16, "result_poll": 0.15},
            {"concurrency": 64, "result_poll": 0.15},
            {"concurrency": 16, "result_poll": 0.05},
        ],
        [{"concurrency": 4, "result_poll": None}, {"concurrency": 4, "result_poll": 0.001}],
    ),
    "taskiq": Contender(
        "taskiq",
        ("taskiq", "taskiq-redis"),
        [
            {"pool": 16, "tasks": 256, "result_poll": 0.1},
            {"pool": 64, "tasks": 256, "result_poll": 0.1},
            {"pool": 16, "tasks": 256, "result_poll": 0.04},
        ],
        [{"pool": 16, "tasks": 256, "result_poll": 0.001}, {"pool": 16, "tasks": 256, "result_poll": 0}],
    ),
    "dramatiq": Contender(
        "dramatiq",
        ("dramatiq[redis]",),
        [
            {"threads": 32, "timeout_ms": 10, "client_threads": 256},
            {"threads": 8, "timeout_ms": 10, "client_threads": 256},
            {"threads": 32, "timeout_ms": 10, "client_threads": 64},
        ],
        [{"threads": 8, "timeout_ms": 1, "client_threads": 0}, {"threads": 1, "timeout_ms": 1, "client_threads": 0}],
    ),
    "docket": Contender(
        "docket",
        ("pydocket",),
        [{"concurrency": 64, "check_ms": 250}, {"concurrency": 256, "check_ms": 10}],
        [{"concurrency": 64, "check_ms": 250}, {"concurrency": 10, "check_ms": 10}],
    ),
    "streaq": Contender(
        "streaq", ("streaq",), [{"concurrency": 64}, {"concurrency": 256}], [{"concurrency": 64}, {"concurrency": 4}]
    ),
    LIMIT: Contender("bare"),
}


def _temporal(local):
    ways = [{"local": local, "eager": eager} for eager in (False, True)]
    return Contender("temporal", ("temporalio",), ways, ways)


AGENTS = {
    OURS: Contender("relay", busy=[{"agents": True}], lone=[{"agents": True}]),
    "DBOS": Contender("dbos", ("dbos",), [{"threads": count} for count in (1, 2, 4, 16)], [{"threads": 1}]),
    "Temporal, activities": _temporal(local=False),
    "Temporal, local activities": _temporal(local=True),
}
