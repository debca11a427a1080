"""One run, from starting the servers to the history."""

import asyncio
import io
import time
from collections import Counter
from contextlib import ExitStack, redirect_stdout, suppress
from dataclasses import dataclass
from random import Random

from relay_actors import Relay, Settings
from tests.chaos.detour import detour
from tests.chaos.faults import ON_NETWORKS, ON_WORKERS, Faults, schedule
from tests.chaos.fleet import Network, Post
from tests.chaos.history import History, gather_history
from tests.chaos.servers import OneServer, ThreePrimaries
from tests.chaos.workload import Workload
from tests.support.effects import until
from tests.support.processes import Workers


@dataclass(frozen=True, kw_only=True)
class Plan:
    seed: int = 1
    operations: int = 10_000
    faults: int = 20
    rate: int = 500
    workers: int = 4
    lease: float = 2.0
    shards: int | None = None
    cluster: bool = False
    unclean: bool = False
    wait_for_replicas: int = 0
    fencing: bool = True
    only: tuple[str, ...] = ()
    seconds: float = 600
    settle: float = 60

    @property
    def kinds(self):
        if self.only or self.unclean:
            return self.only or ("fail_over_uncleanly",)
        return (*ON_WORKERS, *ON_NETWORKS, "restart", *(("move_slot", "fail_over") if self.cluster else ()))


@dataclass
class Outcome:
    history: History
    faults: Counter
    seconds: float


async def run(plan, directory):
    # Callers outwait every fault, so whatever they send is accepted and must be accounted for.
    settings = {
        "connect_timeout": 120,
        "unavailable_after": 120,
        "reply_timeout": 3,
        "wait_for_replicas": plan.wait_for_replicas,
    }
    with ExitStack() as cleanup:
        if plan.cluster or plan.unclean:
            servers = ThreePrimaries(directory, cleanup, node_timeout=2 if plan.unclean else 10)
        else:
            servers = OneServer(directory, cleanup)
        network, *networks = (Network(servers.nodes, cleanup, plan.lease) for _ in range(1 + plan.workers))
        workers = Workers("tests.chaos.worker:app", servers.url, "chaos", directory, settings=settings, fresh=True)
        cleanup.callback(_end_quietly, workers)
        posts = [Post(workers, each, plan.lease, plan.fencing) for each in networks]
        cleanup.enter_context(detour(network.ports))
        async with Relay(servers.url, namespace="chaos", shards=plan.shards, settings=Settings(**settings)) as relay:
            await asyncio.gather(*(post.fill() for post in posts))
            workload, faults = Workload(relay, Random(plan.seed), plan.rate), Faults(servers, posts, network)
            began = time.monotonic()
            await _work_under_faults(plan, workload, faults)
            await workload.settle(plan.settle)
            seconds = time.monotonic() - began
            for post in posts:
                post.note_if_dead()
                post.worker.kill()
            troubles = [trouble for post in posts for trouble in post.troubles]
            return Outcome(await gather_history(relay, workload.jobs, workers, troubles), faults.done, seconds)


async def _work_under_faults(plan, workload, faults):
    """Faults are spread evenly over the operations, and the work goes on until the last of them is over."""
    deadline = time.monotonic() + plan.seconds

    async def reach(operations):
        await until(lambda: workload.operations >= operations or time.monotonic() > deadline, timeout=plan.seconds + 1)
        return time.monotonic() <= deadline

    working, random = asyncio.create_task(workload.run()), Random(plan.seed)
    kinds = schedule(random, plan.kinds, plan.faults)
    try:
        await faults.inflict(random, kinds, lambda number: reach((number + 1) * plan.operations / (plan.faults + 1)))
        await reach(plan.operations)
    finally:
        working.cancel()
        with suppress(asyncio.CancelledError):
            await working


def _end_quietly(workers):
    """Their logs are in the run's directory, and too long to print."""
    with redirect_stdout(io.StringIO()):
        workers.__exit__()
