"""One turn of a command-line agent: the step that runs its process."""

import asyncio
import os
import threading
from dataclasses import dataclass, field
from typing import Any

import msgspec

from relay_actors import AgentContext, Schema, Usage, step_id
from relay_actors.protocols.activity import PAUSE, ActivityWriter
from relay_actors.protocols.grants import Grants

from .access import McpAccess
from .child import ProcessExit, ProgramNotStarted, running
from .program import TOKEN_VARIABLE, URL_VARIABLE, Program
from .prompts import TurnInput
from .resuming import CliSession, TurnResult, TurnState, close_stopped, restore
from .transcript import Transcript

_REST_OF_RESULT = 1024  # Bytes of the step's value that are not the answer.
_LONGEST_ERROR = 2000


@dataclass(frozen=True, slots=True)
class TurnRunner:
    """Runs an agent's program for a turn, and again in a new session if the old one is lost.

    `result` is the kind's result type, or None where the answer is the result.
    """

    ctx: AgentContext[Any]
    program: Program
    result: Schema[Any] | None
    grants: Grants
    chat: bool
    _gone: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        self._gone.set()

    def keep_program(self) -> asyncio.Task[None] | None:
        """As a chat begins: the step that holds its program between turns, if that lives on."""
        return None

    async def wind_up(self, last: TurnResult | None) -> TurnResult:
        """The step after one that a stop has cancelled."""
        activity = ActivityWriter(self.ctx)
        outcome = await close_stopped(self.ctx, last, activity)
        await activity.flush()
        return outcome

    async def run(self, turn: TurnInput, last: TurnResult | None) -> TurnResult:
        activity = ActivityWriter(self.ctx, step_id())
        activity.secrets += self.program._secrets()
        state = await restore(self.ctx, last, step_id(), activity)
        activity.end_all("its worker stopped")
        if turn.stopped and not self._gone.is_set():  # Two processes must not write to one session.
            await asyncio.to_thread(self._gone.wait)
        while (outcome := await self._run_in_session(turn, state, activity)) is None:
            state.session = CliSession()
        return outcome

    async def _run_in_session(self, turn: TurnInput, state: TurnState, activity: ActivityWriter) -> TurnResult | None:
        """None if the session to resume is not on this machine."""
        ctx, resumed, max_bytes = self.ctx, state.session, self.ctx.relay.settings.max_payload_bytes
        access = McpAccess(ctx, self.result, self.grants, state.has_final, turn.front_end)
        transcript = self.program._transcript(
            activity=activity, request=step_id(), reported=resumed.reported, max_bytes=max_bytes
        )
        activity.model_requested(step_id(), transcript.model)
        try:
            if not self.program._reports_cost and (unpriced := self._unpriced()):
                raise ProgramNotStarted(unpriced)
            ending = await self._run_process(turn, state, access, transcript)
            if self.program.price and not transcript.meter.spent.usd:
                transcript.meter.add(Usage(usd=self.program.price(transcript.meter.spent)))
            if not activity.fits(transcript.answer, max_bytes - _REST_OF_RESULT):
                transcript.answer = None
            error = self._failure(ending, transcript, access.has_final)
        except ProgramNotStarted as failure:
            ending, error = ProcessExit(None, None, ""), f"the program could not be started: {failure}"

        if error:
            error = activity.redacted(error)
            activity.model_failed(step_id(), transcript.model, error, transcript.meter.spent)
        else:
            activity.model_completed(step_id(), transcript.model, transcript.meter.spent)
        await self._record(transcript, state)
        if error and resumed.id and transcript.lost_session(ending.stderr):
            activity.add("history.truncated", step_id(), lost=resumed.id)
            return None
        return TurnResult(
            generation=ctx.generation,
            cursor=state.cursor,
            session=state.session,
            answer=transcript.answer,
            error=error,
            code=ending.code,
            signal=ending.signal,
        )

    async def _run_process(
        self, turn: TurnInput, state: TurnState, access: McpAccess, transcript: Transcript
    ) -> ProcessExit:
        program, activity, session = self.program, transcript.activity, state.session.id
        stdin = program._stdin(turn, session is not None, state.interrupted).encode()
        cwd = None if program.cwd is None else os.fspath(program.cwd)
        await activity.flush()  # Before the process can act, so that a takeover knows that it was interrupted.
        async with access.open() as variables:
            argv, env = program._argv(variables.get(URL_VARIABLE, ""), session), program._environment() | variables
            activity.secrets += [variables[TOKEN_VARIABLE]] if variables else []
            async with running(argv, env, cwd, stdin, program._grace_seconds, self._gone) as child:
                activity.add("process.started", step_id(), pid=child.pid, resumes=session)
                await activity.flush()
                async for chunk in child.output():
                    transcript.feed(chunk)
                    await self._record(transcript, state)
                ending = await child.ending()
        transcript.end()
        activity.end_all("the process ended first")
        activity.add("process.exited", step_id(), code=ending.code, signal=ending.signal, stderr=ending.stderr)
        return ending

    async def _record(self, transcript: Transcript, state: TurnState) -> None:
        """Write what the transcript has gathered. The session goes in the log too, for a takeover to resume it."""
        session = CliSession(transcript.session, transcript.meter.reported)
        if session.id and session != state.session:
            state.session = session
            transcript.activity.add("process.session", session.id, reported=msgspec.to_builtins(session.reported))
        streaming = await transcript.activity.flush()
        if (usage := transcript.meter.take()) != Usage():
            await self.ctx.spend(usage, model=transcript.model)
        elif streaming:
            await asyncio.sleep(PAUSE)

    def _failure(self, ending: ProcessExit, transcript: Transcript, has_final: bool) -> str | None:
        """Why the turn failed, if it did."""
        if ending.code != 0:
            how = f"was killed by {ending.signal}" if ending.signal else f"exited with code {ending.code}"
            why = transcript.error or ending.stderr
            return f"the process {how}: {why[:_LONGEST_ERROR]}" if why else f"the process {how}"
        if transcript.error:
            return f"the process failed: {transcript.error[:_LONGEST_ERROR]}"
        if not transcript.finished:
            return "the process ended without reporting the end of its turn"
        if self.result and not has_final and not self.chat:
            return "the process ended without giving a final result through submit_result"
        if transcript.unreadable and (self.chat or not self.result):
            return f"the process gave no answer, since {transcript.unreadable}"
        if not self.result and transcript.answer is None:
            return "the process gave a longer answer than max_payload_bytes allows in a result"
        return self._unpriced() if transcript.meter.spent.tokens and not transcript.meter.spent.usd else None

    def _unpriced(self) -> str | None:
        """Why a run that reports no cost is refused, if it is."""
        if self.program.price or self.ctx.budget is None or self.ctx.budget.usd is None:
            return None
        return (
            f"it reports no cost, so a budget in usd would count nothing: give {type(self.program).__name__} "
            "a function from a run's usage to its cost, as in price=lambda usage: usage.tokens * 5e-6"
        )
