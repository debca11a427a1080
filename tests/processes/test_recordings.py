"""Transcripts of the real CLIs, played by a stand-in."""

import json

import pytest

from relay_actors import Exited, Usage
from relay_actors.processes import ClaudeCode, Codex
from tests.processes.support import RECORDINGS, emitted, log, recording

# The start of the result, the tools called, the sub-agents' results, and the input, output and cached tokens and cost.
SUCCESSES = {
    "claude-stream-json/text-thinking": ("Hello, what's the next task?", [], [], (27266, 997, 23174, 0.01241515)),
    "claude-stream-json/partial-messages-text": ("rho-claude-e2e-ok", [], [], (9234, 26, 3289, 0.0342707)),
    "claude-stream-json/partial-messages-tool": ("rho-tool-fixture", ["Read"], [], (20598, 117, 14452, 0.0401146)),
    "claude-stream-json/subagent-explore-bash": (
        "There are **21**",
        ["Agent", "Bash"],
        ["21"],
        (63999, 710, 48317, 0.0763163),
    ),
    "claude-stream-json/subagent-general-purpose": (
        "The answer is **42**.",
        ["ToolSearch", "Agent"],
        ["42"],
        (84146, 644, 65110, 0.11752375),
    ),
    "claude-stream-json/subagent-background": (
        "The background subagent has completed",
        ["Agent", "Bash"],
        ["DONE."],
        (103974, 768, 87489, 0.0361339),
    ),
    "codex-json/hello-world": ("hello world", [], [], (7464, 25, 6528, 0)),
    "codex-json/failed-command": ("The command exited with", ["command_execution"], [], (15086, 114, 14080, 0)),
    "codex-json/file-change": ("Updated `test.txt`", ["file_change", "command_execution"], [], (22857, 250, 20736, 0)),
}
FAILURES = {
    "claude-stream-json/error-max-turns.reduced": ("error_max_turns", 0.00324796),
    "claude-stream-json/error-unknown-model.reduced": ("<recorded response removed>", 0),
}


def cli_of(name):
    return ClaudeCode if name.startswith("claude") else Codex


def test_every_recording_has_an_expectation():
    recording("codex-json/hello-world.jsonl")
    found = {
        f"{folder}/{path.stem}"
        for folder in ("claude-stream-json", "codex-json")
        for path in (RECORDINGS / folder).iterdir()
    }
    assert found == SUCCESSES.keys() | FAILURES.keys()


@pytest.mark.parametrize("name", SUCCESSES)
async def test_a_recording_gives_its_result_its_tools_and_its_cost(play, name):
    answer, tools, subagents, (input, output, cached, usd) = SUCCESSES[name]
    agent, exit = await play(cli_of(name), recording(f"{name}.jsonl"))

    assert exit == Exited("completed", code=0)
    [result] = [each async for each in agent.results()]
    assert result.final
    assert result.data.startswith(answer)
    assert (await emitted(agent, "text.completed"))[-1]["text"] == result.data
    called, completed = await emitted(agent, "tool.called"), await emitted(agent, "tool.completed")
    assert [each["name"] for each in called] == tools
    assert sorted(each["id"] for each in completed) == sorted(each["id"] for each in called)
    assert [each["error"] for each in completed if each["error"]] == (["exit code 42"] if "failed" in name else [])
    assert len(await emitted(agent, "subagent.started")) == len(subagents)
    assert [each["result"] for each in await emitted(agent, "subagent.finished")] == subagents
    [request] = await emitted(agent, "model.completed")
    for usage in ((await agent.status()).usage, Usage(**request["usage"])):
        assert (usage.input_tokens, usage.output_tokens, usage.cached_tokens) == (input, output, cached)
        assert usage.usd == pytest.approx(usd)


@pytest.mark.parametrize("code", [0, 1])
@pytest.mark.parametrize("name", FAILURES)
async def test_a_recorded_error_fails_the_agent_whatever_the_exit_code(play, name, code):
    agent, exit = await play(ClaudeCode, [*recording(f"{name}.jsonl"), {"exit": code}])

    assert (exit.cause, exit.code) == ("failed", code)
    assert FAILURES[name][0] in exit.error
    assert await agent.wait_for_result() == exit
    assert (await agent.status()).usage.usd == pytest.approx(FAILURES[name][1])


async def test_streamed_text_is_not_doubled_by_the_whole_block_that_follows(play):
    agent, _ = await play(ClaudeCode, recording("claude-stream-json/partial-messages-tool.jsonl"))

    deltas, [whole] = await emitted(agent, "text.delta"), await emitted(agent, "text.completed")
    assert {each["id"] for each in deltas} == {whole["id"]}
    assert "".join(each["delta"] for each in deltas) == whole["text"]


async def test_thinking_is_logged_once_whether_or_not_it_was_streamed(play):
    lines = recording("claude-stream-json/subagent-background.jsonl")
    agent, _ = await play(ClaudeCode, lines)

    blocks = [line["message"]["content"][0] for line in map(json.loads, lines) if line["type"] == "assistant"]
    thought = "".join(block.get("thinking", "") for block in blocks)
    assert "".join(each["delta"] for each in await emitted(agent, "reasoning.delta")) == thought


async def test_a_background_subagent_is_done_at_its_notification_and_not_at_its_launch(play):
    agent, _ = await play(ClaudeCode, recording("claude-stream-json/subagent-background.jsonl"))

    told = ("subagent.started", "subagent.finished", "text.completed")
    story = [event for event in await log(agent) if event.type in told]
    assert [event.data.get("text", event.type)[:17] for event in story] == [
        "subagent.started",
        "LAUNCHED",
        "DONE.",
        "subagent.finished",
        "The background su",
    ]
    assert story[0].data["description"] == "Background task: sleep and write marker file"
    assert story[2].data["subagent"] == story[0].data["id"]


NOISE = [
    "Warning: this is not JSON",
    "",
    "[1, 2]",
    "[" * 100_000,
    '{"type": "from_the_future", "result": "no"}',
    '{"type": "system", "subtype": "task_updated", "task_id": [], "patch": null}',
    '{"type": "assistant", "message": {"content": [null, 7, {"type": "hologram"}], "id": {}, "usage": []}}',
    '{"type": "user", "message": null}',
    '{"type": "item.completed", "item": {"id": "x", "type": "hologram"}}',
    '{"type": "item.completed", "item": 7}',
]


@pytest.mark.parametrize("name", ["claude-stream-json/subagent-explore-bash", "codex-json/file-change"])
async def test_unknown_types_and_lines_that_are_not_json_change_nothing(play, name):
    lines = recording(f"{name}.jsonl")
    agent, exit = await play(cli_of(name), [each for line in lines for each in (line, *NOISE)])

    assert exit.cause == "completed"
    assert (await agent.result()).startswith(SUCCESSES[name][0])
    assert [each["name"] for each in await emitted(agent, "tool.called")] == SUCCESSES[name][1]
    assert [each["result"] for each in await emitted(agent, "subagent.finished")] == SUCCESSES[name][2]


@pytest.mark.parametrize("name", ["claude-stream-json/text-thinking", "codex-json/hello-world"])
async def test_output_that_ends_with_no_result_fails(play, name):
    agent, exit = await play(cli_of(name), recording(f"{name}.jsonl")[:-1])

    assert (exit.cause, exit.code) == ("failed", 0)
    assert "without reporting the end of its turn" in exit.error
    assert await agent.wait_for_result() == exit
