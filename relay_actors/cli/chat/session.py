"""What `run` and `attach` share: the output flags, the standard streams and the exit code."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any

import click

from relay_actors import AgentHandle, Question, Relay, RelayError
from relay_actors.protocols.json_lines.inputs import BadInput, Input, parse
from relay_actors.protocols.json_lines.lines import Write, own_line
from relay_actors.protocols.json_lines.session import Read, Session

from ..common.exits import WORK_FAILED
from ..common.loop import run
from ..common.options import connection_options
from ..display.terminal import json_line, reserved_stdout
from .view import ChatView

_LONGEST_ESCAPE = len(r"\u0000")  # what one byte of a payload can take in a line of JSON

OpenAgent = Callable[..., Awaitable[tuple[Relay, AgentHandle[Any]]]]


def session_command(name: str) -> Callable[[OpenAgent], click.Command]:
    """Makes a command of `async def open_agent(opened, **options)`, where `opened` is the session's exit stack."""

    def decorate(open_agent: OpenAgent) -> click.Command:
        @click.option("--json", "json_out", is_flag=True, help="Write JSON lines, and read nothing.")
        @click.option("--json-io", is_flag=True, help="Write JSON lines, and read them from stdin.")
        @connection_options
        def callback(json_out: bool, json_io: bool, **options: Any) -> None:
            _run_session(partial(open_agent, **options), json_out, json_io)

        own = click.command(name)(open_agent)
        return click.command(name, params=own.params, help=own.help)(callback)

    return decorate


def _run_session(open_agent: OpenAgent, json_out: bool, json_io: bool) -> None:
    """The agent is opened in here, so that a program which reads JSON lines gets a failure to open it as a line too."""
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
    async with AsyncExitStack() as opened:
        relay, agent = await open_agent(opened)
        longest = _LONGEST_ESCAPE * relay.settings.max_payload_bytes

        def read_if_whole(line: bytes, question: Question | None) -> Input:
            if len(line) >= longest:
                raise BadInput(f"the line was ignored: it has {longest:,} bytes or more")
            return read(line, question)

        return await Session(relay, agent, write).run(_stdin_lines(longest) if reading else None, read_if_whole)


async def _stdin_lines(longest: int) -> AsyncIterator[bytes]:
    """Read by a thread, since stdin may be a file, and making a terminal non-blocking would affect stdout too.

    Of a line that reaches `longest`, only that much is given.
    """
    loop, lines, room = asyncio.get_running_loop(), asyncio.Queue[bytes](), threading.Semaphore()

    def read() -> None:
        # Not `sys.stdin`, whose lock this thread would be holding when the interpreter closes it.
        with suppress(RuntimeError):  # The loop has closed.
            with suppress(OSError), open(0, "rb", closefd=False) as stdin:
                while line := stdin.readline(longest):
                    room.acquire()
                    loop.call_soon_threadsafe(lines.put_nowait, line)
                    while line and not line.endswith(b"\n"):
                        line = stdin.readline(1 << 16)
            loop.call_soon_threadsafe(lines.put_nowait, b"")

    threading.Thread(target=read, name="stdin", daemon=True).start()
    while line := await lines.get():
        room.release()
        yield line
