"""What `run` and `attach` share: the output flags, the standard streams and the exit code."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any

import click

from relay_actors import AgentHandle, Relay, RelayError
from relay_actors.protocols.json_lines.inputs import parse
from relay_actors.protocols.json_lines.lines import Write, own_line
from relay_actors.protocols.json_lines.session import Read, Session

from ..common.exits import WORK_FAILED
from ..common.loop import run
from ..common.options import F
from ..display.terminal import json_line, reserved_stdout
from .view import ChatView

OpenAgent = Callable[[], AbstractAsyncContextManager[tuple[Relay, AgentHandle[Any]]]]


def format_options(function: F) -> F:
    """Adds `--json` and `--json-io`, passed as `json_out` and `json_io`."""
    json_out = click.option("--json", "json_out", is_flag=True, help="Write JSON lines, and read nothing.")
    json_io = click.option("--json-io", is_flag=True, help="Write JSON lines, and read them from stdin.")
    return json_out(json_io(function))


def run_session(open_agent: OpenAgent, json_out: bool, json_io: bool) -> None:
    as_json = json_out or json_io
    with reserved_stdout() as stdout:
        chat = ChatView(stdout, echoed=os.isatty(0) and stdout.isatty())
        write: Write = (lambda line: click.echo(json_line(line), stdout)) if as_json else chat.show
        read: Read = (lambda text, _: parse(text)) if as_json else chat.read
        try:
            cause = run(_converse(open_agent, write, read, reading=json_io or not json_out))
        except (RelayError, ValueError, click.ClickException) as error:
            if as_json:
                write(own_line("system.error", str(error), code=getattr(error, "code", "cannot_run")))
            raise
    if cause not in (None, "completed"):
        click.get_current_context().exit(WORK_FAILED)


async def _converse(open_agent: OpenAgent, write: Write, read: Read, reading: bool) -> str | None:
    async with open_agent() as (relay, agent):
        return await Session(relay, agent, write).run(_stdin_lines() if reading else None, read)


async def _stdin_lines() -> AsyncIterator[bytes]:
    """Read by a thread, since stdin may be a file, and making a terminal non-blocking would affect stdout too."""
    loop, lines, room = asyncio.get_running_loop(), asyncio.Queue[bytes](), threading.Semaphore()

    def read() -> None:
        # Not `sys.stdin`, whose lock this thread would be holding when the interpreter closes it.
        with suppress(RuntimeError):  # The loop has closed.
            with suppress(OSError), open(0, "rb", closefd=False) as stdin:
                for line in stdin:
                    room.acquire()
                    loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, b"")

    threading.Thread(target=read, name="stdin", daemon=True).start()
    while line := await lines.get():
        room.release()
        yield line
