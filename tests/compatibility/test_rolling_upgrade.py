"""The changelog's upgrade, against a real worker of the first release: the clients first, then the workers."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from relay_actors import ActionFailed, Conflict, Relay, Worker
from tests.compatibility import rolling_app
from tests.faults.support import eventually


@pytest.fixture
def old_worker(release, server, namespace):
    started = []

    def start():
        command = [sys.executable, rolling_app.__file__, server.url, namespace]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        started.append(subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(release)}, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.mark.parametrize("ends", ["stopped", "killed"])
async def test_a_new_worker_waits_for_the_old_one_and_then_takes_its_work_over(
    ends, old_worker, server, namespace, caplog
):
    def stored_format():
        return server.ask("HGET", f"{namespace}:{{0}}:namespace", "format")

    old = old_worker()
    old_id = old.stdout.readline().strip()
    async with Relay(server.url, namespace=namespace) as relay:
        agent = await relay.spawn(rolling_app.buyer)
        (question,) = await eventually(relay.questions)
        (began,) = [event.value async for event in agent.events(follow=False) if event.type == "step.completed"]
        with suppress(ActionFailed):
            await relay.call(rolling_app.broken, timeout=60)

        async with Worker(rolling_app.app, relay, lease=1) as new:
            assert (new.healthy, new.id, stored_format()) == (True, None, "1")
            assert f"until those of an earlier release stop: {old_id}" in caplog.text
            assert await relay.call("reserve", {"item": "milk"}, timeout=60) == "milk"
            assert [worker.id for worker in (await relay.overview()).workers] == [old_id]

            old.send_signal(signal.SIGKILL) if ends == "killed" else old.stdin.close()
            old.wait(60)
            old.stdin = None
            await relay.answer(question, True)

            assert await agent.result(60) == [began, "tea", True]
            assert (new.healthy, stored_format()) == (True, "2")
            (letter,) = await relay.dead_letters()
            with pytest.raises(ActionFailed):
                await (await relay.redrive(letter)).result(60)

    assert "is in stored format 2, and this release reads up to 1" in old_worker().communicate(timeout=60)[1]


async def test_what_an_old_worker_would_get_wrong_is_refused_until_the_upgrade(old_worker, server, namespace):
    old = old_worker()
    old.stdout.readline()
    async with Relay(server.url, namespace=namespace) as relay:
        work = '{"action":"reserve","call":"00000000aaaa","caller":"sdk","input":"{\\"item\\":\\"tea\\"}"}'
        server.ask("XADD", f"{namespace}:{{0}}:dead", "*", "type", "call", "name", "reserve", "work", work)
        (letter,) = await relay.dead_letters()
        with pytest.raises(Conflict, match="Upgrade the workers"):
            await relay.redrive(letter)

        old.communicate(timeout=60)
        async with Worker(rolling_app.app, relay):
            assert await (await relay.redrive(letter)).result(60) == "tea"
