"""The client: it starts jobs at a steady rate, and notes what it was promised and what it was told."""

import asyncio
import itertools
import math
import time
from dataclasses import dataclass, field
from typing import Any

from relay_actors import RelayError
from tests.chaos.app import HELPERS, NOTES, enter, project, receipt, watched, work

ENTRIES = 5
LEDGERS = 16
MOST_OPEN = 1000


@dataclass
class Job:
    """`calls`, `agents` and `notes` are what must each happen once, now that this job has been accepted."""

    name: str
    calls: list[tuple[str, str]] = field(default_factory=list)
    agents: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    answers: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    seconds: float | None = None


async def call(relay, job, chance):
    invocation = await relay.invoke(work, job.name, delay=chance * 2 if chance < 0.1 else None)
    job.calls.append((work.name, job.name))
    job.answers[job.name] = await invocation.result()


async def watched_call(relay, job, chance):
    invocation = await relay.invoke(watched, job.name)
    job.calls += [(watched.name, job.name), (receipt.name, job.name)]
    job.answers[job.name] = await invocation.result()


async def entries(relay, job, chance):
    invocations = {}
    for token in (f"{job.name}:{number}" for number in range(ENTRIES)):
        invocations[token] = await relay.invoke(enter.key(str(int(chance * LEDGERS))), token)
        job.calls.append((enter.name, token))
    for token, invocation in invocations.items():
        job.answers[token] = await invocation.result()


async def agents(relay, job, chance):
    agent = await relay.spawn(project, name=job.name)
    helpers = [f"{job.name}-{number}" for number in range(HELPERS)]
    job.agents = [job.name, *helpers]
    for name in helpers:
        job.calls.append((work.name, name))
        job.notes += [f"{name}:{number}" for number in range(NOTES)]
    await asyncio.sleep(3 * chance**4)  # A few are let go from memory meanwhile, and replayed.
    for note in (f"{job.name}:{number}" for number in range(NOTES)):
        await agent.send(note)
        job.notes.append(note)
    job.answers[job.name] = await agent.result()


# Each kind's function, its share of the jobs, and the invocations, spawns, messages and steps that one job comes to.
KINDS = {
    "call": (call, 64, 1),
    "watched": (watched_call, 8, 2),
    "flaky": (call, 2, 1),
    "entries": (entries, 18, ENTRIES),
    "project": (agents, 8, 5 + NOTES + HELPERS * (3 + NOTES)),
}


class Workload:
    def __init__(self, relay, random, rate):
        self._relay, self._random, self._rate = relay, random, rate
        self.jobs, self.operations = [], 0
        self._open, self._receipts = set(), set()

    async def run(self):
        """Until it is cancelled."""
        await self._relay.add_listener(receipt.completed(), lambda event: self._receipts.add(event.input))
        due = time.monotonic()
        for number in itertools.count():
            (kind,) = self._random.choices(list(KINDS), [share for _, share, _ in KINDS.values()])
            function, _, operations = KINDS[kind]
            self.jobs.append(job := Job(f"{kind}-{number}"))
            task = asyncio.create_task(self._do(function, job, self._random.random()))
            self._open.add(task)
            task.add_done_callback(self._open.discard)
            self.operations += operations
            due = max(due + operations / self._rate, time.monotonic() - 1)
            await asyncio.sleep(due - time.monotonic())
            if len(self._open) >= MOST_OPEN:
                await asyncio.wait(self._open, return_when=asyncio.FIRST_COMPLETED)

    async def settle(self, patience):
        """Wait for what is open and for the listener, and give up once nothing has ended for `patience` seconds."""
        fewest, deadline = math.inf, math.inf
        while (left := len(self._open) + len(self._owed())) and time.monotonic() < deadline:
            if left < fewest:
                fewest, deadline = left, time.monotonic() + patience
            await asyncio.sleep(0.2)
        for task in self._open:
            task.cancel()

    def _owed(self):
        return {token for job in self.jobs for action, token in job.calls if action == receipt.name} - self._receipts

    async def _do(self, function, job, chance):
        began = time.monotonic()
        try:
            await function(self._relay, job, chance)
        except RelayError as error:
            job.error = f"{type(error).__name__}: {error}"
        job.seconds = time.monotonic() - began
