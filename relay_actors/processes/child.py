"""A child process, seen from the worker. It runs under `guard.py`, which does the killing."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

_GUARD = str(Path(__file__).with_name("guard.py"))
_CHUNK = 256 * 1024
_STDERR_KEPT = 2000
_SILENCE = 1.0


class ProgramNotStarted(Exception):
    """The program or its folder is missing, or may not be used."""


@dataclass(frozen=True, slots=True)
class ProcessExit:
    """How a process ended. `stderr` is the last of what it wrote there."""

    code: int | None
    signal: str | None
    stderr: str


class ChildProcess:
    """The output and the exit of a running program."""

    def __init__(
        self, pid: int, guard: asyncio.StreamReader, stdout: asyncio.StreamReader, stderr: asyncio.StreamReader
    ) -> None:
        self.pid, self._stdout = pid, stdout
        self._status = asyncio.create_task(self._await_status(guard))
        self._stderr = asyncio.create_task(self._keep_tail(stderr))

    def output(self) -> AsyncIterator[bytes]:
        return self._chunks(self._stdout)

    async def ending(self) -> ProcessExit:
        status, stderr = await self._status, await self._stderr
        return ProcessExit(status, None, stderr) if status >= 0 else ProcessExit(None, _signal_name(-status), stderr)

    def close(self) -> None:
        self._status.cancel()
        self._stderr.cancel()

    async def _await_status(self, guard: asyncio.StreamReader) -> int:
        status: int | None = (await _next_report(guard)).get("status")
        if status is not None:
            return status
        with suppress(OSError):  # The guard was killed before it could do this.
            os.killpg(self.pid, signal.SIGKILL)
        return -signal.SIGKILL

    async def _keep_tail(self, stderr: asyncio.StreamReader) -> str:
        tail = b""
        async for chunk in self._chunks(stderr):
            tail = (tail + chunk)[-_STDERR_KEPT:]
        return tail.decode(errors="replace").strip()

    async def _chunks(self, pipe: asyncio.StreamReader) -> AsyncIterator[bytes]:
        """To the end of the pipe; or to a silence after the exit, since a process out of reach may hold it open."""
        silences = 0
        while silences < 2:  # One may be only a stall of this loop.
            try:
                async with asyncio.timeout(_SILENCE):
                    chunk = await pipe.read(_CHUNK)
            except TimeoutError:
                silences += self._status.done()
                continue
            if not chunk:
                return
            yield chunk


@asynccontextmanager
async def running(
    argv: Sequence[str],
    env: Mapping[str, str],
    cwd: str | None,
    stdin: bytes,
    grace: float,
    gone: threading.Event,
    terminal: str | None = None,
) -> AsyncIterator[ChildProcess]:
    """Leaving the block tells the guard to stop the process, and does not wait for that. `gone` is set once it has.

    With the path of a `terminal`, the process has that in place of the pipes.
    """
    with ExitStack() as cleanup:
        # Each end is its transport's to close once it has one, and until then this function's.
        ends = _start_guard(cleanup, gone)
        cleanup.callback(_close_all, ends)
        news, orders = await asyncio.open_unix_connection(sock=ends.pop("lifeline"))
        cleanup.callback(orders.transport.abort)
        order = {"argv": argv, "env": env, "cwd": cwd, "grace": grace, "terminal": terminal}
        orders.write(json.dumps(order).encode() + b"\n")
        stdout, stderr = await _reader(ends.pop("stdout"), cleanup), await _reader(ends.pop("stderr"), cleanup)

        started = await _next_report(news)
        if "pid" not in started:
            raise ProgramNotStarted(started.get("error") or (await stderr.read()).decode(errors="replace"))
        feeder, _ = await asyncio.get_running_loop().connect_write_pipe(asyncio.Protocol, ends.pop("stdin"))
        cleanup.callback(_drop_unsent, feeder)
        feeder.write(stdin)
        feeder.close()

        child = ChildProcess(started["pid"], news, stdout, stderr)
        cleanup.callback(child.close)
        yield child


def _start_guard(cleanup: ExitStack, gone: threading.Event) -> dict[str, Any]:
    """Gives the worker's end of each connection to it."""
    with ExitStack() as theirs, ExitStack() as ours:
        lifeline, its_lifeline = socket.socketpair()
        ends: dict[str, Any] = {"lifeline": ours.enter_context(lifeline)}
        theirs.enter_context(its_lifeline)
        outputs = {}
        for name in ("stdout", "stderr"):
            reading, outputs[name] = os.pipe()
            ends[name] = ours.enter_context(os.fdopen(reading, "rb", buffering=0))
            theirs.callback(os.close, outputs[name])
        # Not one of asyncio's subprocesses: those are killed when the loop closes, and the guard must outlive it.
        guard = subprocess.Popen(
            [sys.executable, "-I", "-S", _GUARD, str(its_lifeline.fileno())],
            stdin=subprocess.PIPE,
            stdout=outputs["stdout"],
            stderr=outputs["stderr"],
            bufsize=0,
            # It holds the reading ends too, so that a process that prints as it cleans up meets no broken pipe.
            pass_fds=[each.fileno() for each in (its_lifeline, ends["stdout"], ends["stderr"])],
            env={name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
            start_new_session=True,
        )
        ours.pop_all()

    def reap() -> None:
        guard.wait()
        gone.set()

    gone.clear()
    cleanup.callback(threading.Thread(target=reap, name="guard-reaper", daemon=True).start)
    return ends | {"stdin": guard.stdin}


def _close_all(ends: dict[str, Any]) -> None:
    for end in ends.values():
        end.close()


async def _reader(pipe: IO[bytes], cleanup: ExitStack) -> asyncio.StreamReader:
    reader = asyncio.StreamReader(limit=_CHUNK)
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), pipe
    )
    cleanup.callback(transport.close)
    return reader


def _drop_unsent(feeder: asyncio.WriteTransport) -> None:
    if feeder.get_write_buffer_size():
        feeder.abort()


async def _next_report(guard: asyncio.StreamReader) -> dict[str, Any]:
    with suppress(ConnectionError):
        if line := await guard.readline():
            return dict(json.loads(line))
    return {}


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return str(number)
