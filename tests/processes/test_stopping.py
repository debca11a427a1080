"""Stopping and interrupting a program's turn, and chats that go on for good."""

import pytest

from relay_actors.processes import ClaudeCode, Command, cli_agent
from tests.processes.support import PATIENCE, alive, delegates, emitted, first, init, python, result, says
from tests.support.effects import until

ECHO_OR_HANG = """
import time
print(text := input(), flush=True)
time.sleep(600 if "hang" in text else 0)
"""


@pytest.fixture(params=[False, True], ids=["live", "replayed"])
def worker_options(request):
    return {"force_replay": request.param}


async def test_a_stop_ends_the_process_and_the_next_turn_resumes_its_session(start, stand_in):
    cli = stand_in([init(), says("Looking."), delegates("call-1", "Dig"), {"wait": "never"}], [init(), result("Two.")])
    agent = await start(ClaudeCode(executable=cli.path), "First?", chat=True)
    await first(agent, "subagent.started")

    assert await agent.stop_turn() is True
    assert (await first(agent, "turn.ended")).data["reply"]["code"] == "stopped"
    assert await agent.request("Second?", PATIENCE) == "Two."
    assert not alive((await first(agent, "process.started")).data["pid"])
    resumed = await cli.run(1)
    assert "--resume=session-1" in resumed["argv"]
    assert resumed["stdin"].endswith("finished with this:\n\nFirst?\n\nNow:\n\nSecond?")
    ends = await emitted(agent, "subagent.finished", "tool.completed", "model.failed")
    assert [each["error"] for each in ends] == ["the turn was stopped"] * 3


async def test_an_interrupting_message_ends_the_process_and_keeps_its_text(start):
    agent = await start(Command(python(ECHO_OR_HANG)), None, chat=True, busy="interrupt")
    await agent.send("hang")
    await first(agent, "text.delta")
    pid = (await first(agent, "process.started")).data["pid"]

    assert await agent.request("next", PATIENCE) == '"next"\n'
    await until(lambda: not alive(pid), "the end of the first process")
    assert [each["text"].strip() for each in await emitted(agent, "text.completed")] == ['"hang"', '"next"']


async def test_a_chat_starts_over_and_keeps_its_session_through_that_and_a_retry(start, stand_in, relay, monkeypatch):
    monkeypatch.setattr("relay_actors.protocols.chat_loop._MESSAGES_A_RUN", 1)
    cli = stand_in([init(), result("Fine.")])
    agent = await start(ClaudeCode(executable=cli.path), "First?", chat=True, input=str)
    await agent.request("Second?", PATIENCE)
    await first(agent, "agent.continued")
    await agent.release()

    assert await (await relay.retry(agent.name)).request("Third?", PATIENCE) == "Fine."
    last = await cli.run(2)
    assert (cli.count, last["stdin"], "--resume=session-1" in last["argv"]) == (3, "Third?", True)


def test_a_program_refuses_to_be_steered(app):
    with pytest.raises(ValueError, match="Command takes no message during a turn"):
        cli_agent(app, "chat", Command(["cat"]), chat=True, busy="steer")
