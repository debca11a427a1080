"""Balances under real worker processes that are killed."""

import asyncio
from collections import Counter

import pytest

from relay_actors import Relay
from tests.actors.bank import bank
from tests.support.processes import Workers

DEPOSITS, KEYS, KILLS = 10_000, 50, 5


@pytest.mark.slow
async def test_concurrent_deposits_end_in_exact_balances_with_workers_killed_throughout(server, namespace, tmp_path):
    deposits = [(f"key-{number % KEYS}", number + 1) for number in range(DEPOSITS)]
    answered = asyncio.Semaphore(0)

    async def deposit(key, amount):
        total = await relay.call(bank.deposit.key(key), amount)
        answered.release()
        return total

    async with Relay(server.url, namespace=namespace, shards=4) as relay:
        with Workers("tests.actors.bank:app", server.url, namespace, tmp_path) as workers:
            calls = asyncio.gather(*(deposit(*each) for each in deposits))
            for _ in range(KILLS):
                worker = await workers.start(lease=0.5, concurrency=8)
                for _ in range(DEPOSITS // (4 * KILLS)):
                    await answered.acquire()
                worker.kill()
                assert not calls.done()
            await workers.start_together(2, lease=5)
            totals = await calls

        expected = Counter()
        for (key, amount), total in zip(deposits, totals, strict=True):
            expected[key] += amount
            assert total == expected[key]
        for key in expected:
            stored = [event.data["amount"] async for event in relay.history(bank.account, key)]
            assert stored == [amount for each, amount in deposits if each == key]
            assert (await relay.state(bank.account, key)).total == expected[key]
