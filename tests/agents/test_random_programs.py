"""Unchanged code never blocks, no operation gets another's outcome, and nothing that succeeded runs twice.

RELAY_TEST_SEEDS=5000 tries more seeds, and RELAY_TEST_SEEDS=70:71 only the seed 70. A seed fixes the program and the
disturbances, but not the timing.
"""

import asyncio
import logging
import os
import random
from contextlib import suppress

import pytest

from relay_actors import Conflict, Relay, Worker
from tests.agents.programs import Program
from tests.agents.support import PATIENCE, log_of
from tests.agents.trials import Bench, Trial

SEEDS = range(*map(int, os.environ.get("RELAY_TEST_SEEDS", "16").split(":")))
AT_ONCE, IN_A_TEST = 24, 250
MOST_FAILURES = 60
# In Python 3.11 a TaskGroup that has failed leaves its task cancelling, so a timeout around it raises CancelledError.
FAILURES = ("OSError", "StepFailed", "ActionFailed", "AgentExited", "ExceptionGroup", "CancelledError")


async def halt_of(agent, after):
    async for event in agent.events(after=after):
        if event.type in ("agent.blocked", "agent.exited"):
            return event
    raise AssertionError(f"the log of {agent.name} has no end")


async def result_of(relay, trial, agent, rewind=None):
    """Mends it until it completes. With a chance to `rewind`, its first retry is from a random place."""
    after = None
    for _ in range(MOST_FAILURES):
        halt = await halt_of(agent, after)
        if halt.type == "agent.exited" and halt.cause == "completed":
            return await agent.result()
        assert halt.type == "agent.exited" or halt.failure, f"{agent.name} blocked: {halt.error}"
        assert halt.error_type in FAILURES, halt
        ledger = trial.ledgers[agent.name]
        ledger.mended += 1
        if halt.type == "agent.blocked":
            await relay.resume(agent.name)
            after = halt.cursor
            continue
        if rewind:
            at, kept = await cut(agent, ledger, rewind)
            for each in trial.ledgers.values():
                each.given = {} if each.story == ledger.story else each.given
            ledger.given, rewind = kept, None
            with suppress(Conflict):
                agent = await relay.retry(agent.name, at=at)
                continue
        agent = await relay.retry(agent.name)
    raise AssertionError(f"{agent.name} never healed")


async def cut(agent, ledger, chance):
    """A random event, and the outcomes that the log has before it."""
    events = await log_of(agent)
    at = chance.randrange(len(events))
    before = repr([event for event in events[:at] if event.type != "question.answered"])
    return events[at], {label: value for label, value in ledger.given.items() if str(value)[6:] and value in before}


async def try_seed(bench, seed, trial):
    relay, chance = bench.relay, random.Random(seed)

    def spawn(kind, story, **options):
        return relay.spawn(kind, {"seed": seed, "story": story, "lap": 1, "functions": ["n"]}, **options)

    expected = await result_of(relay, trial, await spawn("calm", "undisturbed"))
    kinds = chance.sample(["calm", "shaken"], 2)
    retried, resumed = await spawn(kinds[0], "retried"), await spawn(kinds[1], "resumed", on_failure="block")
    assert await result_of(relay, trial, retried, chance if chance.random() < 0.3 else None) == expected
    assert await result_of(relay, trial, resumed) == expected

    source = await relay.attach(chance.choice([retried, resumed]).name)
    at, trial.ledgers[f"fork-{seed}"].given = await cut(source, trial.ledgers[source.name], chance)
    with suppress(Conflict):  # There, it was in the middle of a conversation with a child.
        assert await result_of(relay, trial, await relay.fork(source.name, at, name=f"fork-{seed}")) == expected

    for name, ledger in trial.ledgers.items():
        for traces in ledger.traces.values():
            longest = max(traces, key=len)
            assert all(trace == longest[: len(trace)] for trace in traces), f"the replays of {name} disagree"


async def shake(bench, seed):
    """One worker after another, each stopped in the middle of its work. Most evict at every operation."""
    chance = random.Random(seed)
    while True:
        options = {"force_replay": chance.random() < 0.8, "linger": 0, "drain": chance.choice([0, 0.005, 0.1])}
        async with Worker(bench.shaken, bench.relay, **options):
            await asyncio.sleep(chance.random() * 4)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("first", SEEDS[::IN_A_TEST])
async def test_evictions_retries_resumes_and_forks_change_no_outcome(server, namespace, first, caplog):
    caplog.set_level(logging.ERROR, "relay_actors")
    seeds, faults = iter(range(first, min(first + IN_A_TEST, SEEDS.stop))), []

    async def try_seeds(bench):
        for seed in seeds:
            trial = bench.trials[seed] = Trial(Program(seed))
            try:
                await asyncio.wait_for(try_seed(bench, seed, trial), PATIENCE)
            except Exception as error:
                trial.faults.append(repr(error))
            if trial.faults:
                faults.append(f"Seed {seed}: {trial.faults[0]}\n{trial.program.source}")

    async with Relay(server.url, namespace=namespace, shards=2) as relay, asyncio.TaskGroup() as tasks:
        bench = Bench(relay)
        helpers = [tasks.create_task(each) for each in (shake(bench, 0), shake(bench, 1), bench.answer_questions())]
        async with Worker(bench.calm, relay, drain=0):
            await asyncio.gather(*(try_seeds(bench) for _ in range(AT_ONCE)))
        for helper in helpers:
            helper.cancel()
    if faults:
        pytest.fail("\n".join(sorted(faults, key=len)), pytrace=False)
