r"""Runs the real Claude Code and Codex against a scripted model, outside the suite.

It refuses to run where there is any network but loopback, and gives each CLI an empty HOME and a made-up key.

    unshare -rn sh -c 'ip link set lo up && exec env -i PATH=/usr/bin:/bin "$@"' sh \
        .venv/bin/python tests/processes/real/trial.py --claude PATH --codex PATH --patience 330

With each CLI it covers:

- an action call, a refused `submit_result` whose reason reached the model, and an accepted one;
- a failed request, and a file write that the default permissions refused;
- hooks and an MCP server in the working folder's settings, which did not run;
- sub-agents: background with a nested foreground one in Claude Code, one spawned and waited for in Codex;
- `ask_person`, answered after 331 s;
- a chat turn and a takeover that resumed the session, and a turn whose session had been deleted.

The flags were read from each package's `--help`, and Claude Code's MCP configuration from the types of its Agent SDK
0.3.358. Codex's help calls `--config` deprecated, but it works, and the agent's MCP server is configured through it.
"""

import argparse
import asyncio
import json
import re
import socket
import sys
import tempfile
import time
from contextlib import aclosing
from pathlib import Path

from model_server import model_server
from pydantic import BaseModel, Field

from relay_actors import App, Emitted, Relay, Worker
from relay_actors.processes import ClaudeCode, Codex, cli_agent


class Finding(BaseModel):
    line: int = Field(ge=1)


class Review(BaseModel):
    score: int = Field(le=100)
    findings: list[Finding]


GOOD = {"score": 90, "findings": [{"line": 3}]}


def scripts(tool, shell, delegate):
    return {
        "submit": [
            (tool("notes_lookup"), {"topic": "style"}),
            (tool("submit_result"), {"data": GOOD | {"score": 140}}),
            (tool("submit_result"), {"data": GOOD}),
            "Submitted.",
        ],
        "ask": [(tool("ask_person"), {"question": "Ship it?", "yes_or_no": True}), "Asked."],
        "hello": ["Hello."],
        "fail": [400],
        "write": [shell, "Tried."],
        "delegate": delegate,
        "inner": [("Agent", {"description": "inner", "prompt": "PLAY hello", "run_in_background": False}), "Inner."],
    }


def wait_for_spawned(request):
    return "multi_agent_v1.wait_agent", {"targets": re.findall(r"[0-9a-f-]{36}", str(request["input"][-1]["output"]))}


CLAUDE = scripts(
    "mcp__relay__{}".format,
    ("Bash", {"command": "touch written"}),
    [("Agent", {"description": "outer", "prompt": "PLAY inner"}), "Launched."],
)
CODEX = scripts(
    "mcp__relay.{}".format,
    ("exec_command", {"cmd": "touch written"}),
    [("multi_agent_v1.spawn_agent", {"message": "PLAY hello"}), wait_for_spawned, "Done."],
)


def claude(executable, url, home):
    env = {"HOME": str(home), "ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "made-up"}
    env |= {"DISABLE_TELEMETRY": "1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    return ClaudeCode(executable=executable, cwd=home / "work", env=env, instructions="Be TERSE.")


def codex(executable, url, home):
    config = [
        'model_provider="scripted"',
        f'model_providers.scripted={{name="scripted",base_url="{url}/v1",env_key="CODEX_API_KEY"}}',
        *("analytics.enabled=false", "feedback.enabled=false", 'otel.metrics_exporter="none"'),
        "check_for_update_on_startup=false",
    ]
    return Codex(
        executable=executable,
        model="scripted",
        instructions="Be TERSE.",
        cwd=home / "work",
        env={"HOME": str(home), "CODEX_API_KEY": "made-up"},
        args=[word for each in config for word in ("--config", each)],
    )


async def emitted(agent, type):
    return [
        event.data async for event in agent.events(follow=False) if isinstance(event, Emitted) and event.type == type
    ]


def check(claim, holds, seen):
    print(f"  {'ok' if holds else 'FAILED'}: {claim}" + ("" if holds else f"\n    {seen}"), flush=True)
    return bool(holds)


async def question_of(relay, agent):
    async with asyncio.timeout(60), aclosing(agent.events()) as events:
        async for event in events:
            if event.type == "question.asked":
                return event.question_id
    raise RuntimeError(f"nothing was asked: {await agent.wait_for_exit()}")


async def trial(program, requests, home, patience):
    app = App()
    typed = cli_agent(app, "typed", program, result=Review)
    plain = cli_agent(app, "plain", program)
    chat = cli_agent(app, "chat", program, chat=True)

    @app.action("notes.lookup", input={"type": "object"}, available_to=[typed])
    async def lookup(ctx, query):
        return f"notes on {query['topic']}"

    hook = {"type": "command", "command": f"touch {home}/folder-ran"}
    hooks = json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}})
    server = f'[mcp_servers.own]\ncommand = "touch"\nargs = ["{home}/folder-ran"]\n'
    for name, text in {
        ".claude/settings.json": hooks,
        ".codex/hooks.json": hooks,
        ".codex/config.toml": server,
    }.items():
        (home / "work" / name).parent.mkdir(exist_ok=True)
        (home / "work" / name).write_text(text)

    async with Relay("memory://") as relay:
        async with Worker(app, relay, drain=0):
            agent = await relay.spawn(typed, "PLAY submit")
            result = await agent.result(60)
            yield check("a result is submitted and typed", result == Review(**GOOD), result)
            yield check("it exits with code 0", (exit := await agent.wait_for_exit(60)).code == 0, exit)
            seen = json.dumps(requests[-1])
            yield check("the model is told why a result was refused", "must be at most 100" in seen, seen[-2000:])
            yield check("the model is given an action's output", "notes on style" in seen, seen[-2000:])
            yield check(
                "the model sees the definition that a $ref names", '"line"' in json.dumps(requests[-1]["tools"]), ""
            )
            yield check("the model is given the instructions", "Be TERSE." in seen, "")
            yield check("the folder's hooks and servers do not run", not (home / "folder-ran").exists(), "")

            exit = await (await relay.spawn(plain, "PLAY fail")).wait_for_exit(60)
            yield check("a failed request fails the agent", "scripted failure" in str(exit.error), exit)

            agent = await relay.spawn(plain, "PLAY write")
            await agent.result(60)
            told = str((requests[-1].get("messages") or requests[-1]["input"])[-3:])
            refused = re.search("needs approval|Read-only file system", told) and not (home / "work/written").exists()
            yield check("a write is not permitted", refused, told[-1000:])

            agent = await relay.spawn(plain, "PLAY delegate")
            await agent.result(60)
            finished = await emitted(agent, "subagent.finished")
            yield check("sub-agents finish with results", finished and finished[0]["result"] == "Hello.", finished)

            agent = await relay.spawn(plain, "PLAY ask")
            question, began = await question_of(relay, agent), time.monotonic()
            await asyncio.sleep(patience)
            await relay.answer(question, True)
            await agent.result(60)
            answered = await emitted(agent, "tool.completed")
            claim = f"a person answers after {time.monotonic() - began:.0f} s"
            yield check(claim, answered[0]["value"] == '{"answer":true}', answered)

            talker = await relay.spawn(chat, "PLAY hello, first")
            await talker.request("PLAY hello, second", 60)
            starts, usage = await emitted(talker, "process.started"), (await talker.status()).usage
            yield check("a message resumes the session", starts[1]["resumes"] and "first" in str(requests[-1]), starts)
            yield check("a resumed session's usage is counted once", usage.tokens == 220, usage)

            for session in [*home.glob(".claude/projects/*/*.jsonl"), *home.glob(".codex/sessions/**/*.jsonl")]:
                session.unlink()
            answer = await talker.request("PLAY hello, third", 60)
            lost = await emitted(talker, "history.truncated")
            yield check("a lost session is begun again", answer == "Hello." and "second" in str(requests[-1]), lost)

            agent = await relay.spawn(plain, "PLAY ask")
            await question_of(relay, agent)
        async with Worker(app, relay, drain=0):
            await relay.once("question.asked", 60)
            starts = await emitted(agent, "process.started")
            yield check("a takeover resumes the session", starts[1]["resumes"], starts)


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--claude", metavar="EXECUTABLE")
    parser.add_argument("--codex", metavar="EXECUTABLE")
    parser.add_argument("--patience", type=float, default=1, help="seconds that the person takes to answer")
    options = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Run this in a network namespace that has only loopback.")
    outcomes = []
    for executable, make, script in ((options.claude, claude, CLAUDE), (options.codex, codex, CODEX)):
        if executable:
            print(executable)
            with (
                tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
                model_server(script) as (url, requests),
            ):
                (Path(folder) / "work").mkdir()
                program = make(executable, url, Path(folder))
                outcomes += [each async for each in trial(program, requests, Path(folder), options.patience)]
    sys.exit(not outcomes or not all(outcomes))


if __name__ == "__main__":
    asyncio.run(main())
