"""One run, from starting the servers to the history."""

import asyncio
import io
import time
from collections import Counter
from contextlib import ExitStack, redirect_stdout, suppress
from dataclasses import dataclass
from random import Random

from relay_actors import Relay, Settings
from tests.chaos.archive import Archive, Contents
from tests.chaos.detour import detour
from tests.chaos.diagnosis import diagnose
from tests.chaos.faults import ON_NETWORKS, ON_WORKERS, WITH_ARCHIVE, Faults, schedule
from tests.chaos.fleet import Network, Post
from tests.chaos.history import History, gather_history
from tests.chaos.servers import SETUPS
from tests.chaos.workload import JOBS, Workload
from tests.support.effects import until
from tests.support.processes import Workers

# Only what is recorded counts, and a job can come to less than was planned.
SPARE = 1.02


@dataclass(frozen=True, kw_only=True)
class Plan:
    seed: int = 1
    operations: int = 10_000
    faults: int = 20
    rate: int = 500
    workers: int = 4
    lease: float = 2.0
    shards: int | None = None
    setup: str = "server"
    bandwidth: int | None = None
    wait_for_replicas: int = 0
    fencing: bool = True
    archive: bool = False
    only: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    seconds: float = 600
    settle: float = 30

    @property
    def kinds(self):
        kinds = self.only or (*ON_WORKERS, *ON_NETWORKS, *SETUPS[self.setup].faults, *WITH_ARCHIVE * self.archive)
        return [kind for kind in kinds if kind not in self.without]

    @property
    def jobs(self):
        """What a failover drops is read from Redis alone, so it must hold no reference to a large payload."""
        unreadable = ("large", "votelarge") if self.archive and "fail_over_uncleanly" in self.kinds else ()
        return [kind for kind in JOBS if kind not in (*self.without, *unreadable)]


@dataclass
class Outcome:
    history: History
    faults: Counter
    seconds: float
    diagnosis: list[str]
    archived: Contents


async def run(plan, directory):
    # Callers outwait every fault, so whatever they send is accepted and must be accounted for.
    settings = {
        "connect_timeout": 120,
        "unavailable_after": 120,
        "reply_timeout": 3,
        "max_feed_entries": 100 * plan.operations + 1_000_000,
        "wait_for_replicas": plan.wait_for_replicas,
        **({"archive_after": 0, "hibernate_after": 0} if plan.archive else {}),
    }
    with ExitStack() as cleanup:
        servers = SETUPS[plan.setup](directory, cleanup)
        network, *networks = (
            Network(servers.nodes, cleanup, plan.lease, plan.bandwidth) for _ in range(1 + plan.workers)
        )
        workers = Workers("tests.chaos.worker:app", servers.url, "chaos", directory, settings=settings, fresh=True)
        cleanup.callback(_end_quietly, workers)
        archive = Archive(cleanup, plan.lease) if plan.archive else None
        options = {"shards": plan.shards, "archive": archive.url if archive else "none"}
        posts = [Post(workers, each, plan.lease, plan.fencing, options["archive"]) for each in networks]
        cleanup.enter_context(detour(network.ports))
        async with Relay(servers.url, namespace="chaos", settings=Settings(**settings), **options) as relay:
            await asyncio.gather(*(post.fill() for post in posts))
            workload = Workload(relay, Random(plan.seed), plan.rate, plan.jobs)
            faults, began = Faults(servers, posts, network, archive), time.monotonic()
            await _work_under_faults(plan, workload, faults, servers.dropped)
            settled = await workload.settle(plan.settle, servers.dropped)
            seconds = time.monotonic() - began
            diagnosis = [] if settled else await diagnose(relay, servers, workload.unfinished())
            workload.stop()
        for post in posts:
            post.note_if_dead()
            post.worker.kill()
        troubles = [trouble for post in posts for trouble in post.troubles]
        if not settled:
            troubles.append("the run never came to rest")
        archived = await archive.contents() if archive else Contents()
        history = gather_history(servers, archived, workload.jobs, workers, troubles)
        return Outcome(history, faults.done, seconds, diagnosis, archived)


async def _work_under_faults(plan, workload, faults, dropped):
    """Faults are spread evenly over the operations, and the work goes on until the last of them is over."""
    deadline = time.monotonic() + plan.seconds

    def is_over():
        """A client that hung waits have filled up starts nothing more."""
        return time.monotonic() > min(deadline, workload.last_start + max(plan.settle, 30))

    async def reach(operations):
        await until(lambda: workload.operations >= operations or is_over(), timeout=plan.seconds + 1)
        return not is_over()

    working, random = asyncio.create_task(workload.run()), Random(plan.seed)
    kinds = schedule(random, plan.kinds, plan.faults)
    try:
        await faults.inflict(random, kinds, lambda number: reach((number + 1) * plan.operations / (plan.faults + 1)))
        await reach(plan.operations * SPARE + 2 * (len(dropped.accepted) + len(dropped.notes)))
    finally:
        working.cancel()
        with suppress(asyncio.CancelledError):
            await working


def _end_quietly(workers):
    """Their logs are in the run's directory, and too long to print."""
    with redirect_stdout(io.StringIO()):
        workers.__exit__()
