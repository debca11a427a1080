"""What the first release left is replaced and retried as safely as what this one began."""

import os
import subprocess
import sys

import pytest

from relay_actors import Relay, Worker
from tests.compatibility import retried_app


@pytest.fixture
async def upgraded(release, server, namespace):
    command = [sys.executable, retried_app.__file__, server.url, namespace]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(release)}, check=True, timeout=60)  # noqa: ASYNC221
    async with Relay(server.url, namespace=namespace) as relay, Worker(retried_app.app, relay):
        yield relay


async def test_its_children_belong_to_their_parents(upgraded):
    audit = await upgraded.spawn(retried_app.audit, name="audit", if_exists="replace")
    assert await audit.result(60) == ["new", "old"]
    assert (await (await upgraded.retry("spender")).wait_for_exit(60)).cause == "released"


async def test_a_call_that_one_of_its_retries_began_is_not_made_again(upgraded):
    for who in retried_app.FAILED:
        assert (await (await upgraded.retry(who.replace(" ", "-"))).wait_for_exit(60)).cause == "completed"
    assert retried_app.charges == []


async def test_its_agents_can_be_forked(upgraded):
    assert await (await upgraded.fork("own", "read")).result(60) == "new"
    assert await (await upgraded.fork("own", "read", outcome="given")).result(60) == "given"
    *_, ending = [event async for event in (await upgraded.attach("audit")).events()]
    assert await (await upgraded.fork("audit", ending)).result(60) == ["old", "old"]
