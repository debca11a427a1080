"""The turns of a `Terminal`. Unlike other programs it lives on between them, since its state is in its memory.

Each turn is still one step. A chat has one more, in the background, that keeps the agent on the worker which has the
program, and stops the program however the agent leaves.
"""

import asyncio
import contextvars
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from relay_actors import step_id

from .access import McpAccess
from .child import ProcessExit, ProgramNotStarted
from .program import TOKEN_VARIABLE
from .prompts import TurnInput
from .resuming import TurnResult, TurnState
from .screen_transcript import ScreenTranscript
from .terminal import Terminal
from .terminal_process import TerminalProcess, Untypable, in_terminal
from .transcript import Transcript
from .turn import TurnRunner

_GOES_ON = ProcessExit(0, None, "")


class _Session:
    """The program, and the endpoint of its tools, which act in the step of whichever turn is running."""

    def __init__(self) -> None:
        self.process: TerminalProcess | None = None
        self.secrets: list[str] = []
        self.turn: contextvars.Context | None = None
        self.kept = asyncio.Event()
        self.recovery: asyncio.Task[None] | None = None
        self._life: asyncio.Task[None] | None = None

    @property
    def alive(self) -> bool:
        return self.process is not None and not self.process.ending

    async def start(self, program: Terminal, access: McpAccess, most: int) -> TerminalProcess:
        async def live() -> None:
            cwd = None if program.cwd is None else os.fspath(program.cwd)
            async with access.open(lambda: self.turn) as variables:
                self.secrets = [variables[TOKEN_VARIABLE]] if variables else []
                argv, env = program._argv("", None), program._environment() | variables
                async with in_terminal(argv, env, cwd, program._grace_seconds, re.compile(program.ready), most) as it:
                    started.set_result(it)
                    await asyncio.Future()

        self.close()
        started: asyncio.Future[TerminalProcess] = asyncio.get_running_loop().create_future()
        life = self._life = asyncio.create_task(live())
        either: list[asyncio.Future[Any]] = [started, life]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if life.done():
            life.result()
        self.process = started.result()
        return self.process

    def interrupt(self, process: TerminalProcess, grace: float) -> asyncio.Task[None]:
        """Press Ctrl-C, and stop a program that is not back at its prompt within `grace`."""

        async def recover() -> None:
            try:
                async with asyncio.timeout(grace):
                    await process.until_ready()
            except TimeoutError:
                self.recovery = None
                self.close()

        process.interrupt()
        self.recovery = asyncio.create_task(recover())
        return self.recovery

    def close(self) -> None:
        for task in filter(None, (self._life, self.recovery)):
            task.cancel()
        self.process = self._life = self.recovery = None


@dataclass(frozen=True)
class TerminalRunner(TurnRunner):
    program: Terminal
    _session: _Session = field(default_factory=_Session)

    def keep_program(self) -> asyncio.Task[None]:
        return asyncio.create_task(self.ctx.options(background=True).step("terminal", self._keep))

    async def _keep(self) -> None:
        try:
            self._session.kept.set()
            await asyncio.Future()
        finally:
            self._session.close()

    async def run(self, turn: TurnInput, last: TurnResult | None) -> TurnResult:
        """A chat whose program is still there has no cause to end, and would lose all that the program holds."""
        if self.chat:
            await self._session.kept.wait()
        outcome = await super().run(turn, last)
        return replace(outcome, error=None, refusal=outcome.error) if self._session.alive else outcome

    async def _run_process(
        self, turn: TurnInput, state: TurnState, access: McpAccess, transcript: Transcript
    ) -> ProcessExit:
        assert isinstance(transcript, ScreenTranscript)
        await transcript.activity.flush()
        async with self._in_turn():
            process = await self._get_ready(turn, access, transcript)
            try:
                if process.ending and turn.input is not None:
                    raise ProgramNotStarted(f"it ended before its first prompt: {process.screen.last_lines()!r}")
                if turn.input is not None:
                    answer = await self._exchange(process, self.program._stdin(turn, False, False), transcript)
                else:
                    answer = process.screen.answer()
            except Untypable as refusal:
                transcript.error = str(refusal)
                return _GOES_ON
            transcript.complete(process.screen.shown() if answer is None else answer, not process.screen.overflowed)
            process.screen.mark()
            if not (ending := process.ending):
                return _GOES_ON
            self._session.close()
        transcript.activity.add("process.exited", step_id(), code=ending.code, signal=ending.signal, stderr="")
        return ending

    @asynccontextmanager
    async def _in_turn(self) -> AsyncIterator[None]:
        session = self._session
        session.turn = contextvars.copy_context()
        try:
            yield
        finally:
            session.turn = None
            if not self.chat or not session.process:
                session.close()

    async def _exchange(self, process: TerminalProcess, message: str, transcript: ScreenTranscript) -> str | None:
        if aside := process.screen.answer():
            transcript.activity.add("process.output", step_id(), text=aside)
        process.type(message)
        try:
            return await process.until_ready(transcript.watch)
        except asyncio.CancelledError:
            if self._session.alive and process.screen.answer() is None:
                self._session.interrupt(process, self.program._grace_seconds)
            raise

    async def _get_ready(self, turn: TurnInput, access: McpAccess, transcript: Transcript) -> TerminalProcess:
        """A program that is at its prompt, or that ended as it started."""
        session, program, activity = self._session, self.program, transcript.activity
        activity.secrets += session.secrets
        if session.recovery:
            await asyncio.wait([session.recovery])
        if (process := session.process) and not await self._is_ready_in_time(process):
            # What it printed between turns may have covered its prompt.
            await asyncio.wait([session.interrupt(process, program._grace_seconds)])
        if session.process and session.alive:
            return session.process
        if turn.earlier:
            activity.add("process.warning", step_id(), message="the program starts afresh, without its earlier state")
        process = await session.start(program, access, self.ctx.relay.settings.max_payload_bytes)
        activity.secrets += session.secrets
        activity.add("process.started", step_id(), pid=process.pid, resumes=None)
        await activity.flush()
        if not await self._is_ready_in_time(process):
            session.close()
            raise ProgramNotStarted(
                f"after {program._ready_seconds:g} s its screen ends with {process.screen.last_lines()!r}, "
                f"and not with ready={re.compile(program.ready).pattern!r}"
            )
        return process

    async def _is_ready_in_time(self, process: TerminalProcess) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(self.program._ready_seconds):
                await process.until_ready()
                return True
        return False
