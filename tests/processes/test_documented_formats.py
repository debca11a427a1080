"""What the recordings lack. These lines are WRITTEN from the makers' documented formats, not recorded."""

import pytest

from relay_actors import Budget
from relay_actors.processes import ClaudeCode, Codex
from tests.processes.support import (
    codex_turn,
    delegates,
    emitted,
    init,
    item,
    result,
    returns,
    says,
    system,
    thread,
)

LAUNCHED = [
    delegates("a", "outer"),
    system("task_started", task_id="t", tool_use_id="a", task_type="local_agent"),
    returns("a", "Started.", structured={"status": "async_launched", "agentId": "t"}),
]


def patch(status, **more):
    return system("task_updated", task_id="t", patch={"status": status, **more})


def notification(status, summary):
    return system("task_notification", task_id="t", tool_use_id="a", status=status, summary=summary)


def collab(id, tool, states, phase="completed", status="completed", sender="thread-1"):
    about = {"sender_thread_id": sender, "receiver_thread_ids": list(states), "prompt": "Count."}
    return item(phase, id, "collab_tool_call", tool=tool, agents_states=states, status=status, **about)


def spawned(id, child, **options):
    return collab(id, "spawn_agent", {child: {"status": "pending_init", "message": None}}, **options)


async def endings(agent):
    started, finished = await emitted(agent, "subagent.started"), await emitted(agent, "subagent.finished")
    assert sorted(each["id"] for each in finished) == sorted({each["id"] for each in started})
    return [(each["result"], each["error"]) for each in finished]


CLAUDE_SUBAGENTS = {
    "the old name Task": ([delegates("a", "x", tool="Task"), returns("a", "Done.")], [("Done.", None)]),
    "an error result": ([delegates("a", "x"), returns("a", "No such type", is_error=True)], [(None, "No such type")]),
    "a patch alone": ([*LAUNCHED, says("Found it.", "a"), patch("completed")], [("Found it.", None)]),
    "a failing patch": ([*LAUNCHED, patch("failed", error="boom"), notification("failed", "x")], [(None, "boom")]),
    "stopped": ([*LAUNCHED, notification("stopped", "by the user")], [(None, "stopped: by the user")]),
    "never ends": (LAUNCHED, [(None, "the process ended first")]),
    "woken again": (
        [
            *LAUNCHED,
            notification("completed", "One."),
            system("task_started", task_id="t", run_id="2", tool_use_id="a", task_type="local_agent"),
            notification("completed", "Two."),
        ],
        [("One.", None), ("Two.", None)],
    ),
    "tasks that are not agents": (
        [
            system("task_started", task_id="t", tool_use_id="a", task_type="local_bash"),
            system("task_started", task_id="u", task_type="local_agent", ambient=True),
            notification("completed", "ls"),
        ],
        [],
    ),
}


@pytest.mark.parametrize("case", CLAUDE_SUBAGENTS)
async def test_each_claude_subagent_finishes_exactly_once(play, case):
    lines, expected = CLAUDE_SUBAGENTS[case]
    agent, _ = await play(ClaudeCode, [init(), *lines, result("Over.")])
    assert await endings(agent) == expected


async def test_nested_subagents_name_their_parent_and_end_when_the_process_dies(play, relay):
    before = await relay.cursor()
    agent, exit = await play(ClaudeCode, [init(), *LAUNCHED, delegates("b", "inner", "a"), {"signal": "SIGKILL"}])

    assert (exit.cause, exit.code, exit.signal) == ("failed", None, "SIGKILL")
    started = await emitted(agent, "subagent.started")
    assert [(each["id"], each["description"], each["parent"]) for each in started] == [
        ("a", "outer", None),
        ("b", "inner", "a"),
    ]
    assert await endings(agent) == [(None, "the process ended first")] * 2
    assert (await relay.once("subagent.finished", 10, before)).data["id"] == "b"


CODEX_SUBAGENTS = {
    "completed": (
        [collab("1", "spawn_agent", {}, "started", "in_progress"), spawned("1", "c")]
        + [collab(id, "wait", {"c": {"status": "completed", "message": "21"}}) for id in "23"],
        [("21", None)],
    ),
    "errored": (
        [spawned("1", "c"), collab("2", "wait", {"c": {"status": "errored", "message": "no"}})],
        [(None, "no")],
    ),
    "closed": (
        [spawned("1", "c"), collab("2", "close_agent", {"c": {"status": "running"}})],
        [(None, "closed before it had finished")],
    ),
    "refused": ([collab("1", "spawn_agent", {}, status="failed")], [(None, "failed")]),
    "never waited for": ([spawned("1", "c"), spawned("2", "d", sender="c")], [(None, "the process ended first")] * 2),
}


@pytest.mark.parametrize("case", CODEX_SUBAGENTS)
async def test_each_codex_subagent_finishes_exactly_once(play, case):
    lines, expected = CODEX_SUBAGENTS[case]
    agent, _ = await play(Codex, [thread(), *lines, *codex_turn("Over.")])
    assert await endings(agent) == expected


async def test_codex_mcp_calls_are_tool_calls(play):
    call = {"server": "relay", "tool": "lookup", "arguments": {"id": 7}}
    found = {"content": [{"type": "text", "text": "seven"}], "structured_content": None}
    lines = [
        item("started", "1", "mcp_tool_call", **call, result=None, error=None, status="in_progress"),
        item("completed", "1", "mcp_tool_call", **call, result=found, error=None, status="completed"),
        item("completed", "2", "mcp_tool_call", **call, result=None, error={"message": "gone"}, status="failed"),
    ]
    agent, _ = await play(Codex, [thread(), *lines, *codex_turn("Over.")])

    called = await emitted(agent, "tool.called")
    assert [(each["name"], each["arguments"]) for each in called] == [("mcp__relay__lookup", {"id": 7})] * 2
    completed = await emitted(agent, "tool.completed")
    assert [(each["value"], each["error"]) for each in completed] == [("seven", None), (None, "gone")]


async def test_a_failed_codex_turn_fails_the_agent_though_it_had_spoken(play):
    spoken = item("completed", "1", "agent_message", text="Working on it.")
    agent, exit = await play(
        Codex, [thread(), spoken, {"type": "turn.failed", "error": {"message": "quota"}}, {"exit": 1}]
    )

    assert (exit.cause, exit.error) == ("failed", "the process exited with code 1: quota")
    assert await agent.wait_for_result() == exit


async def test_a_codex_error_that_the_turn_survives_is_a_warning(play):
    agent, _ = await play(Codex, [thread(), {"type": "error", "message": "Reconnecting... 1/5"}, *codex_turn("Fine.")])

    assert await agent.result() == "Fine."
    assert [each["message"] for each in await emitted(agent, "process.warning")] == ["Reconnecting... 1/5"]


async def test_retries_and_compaction_are_logged(play):
    retry = system("api_retry", attempt=1, error="overloaded", error_status=529)
    compacted = system("compact_boundary", compact_metadata={"trigger": "auto", "pre_tokens": 9000})
    agent, _ = await play(ClaudeCode, [init(), retry, compacted, result("Fine.")])

    assert [each["status"] for each in await emitted(agent, "model.retried")] == [529]
    assert [each["tokens"] for each in await emitted(agent, "history.compacted")] == [9000]


async def test_half_of_a_character_costs_the_character_and_not_the_line(play):
    agent, _ = await play(ClaudeCode, [init(), result("cut \ud83d here")])
    assert await agent.result() == "cut ? here"


async def test_a_token_budget_stops_claude_in_the_middle_of_a_turn(play):
    costly = says("Still going.", id="message-1", usage={"input_tokens": 5000})
    _, exit = await play(ClaudeCode, [init(), costly, {"wait": "never"}], spawn={"budget": Budget(tokens=1000)})
    assert exit.cause == "budget"
