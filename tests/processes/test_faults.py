"""Processes that write too much, or will not end."""

import json
import os
import signal

import pytest

from relay_actors.processes import ClaudeCode, Command
from tests.processes import stubborn_app
from tests.processes.support import PATIENCE, alive, emitted, first, python
from tests.support.effects import until
from tests.support.processes import Workers

HUGE_LINE = """
import json, sys
line = json.dumps({"type": "result", "subtype": "success", "result": "é😀" * 800_000}, ensure_ascii=False).encode()
for at in range(0, len(line), 65_537):
    sys.stderr.write("noise " * 20_000)
    sys.stdout.buffer.write(line[at : at + 65_537])
    sys.stdout.flush()
"""


async def test_a_line_of_several_megabytes_split_inside_characters_is_read_whole_while_stderr_fills(start, tmp_path):
    script = tmp_path / "cli"
    script.write_text(f"#!{python('')[0]} -IS\n{HUGE_LINE}")
    script.chmod(0o755)
    agent = await start(ClaudeCode(executable=script))
    assert await agent.result(PATIENCE) == "é😀" * 800_000


async def test_a_commands_stdout_may_be_split_inside_a_character(start, tmp_path):
    source = f"""
import os, time
os.write(1, b"a\\xc3")
while not os.path.exists({str(tmp_path / "go")!r}):
    time.sleep(0.02)
os.write(1, b"\\xa9 z")
"""
    agent = await start(Command(python(source)))
    await first(agent, "text.delta")
    (tmp_path / "go").touch()
    assert await agent.result(PATIENCE) == "aé z"


async def family_of(agent):
    """The guard's pid, then those of the process and its children."""
    return json.loads((await first(agent, "text.delta")).data["delta"])


async def all_gone(pids):
    await until(lambda: not any(map(alive, pids)), f"the processes {pids} to end", 30)


class TestAProcessThatIgnoresSigtermAndLeavesChildren:
    @pytest.fixture
    def app(self):
        return stubborn_app.app

    async def test_leaves_nothing_after_a_release(self, relay, serve):
        await serve()
        agent = await relay.spawn(stubborn_app.stubborn, "stay")
        pids = await family_of(agent)
        assert all(map(alive, pids))

        await agent.release()
        await all_gone(pids)
        assert (await agent.wait_for_exit()).cause == "released"

    async def test_leaves_nothing_after_a_deadline(self, relay, serve):
        await serve()
        for deadline in (1, 4, 16, 64):  # On a busy machine, a short one passes before the process is up.
            agent = await relay.spawn(stubborn_app.stubborn, "stay", deadline=deadline)
            assert (await agent.wait_for_exit()).cause == "deadline"
            if await emitted(agent, "text.delta"):
                break
        await all_gone(await family_of(agent))

    async def test_ends_its_run_when_it_exits_though_they_hold_stdout(self, relay, serve):
        await serve()
        agent = await relay.spawn(stubborn_app.stubborn, "leave")
        _, *pids = json.loads(await agent.result(PATIENCE))
        assert not any(map(alive, pids))

    async def test_leaves_nothing_after_its_worker_is_killed(self, relay, serve, server, namespace, tmp_path):
        with Workers("tests.processes.stubborn_app:app", server.url, namespace, tmp_path) as workers:
            worker = await workers.start(lease=1)
            agent = await relay.spawn(stubborn_app.stubborn, "stay")
            _, *pids = await family_of(agent)
            worker.kill()
        await all_gone(pids)

        await serve(lease=1)
        assert (await first(agent, "agent.resumed")).reason == "crash"
        assert await agent.release()


async def test_a_process_is_killed_and_its_run_ends_if_its_guard_is_killed(start):
    agent = await start(Command(python("import os, time; os.write(1, b'[%d]' % os.getppid()); time.sleep(120)")))
    [guard] = await family_of(agent)
    os.kill(guard, signal.SIGKILL)

    assert (await agent.wait_for_exit(PATIENCE)).signal == "SIGKILL"


async def test_a_process_gets_sigterm_and_time_to_clean_up(start, tmp_path):
    source = f"""
import signal, time
# Not a handler: that could interrupt the first print, and its own would then be refused.
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
print("ready", flush=True)
signal.sigwait([signal.SIGTERM])
time.sleep(0.2)
print("cleaning up", flush=True)
open({str(tmp_path / "clean")!r}, "w")
"""
    agent = await start(Command(python(source), grace=30))
    await first(agent, "text.delta")
    await agent.release()
    await until((tmp_path / "clean").exists, "the process to clean up", 20)
