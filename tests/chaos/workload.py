"""The client: it starts jobs at a steady rate, and notes what it was promised and what it was told."""

import asyncio
import itertools
import math
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from relay_actors import ActionFailed, AgentExited, NotFound
from tests.chaos import app
from tests.chaos.app import HELPERS, NOTES

BURST = 20
ENTRIES = 5
LEDGERS = 64
MOST_OPEN = 600
LARGEST = 2_000_000


@dataclass(slots=True)
class Job:
    """`calls`, `agents` and `notes` are what must each happen once, now that this job has been accepted.

    Each note has its route. `answers` and `errors` say how each wait ended, and `awaited` is the latest call's id.
    """

    name: str
    calls: list[tuple[str, str]] = field(default_factory=list)
    agents: list[str] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)
    answers: dict[str, Any] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    awaited: str | None = None
    vote: str | None = None
    in_time: bool = False
    seconds: float | None = None
    followed: list[str] | None = None


async def invoke(relay, job, action, token, padding="", **options):
    invocation = await relay.invoke(action, token + padding, **options)
    job.calls.append((action.name, token))
    job.awaited = invocation.id
    return invocation


async def collect(job, invocations):
    for token, invocation in invocations.items():
        job.awaited = invocation.id
        try:
            job.answers[token] = await invocation.result()
        except (NotFound, ActionFailed) as error:
            job.errors[token] = repr(error)


def padding_for(job, chance):
    """From a hundredth of `LARGEST` up."""
    return "|" + job.name * int(LARGEST / 100**chance / len(job.name))


def without(padding, answer):
    token = app.unpadded(answer)
    return token if answer in (token + padding, app.TIMED_OUT) else "a damaged payload"


async def call(relay, job, chance):
    invocation = await invoke(relay, job, app.work, job.name, delay=chance * 20 if chance < 0.1 else None)
    if chance > 0.8:
        with suppress(TimeoutError):  # A wait that was given up must not spoil the next.
            await invocation.result(timeout=0.02)
    job.answers[job.name] = await invocation.result()


async def burst(relay, job, chance):
    tokens = [f"{job.name}:{number}" for number in range(BURST)]
    invocations = await asyncio.gather(*(invoke(relay, job, app.echo, token) for token in tokens))
    await collect(job, dict(zip(tokens, invocations, strict=True)))


async def large_call(relay, job, chance):
    invocation = await invoke(relay, job, app.echo, job.name, padding := padding_for(job, chance))
    job.answers[job.name] = without(padding, await invocation.result())


async def stuck_call(relay, job, chance):
    invocation = await invoke(relay, job, app.stuck, job.name)
    with suppress(ActionFailed):  # The checker reads why.
        await invocation.result()


async def watched_call(relay, job, chance):
    invocation = await invoke(relay, job, app.watched, job.name)
    job.calls.append((app.receipt.name, job.name))
    job.answers[job.name] = await invocation.result()


async def nested_call(relay, job, chance):
    invocation = await invoke(relay, job, app.nested, job.name)
    job.agents = [f"{job.name}-errand"]
    job.calls += [(app.work.name, f"{job.name}-call"), (app.work.name, *job.agents)]
    answer = await invocation.result()
    (job.errors if answer.startswith(app.FAILED) else job.answers)[job.name] = answer


async def entries(relay, job, chance):
    invocations = {}
    for token in (f"{job.name}:{number}" for number in range(ENTRIES)):
        invocations[token] = await relay.invoke(app.enter.key(str(int(chance * LEDGERS))), token)
        job.calls.append((app.enter.name, token))
    await collect(job, invocations)


async def vote(relay, job, chance, padding=""):
    """The agent's timeout cannot begin before its spawn does. One in four is sent nothing."""
    began, channel = time.monotonic(), f"#{job.name}"
    agent = await relay.spawn(app.voter, name=job.name, channels=[channel])
    job.agents = [job.name]
    if chance > 0.25:
        job.vote = f"{job.name}:0"
        with suppress(AgentExited):
            await relay.send(channel if chance > 0.6 else agent, job.vote + padding)
            job.in_time = time.monotonic() - began < app.VOTING_TIME - 0.01
    job.answers[job.name] = without(padding, await agent.result())


async def large_vote(relay, job, chance):
    await vote(relay, job, 0.3 + chance * 0.7, padding_for(job, chance))


async def project(relay, job, chance, mixed=False):
    agent = await relay.spawn(app.project, mixed, name=job.name, channels=[f"#{job.name}"] if mixed else [])
    helpers = [f"{job.name}-{number}" for number in range(HELPERS)]
    job.agents = [job.name, *helpers]
    for name in helpers:
        job.calls.append((app.work.name, name))
        job.notes |= {f"{name}:{number}": app.route(job.name, number, mixed) for number in range(NOTES)}
    following = None if mixed else asyncio.create_task(follow(agent))
    await asyncio.sleep(3 * chance**4)  # A few are let go from memory meanwhile, and replayed.
    for number in range(NOTES):
        await relay.send(to := app.route(job.name, number, mixed), note := f"{job.name}:{number}")
        job.notes[note] = to
    job.answers[job.name] = await agent.result()
    if following:
        job.followed = await following


async def follow(agent):
    """The types of its events, as a reader that keeps up with it is given them."""
    with suppress(NotFound):  # A failover has dropped its spawn.
        return [event.type async for event in agent.events()]


async def mixed_project(relay, job, chance):
    await project(relay, job, chance, mixed=True)


PROJECT = 5 + NOTES + HELPERS * (3 + NOTES)
# Each kind's function, its share of the jobs, and the invocations, spawns, messages and steps that one job comes to.
JOBS = {
    "call": (call, 30, 1),
    "burst": (burst, 30, BURST),
    "watched": (watched_call, 6, 2),
    "flaky": (call, 2, 1),
    "stuck": (stuck_call, 1, 1),
    "nested": (nested_call, 5, 4),
    "entries": (entries, 14, ENTRIES),
    "vote": (vote, 5, 1.75),
    "project": (project, 3, PROJECT),
    "projectmixed": (mixed_project, 3, PROJECT),
    "large": (large_call, 0.2, 1),
    "votelarge": (large_vote, 0.1, 2),
}


class Workload:
    def __init__(self, relay, random, rate, kinds):
        self._relay, self._random, self._rate, self._kinds = relay, random, rate, kinds
        self.jobs, self.operations, self.last_start = [], 0, time.monotonic()
        self._open, self._running_again = set(), set()

    async def run(self):
        """Until it is cancelled. Every kind comes once at first, so that a short run has the rare ones."""
        due, shares = time.monotonic(), [JOBS[kind][1] for kind in self._kinds]
        drawn = (self._random.choices(self._kinds, shares)[0] for _ in itertools.count())
        for number, kind in enumerate(itertools.chain(self._kinds, drawn)):
            function, _, operations = JOBS[kind]
            self.jobs.append(job := Job(f"{kind}-{number}"))
            self._start(self._do(function, job, self._random.random()))
            self.operations += operations
            self.last_start = time.monotonic()
            due = max(due + operations / self._rate, self.last_start - 1)
            if due > self.last_start:
                await asyncio.sleep(due - self.last_start)
            while len(self._open) >= MOST_OPEN:  # noqa: ASYNC110
                await asyncio.sleep(0.02)

    async def settle(self, patience, dropped):
        """Wait until all is done, or nothing has ended for `patience` seconds. Gives whether all is done."""
        for name in dropped.logs:  # Its caller may have had a result, and yet it must run to its end again.
            if not name.startswith(app.ledger.kind):
                self._start(self._see_out(name))
        if await self._wait_for_quiet(patience / 4):
            return True
        # No engine can know that an agent waits for a message which its sender was told had been accepted.
        for job in self.jobs:
            if any(note in dropped.notes or to in dropped.joins for note, to in job.notes.items()):
                self._start(self._stop_waiting(job.name))
        return await self._wait_for_quiet(patience)

    def unfinished(self):
        return [job for job in self.jobs if job.seconds is None or not self._running_again.isdisjoint(job.agents)]

    def stop(self):
        for task in self._open:
            task.cancel()

    async def _wait_for_quiet(self, patience):
        """Twice running, since work that is between two shards is in no queue."""
        fewest, deadline, quiet = (math.inf,), math.inf, 0
        while quiet < 2 and time.monotonic() < deadline:
            await asyncio.sleep(0.1)
            overview = await self._relay.overview()
            queued = sum(queue.waiting + queue.running for queue in overview.queues)
            unheard = sum(listener.in_hand + listener.lag for listener in overview.listeners)
            left = (len(self._open), queued, unheard)
            quiet = 0 if any(left) or overview.delivery_lag else quiet + 1
            if left < fewest:
                fewest, deadline = left, time.monotonic() + patience
        return quiet == 2

    async def _see_out(self, name):
        self._running_again.add(name)
        with suppress(NotFound):
            await (await self._relay.attach(name)).wait_for_exit()
        self._running_again.remove(name)

    async def _stop_waiting(self, name):
        with suppress(NotFound, AgentExited):
            await self._relay.send(name, app.STOP_WAITING, idempotency_key=name)

    def _start(self, work):
        self._open.add(task := asyncio.create_task(work))
        task.add_done_callback(self._open.discard)

    async def _do(self, function, job, chance):
        began = time.monotonic()
        try:
            await function(self._relay, job, chance)
        except Exception as error:
            job.errors[job.name] = repr(error)
        job.seconds = time.monotonic() - began
