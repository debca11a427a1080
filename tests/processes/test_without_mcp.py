"""What works, and what is said, when the extra `mcp` is not installed."""

import json
import subprocess
import sys

import pytest

PROGRAM = """
import asyncio, json, sys

sys.modules.update(dict.fromkeys(["mcp", "starlette", "uvicorn"]))

from relay_actors import App, Relay, Worker
from relay_actors.processes import ClaudeCode, Codex, Command, cli_agent

app, seen = App(), {}
echo = Command([sys.executable, "-I", "-S", "-c", "import os; print(input(), os.environ.get('RELAY_MCP_URL'))"])
plain = cli_agent(app, "plain", echo)

for use, program, options in [
    ("ClaudeCode", ClaudeCode(), {}),
    ("Codex", Codex(), {}),
    ("result=", echo, {"result": int}),
    ("spawns=", echo, {"spawns": [plain]}),
]:
    try:
        cli_agent(app, "needy", program, **options)
    except ImportError as error:
        seen[use] = str(error)


async def main():
    async with Relay("memory://") as relay, Worker(app, relay):
        seen["plain"] = await (await relay.spawn(plain, 7)).result()
        typed = await relay.spawn(plain, 7, result_schema={"type": "integer"})
        seen["result_schema"] = (await typed.wait_for_exit()).error


asyncio.run(main())
print(json.dumps(seen))
"""


@pytest.fixture(scope="module")
def seen():
    return json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM], timeout=100))


def test_a_plain_command_runs(seen):
    assert seen["plain"] == "7 None\n"


@pytest.mark.parametrize("use", ["ClaudeCode", "Codex", "result=", "spawns=", "result_schema"])
def test_what_needs_the_extra_names_it(seen, use):
    assert use in seen[use]
    assert seen[use].endswith("needs the extra `mcp`: install relay-actors[mcp]")
