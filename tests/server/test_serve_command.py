"""`relay-actors serve`, as a process."""

import asyncio
import signal
import socket

import httpx2
import pytest

from relay_actors import Agent
from tests.cli.conftest import effects, start  # noqa: F401
from tests.server.support import PATIENCE, bearer, error_of, of_type, read_all, stream
from tests.support.effects import until

APP = """
from ag_ui.core import CustomEvent
from relay_actors import App
from relay_actors.server import ToolBehavior

app = App()

@app.agent("worker")
async def worker(ctx, text: str) -> str:
    await ctx.emit("tool.called", {"id": "1", "name": "dig", "arguments": {}})
    await ctx.emit("tool.progress", {"id": "1", "name": "dig", "value": text})
    return text

async def forward(context):
    yield CustomEvent(name="dug", value=context.stream_data)

behaviors = {"dig": ToolBehavior(tool_stream_event_handler=forward)}
"""


@pytest.fixture
def serving(start):  # noqa: F811
    return lambda *arguments, **options: start("serve", "--port", 0, *arguments, **options)


async def client_of(command, last_word):
    await until(lambda: last_word in command.stdout or command.process.poll() is not None, "the gateway")
    return httpx2.AsyncClient(base_url=command.stdout.split()[2], timeout=PATIENCE, trust_env=False)


async def test_it_listens_on_loopback_with_a_printed_token_and_a_signal_ends_its_streams_and_waits(relay, serving):
    await relay.spawn(Agent("idle"), name="a")
    command = serving()
    async with await client_of(command, "Console:") as http:
        assert http.base_url.host == "127.0.0.1"
        assert error_of(await http.get("/api/agents")) == (401, "unauthorized")
        http.headers.update(bearer(command.stdout.split()[4]))
        waiting = asyncio.create_task(http.get("/api/agents/a/wait?timeout=300"))
        async with stream(http, "/api/agents/a/stream") as frames:
            await anext(frames)
            command.process.send_signal(signal.SIGTERM)
            assert [frame async for frame in frames] == []
        assert (await waiting).json() == {"reason": "timeout"}
    assert (await command.exit_code(), command.stderr) == (0, "")


async def test_it_runs_an_app_with_named_tokens_and_tool_behaviors(serving, tmp_path):
    (tmp_path / "crew.py").write_text(APP)
    tokens = {"RELAY_TOKEN": "ada:one bob:two", "RELAY_READ_ONLY_TOKEN": "three"}
    command = serving("crew:app", "--tool-behaviors", "crew:behaviors", env=tokens, cwd=tmp_path)
    async with await client_of(command, "Serving") as http:
        sessions = [(await http.get("/api/session", headers=bearer(each))).json() for each in ("two", "three")]
        assert [(each["name"], each["read_only"]) for each in sessions] == [("bob", False), ("http", True)]
        http.headers.update(bearer("one"))
        run = {"threadId": "t", "runId": "r", "messages": [{"id": "m", "role": "user", "content": "gold"}]}
        assert [each["value"] for each in of_type(await read_all(http, "/ag-ui/worker", run), "CUSTOM")] == ["gold"]
    assert "Token" not in command.stdout


async def test_a_port_in_use_is_one_line(serving):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = serving("--port", taken.getsockname()[1])
        assert await command.exit_code() == 2
    assert command.stderr.startswith("Error: cannot listen on 127.0.0.1:")
