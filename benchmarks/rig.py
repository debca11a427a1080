"""For measuring this project against itself: a worker process, a client here, and the CPU time of all three."""

import asyncio
import json
import subprocess
import sys
import time
from contextlib import AsyncExitStack, asynccontextmanager
from statistics import median

import psutil
import uvloop

from relay_actors import Relay

from .report import shown
from .trial import cpu_of, process


class Rig:
    def __init__(self, server, relay, running):
        self.server, self.relay, self.redis, self._running = server, relay, server.client(), running
        self.workers = []

    async def add_worker(self, **shape):
        """`shape` is what benchmarks.subjects builds its app from."""
        command = (sys.executable, "-m", "benchmarks.subjects", self.server.url, json.dumps(shape))
        worker = self._running.enter_context(process(*command, stdout=subprocess.PIPE, longest=900))
        await asyncio.to_thread(worker.stdout.readline)
        self.workers.append(worker)
        return worker

    async def add_client(self):
        return await self._running.enter_async_context(Relay(self.server.url))

    def redis_cpu(self):
        info = self.redis.info("cpu")
        return info["used_cpu_user"] + info["used_cpu_sys"]

    def cpu(self):
        return time.process_time() + self.redis_cpu() + cpu_of(*(worker.pid for worker in self.workers))

    def redis_bytes(self):
        return self.redis.info("memory")["used_memory"]

    def worker_bytes(self):
        return psutil.Process(self.workers[0].pid).memory_info().rss

    async def cost(self, work, clock=None):
        """The seconds that `work` takes, by default in CPU time of the client, the workers and Redis together."""
        clock = clock or self.cpu
        began = clock()
        await work
        return clock() - began


@asynccontextmanager
async def rig(server, worker=True, **shape):
    server.client(socket_timeout=None).flushall()
    async with AsyncExitStack() as running:
        made = Rig(server, await running.enter_async_context(Relay(server.url, archive=shape.get("archive"))), running)
        if worker:
            await made.add_worker(**shape)
        yield made


async def many(count, one, in_flight=256):
    numbers = iter(range(count))

    async def one_after_another():
        for number in numbers:
            await one(number)

    await asyncio.gather(*(one_after_another() for _ in range(in_flight)))


async def typical(count, one):
    """The median seconds of `one(number)`, run one at a time."""
    durations = []
    for number in range(count):
        began = time.perf_counter()
        await one(number)
        durations.append(time.perf_counter() - began)
    return median(durations)


async def growth(rounds, measure, small, large):
    """The median ratio of `measure(large)` to `measure(small)`, taken in turns."""
    return median([await measure(large) / await measure(small) for _ in range(rounds)])


def run_all(measurements, server, options):
    async def collect(measurement):
        return [finding async for finding in measurement(server, options.rounds)]

    for measurement in measurements:
        if options.only in (None, measurement.__name__):
            print(f"Measuring {measurement.__name__}", file=sys.stderr)
            for finding in uvloop.run(collect(measurement)):
                print(" ", *map(shown, finding.row()), file=sys.stderr)
                yield finding
