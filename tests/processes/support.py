"""A stand-in executable, lines written from the CLIs' documented formats, and readers of an agent's log."""

import json
import os
import shlex
import sys
from contextlib import aclosing
from pathlib import Path

import pytest

from relay_actors import Emitted
from tests.support.effects import until

RECORDINGS = Path(__file__).parents[3] / "shared" / "data"
PATIENCE = 60


class StandIn:
    """Each of `runs` is the moves of one process, and the last is repeated. See stand_in.py."""

    def __init__(self, folder, *runs):
        self.folder, self.path = folder, folder / "stand-in"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "plan.json").write_text(json.dumps(runs))
        command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("stand_in.py")), str(folder)]
        self.path.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        self.path.chmod(0o755)

    async def run(self, number=0):
        """How that process was started, once it has been."""
        noted = self.folder / f"run-{number}.json"
        await until(noted.exists, f"run {number} of the stand-in")
        return json.loads(noted.read_text())

    @property
    def count(self):
        return len(list(self.folder.glob("run-*.json")))

    def open(self, gate):
        (self.folder / gate).touch()


def recording(name):
    if not (RECORDINGS / name).exists():
        pytest.skip(f"the recording {name} is not in ../shared/data")
    return (RECORDINGS / name).read_text().splitlines()


def python(source):
    return [sys.executable, "-I", "-S", "-c", source]


def alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


async def emitted(agent, *types):
    """The data of those events so far."""
    return [event.data for event in await log(agent) if event.type in types]


async def log(agent):
    return [event async for event in agent.events(follow=False) if isinstance(event, Emitted)]


async def first(agent, type):
    async with aclosing(agent.events()) as events:
        async for event in events:
            if event.type == type:
                return event
    raise AssertionError(f"the agent ended with no {type}: {await agent.wait_for_exit()}")


# Claude Code's lines


def system(subtype, **members):
    return {"type": "system", "subtype": subtype, **members}


def init(session="session-1"):
    return system("init", session_id=session, model="a-model")


def assistant(block, parent=None, **message):
    return {"type": "assistant", "message": {"content": [block], **message}, "parent_tool_use_id": parent}


def says(text, parent=None, **message):
    return assistant({"type": "text", "text": text}, parent, **message)


def delegates(id, description, parent=None, tool="Agent"):
    return assistant({"type": "tool_use", "id": id, "name": tool, "input": {"description": description}}, parent)


def returns(id, content, parent=None, structured=None, **block):
    message = {"content": [{"type": "tool_result", "tool_use_id": id, "content": content, **block}]}
    return {"type": "user", "message": message, "parent_tool_use_id": parent, "tool_use_result": structured}


def result(text, **members):
    return {"type": "result", "subtype": "success", "is_error": False, "result": text, **members}


# Codex's lines


def thread(id="thread-1"):
    return {"type": "thread.started", "thread_id": id}


def item(phase, id, type, **members):
    return {"type": f"item.{phase}", "item": {"id": id, "type": type, **members}}


def codex_turn(text, tokens=0):
    usage = {"input_tokens": tokens, "output_tokens": 0}
    return [item("completed", "item_9", "agent_message", text=text), {"type": "turn.completed", "usage": usage}]
