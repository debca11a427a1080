"""One side of a trial, run inside the contender's environment: `python -m benchmarks.drive SIDE MODULE URL JSON`.

The client warms up, prints a line, and waits for one; then it measures, and prints its figures. So the process that
started it can read every process's CPU time around exactly the measured part.
"""

import asyncio
import importlib
import itertools
import json
import os
import sys
import time
from contextlib import suppress

import uvloop

WARM_UP = 0.5


async def load(call, numbers, in_flight, seconds):
    """Keeps `in_flight` calls going, checks every result, and gives each call's duration."""
    durations, clock = [], time.perf_counter
    ends = clock() + seconds

    async def one_after_another():
        while (began := clock()) < ends:
            number = next(numbers)
            if (result := await call(number)) != number:
                raise AssertionError(f"call {number} came back as {result!r}")
            durations.append(clock() - began)

    await asyncio.gather(*(one_after_another() for _ in range(in_flight)))
    return durations


async def measure(contender, url, tuning, in_flight, seconds):
    numbers = itertools.count()
    async with contender.client(url, **tuning) as call:
        # The worker is starting meanwhile, and some peers drop a call that comes just then.
        with suppress(Exception):
            await asyncio.wait_for(call(next(numbers)), 5)
        await asyncio.sleep(0.2)
        await load(call, numbers, in_flight, WARM_UP)
        print("warm", flush=True)
        sys.stdin.readline()
        began = time.perf_counter()
        durations = sorted(await load(call, numbers, in_flight, seconds))
        figures = {"calls": len(durations), "seconds": time.perf_counter() - began, "in_all": next(numbers)}
        figures |= {"p50": durations[len(durations) // 2], "p99": durations[len(durations) * 99 // 100]}
        print(json.dumps(figures), flush=True)
        sys.stdin.readline()
        os._exit(0)


def main(side, module, url, options):
    contender, options = importlib.import_module(f"benchmarks.contenders.{module}"), json.loads(options)
    uvloop.run(contender.serve(url, **options["tuning"]) if side == "worker" else measure(contender, url, **options))


if __name__ == "__main__":
    main(*sys.argv[1:])
