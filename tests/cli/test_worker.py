"""`relay-actors worker`, as real processes."""

import os
import re
import signal

import pytest

from tests.support.servers import RedisServer

APP = "tests.cli.app:app"
READY = "is running tests.cli.app:app"


@pytest.mark.parametrize(("stop", "processes"), [(signal.SIGTERM, []), (signal.SIGINT, ["--processes", 2])])
async def test_a_signal_lets_running_work_finish(start, relay, effects, stop, processes):
    worker = start("worker", APP, *processes)
    await worker.logged(READY, 2 if processes else 1)
    call = await relay.invoke("wait")
    (waiting,) = await effects.wait_for("waiting")

    worker.process.send_signal(stop)
    await worker.logged("Draining")
    effects.open("go")

    assert await call.result(60) == waiting.pid
    assert await worker.exit_code() == 0
    assert {each.pid for each in effects.of("closed")} == {each.pid for each in effects.of("opened")}


async def test_a_second_interrupt_does_not_wait_for_the_drain(start, relay, effects):
    worker = start("worker", APP, "--drain", 600)
    await worker.logged(READY)
    await relay.invoke("wait")
    await effects.wait_for("waiting")

    worker.process.send_signal(signal.SIGINT)
    await worker.logged("Draining")
    worker.process.send_signal(signal.SIGINT)

    assert await worker.exit_code() == 130


async def test_stuck_threads_do_not_hold_up_the_exit(start, relay, effects):
    worker = start("worker", APP, "--drain", 0.1, fresh=True)
    await worker.logged(READY)
    await relay.invoke("hang")
    await relay.invoke("hang_in_default_pool")
    await effects.wait_for("hanging", 2)

    worker.process.terminate()

    assert await worker.exit_code() == 0
    assert "Exiting without waiting for these threads" in worker.stderr
    assert effects.of("closed")


async def test_a_killed_child_is_replaced_with_backoff_and_its_work_taken_over(start, relay, effects, tmp_path):
    worker = start("worker", APP, "--processes", 1, "--lease", 1)
    await worker.logged(READY)
    call = await relay.invoke("wait")
    (first,) = await effects.wait_for("waiting")
    effects.open("raise")

    os.kill(first.pid, signal.SIGKILL)
    await worker.logged("the database is away")
    (tmp_path / "raise.open").unlink()
    effects.open("go")

    assert await call.result(60) != first.pid
    assert f"The worker process {first.pid} was killed by signal 9" in worker.stderr
    assert re.findall(r"starting another in (\S+) s", worker.stderr)[:2] == ["0.25", "0.5"]


async def test_children_drain_when_their_parent_is_killed_and_never_see_its_password(start, effects, gone, tmp_path):
    effects.open("tell")
    with RedisServer(tmp_path / "redis", "--requirepass", "hunter2") as server:
        worker = start("worker", APP, "--processes", 2, "--url", server.url.replace("//", "//:hunter2@"))
        await worker.logged(READY, 2)

        worker.process.kill()

        await gone([each.pid for each in effects.of("opened")])
    assert len(effects.of("closed")) == 2
    assert "relay_actors.cli.workers" in str(effects.values("opened"))
    assert "hunter2" not in str(effects.values("opened")) + worker.stderr


@pytest.mark.parametrize(
    ("gate", "processes", "message"),
    [
        ("raise", ["--processes", 1], "could not start: OSError: the database is away"),
        ("die", ["--processes", 1], "died while starting, 3 times"),
    ],
)
async def test_an_app_that_cannot_start_ends_the_command(run, effects, gate, processes, message):
    effects.open(gate)

    worker = await run("worker", APP, *processes, exit_code=2)

    assert message in worker.stderr.splitlines()[-1]
    assert worker.stderr.count("Traceback") == (gate == "raise")


async def test_a_forked_child_has_none_of_the_workers_signal_handlers_or_sockets(start, relay):
    worker = start("worker", "tests.cli.forking_app:app", "--monitor", "127.0.0.1:0")
    await worker.logged("is running")

    assert await relay.call("signal_a_fork", int(signal.SIGTERM), timeout=60) == -signal.SIGTERM
    assert await relay.call("inspect_a_fork", timeout=60) == {"tcp": 0, "wakeup": -1, "interrupts": True}
    assert "Draining" not in worker.stderr


async def test_the_commands_take_a_credential_provider_from_the_environment(start, run, tmp_path):
    with RedisServer(tmp_path / "redis", password="root") as server:
        env = {
            "RELAY_URL": f"redis://127.0.0.1:{server.port}",
            "RELAY_CREDENTIAL_PROVIDER": "tests.cli.forking_app:provider",
        }
        worker = start("worker", "tests.cli.forking_app:app", "--processes", 2, env=env)
        await worker.logged("is running", 2)
        assert "inspect_a_fork" in (await run("actions", env=env)).stdout
        worker.process.terminate()
        assert await worker.exit_code() == 0
