"""`Terminal`, on real interactive programs."""

import asyncio
import re
import sys
from contextlib import aclosing

import pytest

from relay_actors import Idle, Settings, Worker
from relay_actors.processes import Terminal, cli_agent
from tests.processes.support import PATIENCE, alive, emitted, first, python
from tests.processes.terminal_app import PYTHON, repl
from tests.support.effects import until
from tests.support.processes import Workers

BASH = Terminal(["bash", "--norc"], ready=r"ready\$ ", env={"PS1": "ready$ ", "HISTFILE": ""})

ASKS_PERMISSION = """
while True:
    task = input("task> ")
    print("allowed" if input(f"Allow {task!r}? [y/N] ") == "y" else "denied")
"""

CALLS_A_TOOL = """
import json, os, urllib.request
def post(body, **headers):
    headers |= {"Authorization": "Bearer " + os.environ["RELAY_MCP_TOKEN"], "Content-Type": "application/json"}
    headers["Accept"] = "application/json, text/event-stream"
    data = json.dumps({"jsonrpc": "2.0"} | body).encode()
    request = urllib.request.Request(os.environ["RELAY_MCP_URL"], data, headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return reply.headers["mcp-session-id"], reply.read()
about = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
session = {"mcp-session-id": post({"id": 0, "method": "initialize", "params": about})[0]}
post({"method": "notifications/initialized"}, **session)
def submit(data, final):
    call = {"name": "submit_result", "arguments": {"data": data, "final": final}}
    return b"accepted" in post({"id": data, "method": "tools/call", "params": call}, **session)[1]
"""


@pytest.fixture
def chat(start):
    return lambda program=PYTHON, **options: start(program, None, chat=True, **options)


async def ask(agent, message):
    return await agent.request(message, timeout=PATIENCE)


async def shown(agent, text):
    async with aclosing(agent.events()) as events:
        async for event in events:
            if event.type == "text.delta" and text in event.data["delta"]:
                return


async def test_one_program_answers_every_message_and_ends_with_its_agent(chat):
    agent = await chat()
    assert await ask(agent, "total = 0") == ""
    assert [await ask(agent, "total += 1; total") for _ in range(17)] == [str(each) for each in range(1, 18)]
    assert await ask(agent, r"print('\x1b[31m10%\r\x1b[K  日本語\x1b[0m ' + 'x' * 300)") == "  日本語 " + "x" * 300
    assert await ask(agent, "import time; time.sleep(0.5); print('late', end='')  # >>>") == "late"
    assert (await ask(agent, "print(*range(5000), sep='\\n')")).split("\n") == [str(each) for each in range(5000)]

    [started] = await emitted(agent, "process.started")
    assert not any("\x1b" in each["delta"] for each in await emitted(agent, "text.delta"))
    await agent.release()
    await until(lambda: not alive(started["pid"]), "the program to end")


async def test_a_takeover_starts_the_program_afresh_and_leaves_no_process(server, namespace, relay, tmp_path):
    with Workers("tests.processes.terminal_app:app", server.url, namespace, tmp_path) as workers:
        doomed, agent = await workers.start(lease=1), await relay.spawn(repl)
        await ask(agent, "import os, subprocess, time; first = True")
        stray = "subprocess.Popen(['sleep', '600'], start_new_session=True).pid"
        pids = [
            int(await ask(agent, "os.getpid()")),
            int(await ask(agent, stray)),
            int(await ask(agent, "os.getppid()")),
        ]
        pending = asyncio.create_task(ask(agent, "print(6 * 7) or time.sleep(600) if 'first' in dir() else 'afresh'"))
        await shown(agent, "42")
        heir = await workers.start(lease=1, drain=600)
        doomed.kill()

        assert await pending == "'afresh'"
        assert "afresh" in (await emitted(agent, "process.warning"))[0]["message"]
        pids.append(int(await ask(agent, "__import__('os').getpid()")))
        assert await heir.drain() == 0
        await until(lambda: not any(map(running, pids)), "the programs, a stray and a guard to end")


def running(pid):
    """An orphan stays a zombie where the machine's first process collects none."""
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return alive(pid)


async def test_an_idle_one_holds_no_slot_and_stays_with_its_worker(app, relay, serve):
    kind = cli_agent(app, "repl", PYTHON, chat=True)
    await serve(concurrency=1, linger=0)
    agents = [await relay.spawn(kind) for _ in range(2)]
    for number, agent in enumerate(agents):
        await ask(agent, f"mine = {number}")
        assert isinstance(await agent.wait_for_idle(PATIENCE), Idle)
    async with Worker(app, relay):
        assert [await ask(agent, "mine") for agent in agents * 2] == ["0", "1", "0", "1"]


async def test_a_stop_interrupts_the_program_and_keeps_its_state(chat):
    agent = await chat()
    await ask(agent, "import time; kept = 7")
    pending = asyncio.create_task(ask(agent, "print(6 * 7); time.sleep(600)"))
    await shown(agent, "42")

    assert await agent.stop_turn()
    assert (await pending)["code"] == "stopped"
    assert await ask(agent, "kept") == "7"
    assert "KeyboardInterrupt" in (await emitted(agent, "process.output"))[-1]["text"]


async def test_one_that_ignores_an_interruption_is_replaced(chat):
    agent = await chat(Terminal(PYTHON.argv, ready=PYTHON.ready, grace=0.3), busy="interrupt")
    pid = int(await ask(agent, "import os, signal, time; _ = signal.signal(2, signal.SIG_IGN); os.getpid()"))
    pending = asyncio.create_task(ask(agent, "print(6 * 7); time.sleep(600)"))
    await shown(agent, "42")

    assert await ask(agent, "'os' in dir()") == "False"
    assert (await pending)["code"] == "stopped"
    await until(lambda: not alive(pid), "the first program to end")


async def test_no_message_answers_a_permission_prompt(chat):
    agent = await chat(Terminal(python(ASKS_PERMISSION), ready="task> ", grace=0.3))
    assert "several lines" in (await ask(agent, "delete\ry"))["error"]
    assert "takes lines of" in (await ask(agent, "x" * 5000))["error"]
    pending = asyncio.create_task(ask(agent, "del\x04\x03\x1bete\n"))
    await shown(agent, "Allow 'delete'? [y/N]")
    await agent.send("y")
    await agent.stop_turn()

    await shown(agent, "Allow 'y'? [y/N]")
    assert (await pending)["code"] == "stopped"
    assert not any("allowed" in str(each) for each in await emitted(agent, "text.delta", "process.output"))


async def test_a_program_that_takes_pastes_gets_several_lines_as_one(chat):
    agent = await chat(BASH)
    assert await ask(agent, "read -t 0.2 -p 'sure? ' reply\necho \"[$reply]\x1b[201~\"") == "sure? [][201~"
    assert await ask(agent, "printf '\\033[H\\033[2J\\033[3J'") == ""
    assert await ask(agent, "printf '\\033[H\\033[2J\\033[3J'") == ""
    assert await ask(agent, f"wc -c <<< {'x' * 10_000}") == "10001"
    assert await ask(agent, "exit") == "exit"
    assert await ask(agent, "echo again") == "again"


async def test_tools_act_in_each_turn(chat):
    agent = await chat(Terminal([sys.executable, "-qi", "-c", CALLS_A_TOOL], ready=">>> "), result=int)
    assert [await ask(agent, "submit(1, False)"), await ask(agent, "submit(2, True)")] == ["True", "True"]
    assert await agent.result() == 2


async def test_too_long_an_answer_fails_only_its_turn(app, connect, serve):
    relay = await connect(settings=Settings(max_payload_bytes=50_000))
    kind = cli_agent(app, "repl", PYTHON, chat=True)
    await serve(relay=relay)
    agent = await relay.spawn(kind)
    assert "max_payload_bytes" in (await ask(agent, "kept = 1; print(('x' * 99 + '\\n') * 1000)"))["error"]
    assert await ask(agent, "kept") == "1"


async def test_without_chat_the_input_is_typed_and_the_answer_is_the_result(start):
    agent = await start(PYTHON, "6 * 7")
    assert await agent.result() == "42"
    pid = (await first(agent, "process.started")).data["pid"]
    await until(lambda: not alive(pid), "the program to end")


@pytest.mark.parametrize(
    ("program", "error"),
    [
        (Terminal(python("input('name? ')"), ready=">>> ", ready_timeout=2), r"ends with 'name\?', and not with"),
        (Terminal(python("print('no licence')"), ready=">>> "), "ended before its first prompt: 'no licence'"),
        (Terminal(python("input('> '); print('bad'); raise SystemExit(3)"), ready="> "), r"(?s)code 3: .*bad"),
        (Terminal(["no-such-program"], ready=">>> "), "could not be started"),
    ],
)
async def test_a_failure_says_why(start, program, error):
    exit = await (await start(program)).wait_for_exit(PATIENCE)
    assert exit.cause == "failed"
    assert re.search(error, exit.error)


async def test_in_a_testbed_an_idle_one_lets_time_pass(app, relay_testbed):
    kind = cli_agent(app, "repl", PYTHON, chat=True)
    bed = await relay_testbed(app)
    agent = await bed.relay.spawn(kind, "kept = 1")
    await bed.skip(3600)
    assert await ask(agent, "kept") == "1"


@pytest.mark.parametrize(("ready", "error"), [("$", "any screen"), (r"\s*", "any screen"), ("(", "regular expression")])
def test_a_pattern_that_cannot_work_is_refused(ready, error):
    with pytest.raises(ValueError, match=error):
        Terminal(["sh"], ready=ready)


def test_it_cannot_be_steered(app):
    with pytest.raises(ValueError, match="Terminal takes no message during a turn"):
        cli_agent(app, "repl", PYTHON, chat=True, busy="steer")
