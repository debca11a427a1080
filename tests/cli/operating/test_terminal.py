"""What every command owes a terminal and a shell: no raw controls, clean endings, and no side effects of a typo."""

import asyncio
import json
import logging
import os
import pty
import re
import signal
import subprocess

import pytest

from relay_actors import ActionFailed, Agent
from relay_actors.cli.display.terminal import _handler

HOSTILE = "\x1b]0;x\x07\x1b[2J\r\x9b\u202e\u2066\u200f"
NAME = "a\u202eb"
RAW = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u200f\u202e\u2066]")
OWN_COLOURS = re.compile(r"\x1b\[\d+m")


@pytest.mark.parametrize("form", [[], ["--json"]])
async def test_no_control_character_comes_out_raw(form, cli, relay, serve, waiting, faults):
    faults.add("broken")
    await serve()
    await relay.spawn("boss", HOSTILE, name=NAME)
    await relay.spawn("parrot", name="polly")
    await waiting(f"{NAME}-ask", "question")
    with pytest.raises(ActionFailed):
        await relay.call("fragile", HOSTILE)
    [letter] = await relay.dead_letters()
    exit_codes = {
        ("ps", "--all"): 0,
        ("show", NAME, "--children", "--full"): 0,
        ("show", f"{NAME}-check"): 0,
        ("why", NAME): 0,
        ("why", f"{NAME}-check"): 0,
        ("tail", "--no-follow", "--full"): 0,
        ("questions",): 0,
        ("dead",): 0,
        ("dead", "show", letter.id): 0,
        ("call", "fragile", HOSTILE): 1,
        ("wait", f"{NAME}-check"): 1,
        ("send", "polly", HOSTILE, "--reply"): 0,
        ("answer", f"{NAME}-ask", HOSTILE): 2,
        ("answer", f"{NAME}-ask", "no"): 0,
        ("release", NAME, f"{NAME}?"): 2,
        ("ps", "one", HOSTILE): 2,
        ("ps", f"--{HOSTILE}"): 2,
        (f"--{HOSTILE}",): 2,
    }

    for arguments, exit_code in exit_codes.items():
        printed = OWN_COLOURS.sub("", "".join(await cli(*arguments, *form, exit_code=exit_code, color=True)))
        assert not RAW.search(printed), arguments
        assert r"\u202e" in printed, arguments


async def test_bare_names_have_escapes_on_a_terminal(start, relay):
    await relay.spawn(Agent("ghost"), name=NAME)
    ours, theirs = pty.openpty()
    with os.fdopen(ours, "rb", 0) as terminal, os.fdopen(theirs):
        assert await start("ps", "--quiet", stdout=theirs).exit_code() == 0
        assert terminal.readline().strip() == rb"a\u202eb"


def test_only_a_log_record_begins_at_the_margin(capsys):
    error = ValueError("x\nERROR: not from the worker")
    _handler.handle(logging.makeLogRecord({"msg": str(error), "exc_info": (ValueError, error, None)}))
    assert capsys.readouterr().err.count("\n  ERROR: not from the worker") == 2


async def test_json_gives_hostile_text_back_whole(cli, serve):
    await serve()

    assert (await cli("call", "fragile", HOSTILE, "--json")).rows[0]["output"] == HOSTILE


@pytest.mark.parametrize("command", [["ps"], ["doctor"], ["tail"], ["spawn", "boss"], ["attach", "boss"], ["export"]])
async def test_a_mistyped_place_is_an_error_and_is_not_made(command, cli, server, namespace, tmp_path):
    assert "does not exist" in (await cli(*command, exit_code=2)).stderr
    assert "Check the URL" in (await cli(*command, url=f"embedded://{tmp_path}/typo", exit_code=2)).stderr

    assert server.ask("KEYS", f"{namespace}:*") == []
    assert list(tmp_path.iterdir()) == []


async def test_an_error_names_the_option_or_command_that_mends_it(cli, relay, serve):
    await serve()
    await relay.spawn("checker", "a", name="job")
    advice = {
        ("tail", "step.failed"): "`relay-actors show NAME`",
        ("tail", "--after", "yesterday"): "--after takes oldest",
        ("spawn", "checker", "b", "--name", "job"): "pass --if-exists replace",
        ("run", "checker", "b", "--name", "job"): "pass another --name",
    }

    for arguments, words in advice.items():
        assert words in (await cli(*arguments, exit_code=2)).stderr


@pytest.mark.parametrize("command", [["ps"], ["tail"], ["attach", "ghost", "--json"]])
async def test_a_closed_pipe_ends_it_quietly_even_with_no_news(command, start, relay):
    await relay.spawn(Agent("ghost"), name="ghost")

    running = start(*command, stdout=subprocess.PIPE, fresh=True)
    running.process.stdout.close()

    assert await running.exit_code() == 141
    assert "Error" not in running.stderr


async def test_ctrl_c_ends_a_wait_and_not_the_call(start, relay, serve):
    await (await serve()).__aexit__()
    calling = start("call", "fragile", "late")
    await calling.logged("No live worker serves 'fragile'")

    calling.process.send_signal(signal.SIGINT)

    assert await calling.exit_code() == 130
    await serve()
    assert await relay.invocation(calling.stderr.split("wait --call ")[1].strip()).result() == "late"


async def test_a_line_of_stdin_past_the_limit_is_skipped_and_the_next_is_read(start, serve, tmp_path):
    await serve()
    lines = [json.dumps({"type": "askResponse", "text": text}) for text in ("x" * 200_000, "short")]
    (tmp_path / "input").write_text("\n".join(lines))

    with (tmp_path / "input").open() as stdin:
        run = start("run", "drifter", "--json-io", stdin=stdin, env={"RELAY_MAX_PAYLOAD_BYTES": "10000"})

    assert await run.exit_code() == 0
    shown = [(row["event"], row.get("content")) for row in run.rows]
    assert shown.count(("system.error", "the line was ignored: it has 60,000 bytes or more")) == 1
    assert ("assistant.completion", "short") in shown


async def test_tail_follows_what_happens_next(start, relay):
    await relay.spawn(Agent("ghost"), name="earlier")
    tail = start("tail", "--json", "--limit", "1")
    await tail.logged("Following")

    await relay.spawn(Agent("ghost"), name="later")

    assert await tail.exit_code() == 0
    assert [row["agent"] for row in tail.rows] == ["later"]


async def test_top_fits_a_terminal_and_gives_it_back(start, serve):
    await serve()
    ours, theirs = pty.openpty()
    top = start("top", stdout=theirs, env={"TERM": "xterm", "LINES": "24", "COLUMNS": "80"})
    os.close(theirs)

    async def read_until(text):
        screen = b""
        while text not in screen:
            screen += await asyncio.to_thread(os.read, ours, 65536)
        return screen

    assert b" more" in await read_until(b"alive")
    top.process.send_signal(signal.SIGINT)
    await read_until(b"\x1b[?1049l")
    assert (await top.exit_code(), top.stderr) == (130, "")
    os.close(ours)
