"""One measurement: a fresh worker and a fresh client on an emptied Redis."""

import json
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager

import psutil

from .machinery import ROOT, python_for

LONGEST = 30


@contextmanager
def process(*command, longest=LONGEST, **options):
    child = subprocess.Popen(command, cwd=ROOT, text=True, **options)
    watchdog = threading.Timer(longest, child.kill)
    watchdog.start()
    try:
        yield child
    finally:
        watchdog.cancel()
        child.kill()
        child.wait()


def cpu_of(*pids):
    return sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids)


def data_bytes(redis):
    """With every other connection gone, since their buffers would count too."""
    redis.client_kill_filter(skipme=True)
    return redis.info("memory")["used_memory"]


def trial(server, contender, tuning, in_flight, seconds, url=None):
    """A peer that loses a call gets a second chance; this project does not."""
    try:
        return _trial(server, contender, tuning, in_flight, seconds, url)
    except (RuntimeError, ValueError) as error:
        if not contender.requires:
            raise
        print(f"Trying {contender.module} again: {error}", file=sys.stderr)
        return _trial(server, contender, tuning, in_flight, seconds, url)


def _trial(server, contender, tuning, in_flight, seconds, url):
    redis, python = server.client(), python_for(contender.module, contender.requires)
    redis.flushall()
    empty = data_bytes(redis)
    options = json.dumps({"tuning": tuning, "in_flight": in_flight, "seconds": seconds})

    def side(name, **pipes):
        return process(python, "-m", "benchmarks.drive", name, contender.module, url or server.url, options, **pipes)

    with ExitStack() as running:
        worker = running.enter_context(side("worker"))
        client = running.enter_context(side("client", stdin=subprocess.PIPE, stdout=subprocess.PIPE))

        def sample():
            return cpu_of(worker.pid, client.pid), cpu_of(server.process.pid)

        if client.stdout.readline() != "warm\n":
            raise RuntimeError(f"{contender.module} did not warm up with {tuning}")
        before = sample()
        print(file=client.stdin, flush=True)
        figures = json.loads(client.stdout.readline())
        python_cpu, redis_cpu = (now - then for now, then in zip(sample(), before, strict=True))
    calls = figures["calls"]
    return {
        "per_second": calls / figures["seconds"],
        "python_us": python_cpu / calls * 1e6,
        "redis_us": redis_cpu / calls * 1e6,
        "bytes": (data_bytes(redis) - empty) / figures["in_all"],
        "p50_ms": figures["p50"] * 1000,
        "p99_ms": figures["p99"] * 1000,
    }
