"""A record of what handlers really did, kept outside Redis so that it outlives workers and servers alike."""

import asyncio
import inspect
import json
import os
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

VARIABLE = "RELAY_TEST_EFFECTS"


class Effect(NamedTuple):
    what: str
    value: Any
    pid: int


class Effects:
    """A directory with a file of effects, and one empty file for each gate that the test has opened."""

    def __init__(self, directory):
        self.directory = Path(directory)
        self._file = self.directory / "effects.jsonl"

    def record(self, what, value=None):
        # One unbuffered append, which neither interleaves with another process's nor is cut short by a kill.
        with self._file.open("ab", buffering=0) as file:
            file.write(json.dumps([what, value, os.getpid()]).encode() + b"\n")

    def __iter__(self):
        if self._file.exists():
            with self._file.open() as lines:
                yield from (Effect(*json.loads(line)) for line in lines if line.endswith("\n"))

    def of(self, what):
        return [effect for effect in self if effect.what == what]

    def values(self, what):
        return [effect.value for effect in self.of(what)]

    def counts(self, what):
        return Counter(self.values(what))

    async def wait_for(self, what, count=1, timeout=60):
        """The effects of that name, once there are at least `count`."""
        await until(lambda: len(self.of(what)) >= count, f"{count} of {what!r}", timeout)
        return self.of(what)

    def open(self, gate):
        (self.directory / f"{gate}.open").touch()

    def is_open(self, gate):
        return (self.directory / f"{gate}.open").exists()

    async def pass_through(self, gate):
        """For a handler: wait here until the test opens the gate."""
        await until(lambda: self.is_open(gate), f"the gate {gate!r}", timeout=300, every=0.1)


def outside():
    """In a worker process, the test's `Effects`."""
    return Effects(os.environ[VARIABLE])


async def until(condition, what="the condition", timeout=60, every=0.02):
    """Poll, for what gives no signal. Gives the first true value of the condition, which may be async."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + timeout
    while not (value := await found if inspect.isawaitable(found := condition()) else found):
        if clock() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}")
        await asyncio.sleep(every)
    return value
