"""RELAY_TEST_SEEDS=1000 tries more seeds. A seed fixes the programs and the disturbances, but not the timing."""

import asyncio
import os
import random
from contextlib import suppress

import pytest

from relay_actors import Relay, Result, Worker
from tests.agents.programs import Machine, generate, messages_for
from tests.agents.support import PATIENCE

PROGRAMS = 3


async def outcome_of(relay, machine, program, chance):
    agent = await relay.spawn(machine.program, [program])
    messages = list(messages_for([program]))
    for message in chance.sample(messages, len(messages)):
        await asyncio.sleep(chance.random() * 0.01)
        await asyncio.gather(agent.send(message), return_exceptions=True)  # It may have failed already.
    outcome = await agent.wait_for_result(PATIENCE)
    assert outcome.reason != "timeout", await agent.status()
    return outcome.data if isinstance(outcome, Result) else outcome.cause


async def disturb(relay, machine, chance, finished):
    """One worker after another, each stopped in the middle of some work."""
    while not finished.done():
        options = {
            "force_replay": chance.random() < 0.3,
            "linger": chance.choice([0, 0.002, 2]),
            "drain": chance.choice([0, 0.005, 0.1]),
            "concurrency": chance.choice([2, 256]),
        }
        activity = asyncio.Semaphore(0)
        machine.on_activity = activity.release
        async with Worker(machine.app, relay, **options):
            with suppress(TimeoutError):
                async with asyncio.timeout(0.5):
                    for _ in range(chance.randint(1, 12)):
                        await activity.acquire()
            await asyncio.sleep(chance.random() * 0.02)


@pytest.mark.parametrize("seed", range(int(os.environ.get("RELAY_TEST_SEEDS", "8"))))
async def test_evictions_and_handovers_do_not_change_an_outcome(server, namespace, seed):
    chance = random.Random(seed)
    programs = [generate(chance) for _ in range(PROGRAMS)]
    calm, shaken = Machine(), Machine()

    async with Relay(server.url, namespace=namespace, shards=chance.choice([1, 4])) as relay:

        def run_all(machine):
            return asyncio.gather(*(outcome_of(relay, machine, each, random.Random(seed)) for each in programs))

        async with Worker(calm.app, relay, drain=0):
            expected = await run_all(calm)
        outcomes = run_all(shaken)
        await disturb(relay, shaken, chance, outcomes)

        assert await outcomes == expected
    assert not shaken.repeated
    for name, traces in shaken.traces.items():
        longest = max(traces, key=len)
        assert all(trace == longest[: len(trace)] for trace in traces), f"the runs of {name} disagree"
