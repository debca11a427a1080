"""Chats, takeovers and retries."""

import pytest

from relay_actors import Idle
from relay_actors.processes import ClaudeCode, Codex, Command, cli_agent
from tests.processes.support import PATIENCE, codex_turn, delegates, emitted, first, init, python, result, thread


def claude_turn(text, tokens):
    return [init(), result(text, modelUsage={"a-model": {"inputTokens": tokens}})]


CLIS = {
    "claude": (ClaudeCode, claude_turn, "--resume=session-1", "No conversation found with session ID: session-1"),
    "codex": (Codex, lambda *turn: [thread(), *codex_turn(*turn)], "resume thread-1 -", "no rollout found for thread"),
}


@pytest.fixture(params=[False, True], ids=["live", "replayed"])
def worker_options(request):
    return {"force_replay": request.param}


@pytest.mark.parametrize("name", CLIS)
async def test_a_chat_parks_and_the_next_message_resumes_its_session(start, stand_in, name):
    cli_type, turn, resume, _ = CLIS[name]
    cli = stand_in(turn("One.", 100), turn("Two.", 250))
    agent = await start(cli_type(executable=cli.path), "First?", chat=True)

    assert isinstance(await agent.wait_for_idle(PATIENCE), Idle)
    assert await agent.request("Second?", PATIENCE) == "Two."
    before, resumed = await cli.run(0), await cli.run(1)
    assert resume not in " ".join(before["argv"])
    assert resume in " ".join(resumed["argv"])
    assert resumed["stdin"] == "Second?"
    assert (await agent.status()).usage.tokens == 250
    await agent.release()
    assert [(each.data, each.final) async for each in agent.results()] == [("One.", False), ("Two.", False)]


@pytest.mark.parametrize("name", CLIS)
async def test_a_session_that_the_cli_has_lost_is_begun_again_from_what_was_said(start, stand_in, name):
    cli_type, turn, resume, complaint = CLIS[name]
    cli = stand_in(turn("One.", 100), [{"stderr": complaint}, {"exit": 1}], turn("Two.", 300))
    agent = await start(cli_type(executable=cli.path), "First?", chat=True)

    assert await agent.request("Second?", PATIENCE) == "Two."
    fresh = await cli.run(2)
    assert resume not in " ".join(fresh["argv"])
    assert "User: First?\n\nYou: One.\n\nNow:\n\nSecond?" in fresh["stdin"]
    assert len(await emitted(agent, "history.truncated")) == 1
    assert (await agent.status()).usage.tokens == 400


async def test_a_chat_with_no_input_waits_for_its_first_message(start):
    agent = await start(Command(python("print(input())")), None, chat=True)

    assert await agent.request({"n": 1}, PATIENCE) == '{"n":1}\n'
    assert len(await emitted(agent, "process.started")) == 1


async def test_a_takeover_resumes_the_session_and_ends_the_subagents_that_were_cut_short(app, relay, serve, stand_in):
    cli = stand_in([init(), delegates("a", "slow"), {"wait": "never"}], claude_turn("Done.", 0))
    kind = cli_agent(app, "worker", ClaudeCode(executable=cli.path))
    worker = await serve()
    agent = await relay.spawn(kind, "Do it.")
    await first(agent, "subagent.started")
    await worker.__aexit__()
    await serve()

    assert await agent.result(PATIENCE) == "Done."
    resumed = await cli.run(1)
    assert "--resume=session-1" in resumed["argv"]
    assert resumed["stdin"].startswith("You were interrupted")
    assert resumed["stdin"].endswith("Do it.")
    assert [each["error"] for each in await emitted(agent, "subagent.finished")] == ["its worker stopped"]


async def test_a_retry_runs_the_failed_turn_again_in_its_session_and_no_other(start, stand_in, relay):
    cli = stand_in(claude_turn("One.", 0), [init(), {"exit": 1}], claude_turn("Two.", 0))
    agent = await start(ClaudeCode(executable=cli.path), "First?", chat=True)
    await agent.send("Second?")
    assert (await agent.wait_for_exit(PATIENCE)).code == 1

    again = await relay.retry(agent.name)
    assert isinstance(await again.wait_for_idle(PATIENCE), Idle)
    assert cli.count == 3
    assert (await cli.run(2))["stdin"].endswith("Second?")
    assert "--resume=session-1" in (await cli.run(2))["argv"]


async def test_a_retry_runs_a_failed_command_again(start, stand_in, relay):
    agent = await start(Command([stand_in([{"exit": 1}], ["fine"]).path]))
    await agent.wait_for_exit(PATIENCE)
    assert await (await relay.retry(agent.name)).result(PATIENCE) == "fine\n"
