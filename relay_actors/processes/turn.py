"""One turn of a command-line agent: the step that runs its process."""

import os
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import msgspec

from relay_actors import AgentContext, Schema, step_id

from .access import Access
from .activity import Activity
from .child import CannotStart, Ending, running
from .memory import Outcome, Recalled, Session, recall
from .program import URL_VARIABLE, Program
from .prompts import Turn
from .recorder import Recorder
from .transcript import Transcript

_REST_OF_OUTCOME = 1024
_LONGEST_ERROR = 2000


@dataclass(frozen=True, slots=True)
class Runner:
    """`result` is the kind's result type, or None where the answer is the result."""

    ctx: AgentContext[Any]
    program: Program
    result: Schema[Any] | None
    spawns: Collection[str]
    chat: bool

    async def run(self, turn: Turn, last: Outcome | None) -> Outcome:
        activity = Activity(step_id())
        recalled = await recall(self.ctx, last, activity)
        activity.cut_short("its worker stopped")
        while (outcome := await self._attempt(turn, recalled, activity)) is None:
            activity.note("history.truncated", activity.request, lost=recalled.session.id)
            recalled.session = Session()
        return outcome

    async def _attempt(self, turn: Turn, recalled: Recalled, activity: Activity) -> Outcome | None:
        """None if the session to resume is not on this machine."""
        ctx, session = self.ctx, recalled.session
        access = Access(ctx, self.result, self.spawns, recalled.has_final)
        recorder = Recorder(ctx, activity, session)
        transcript = self.program._transcript(
            activity=activity,
            run=secrets.token_hex(4),
            reported=session.reported,
            max_bytes=ctx.relay.settings.max_payload_bytes,
        )
        activity.note("model.requested", activity.request, model=transcript.model)
        try:
            ending = await self._run_process(turn, recalled, access, transcript, recorder)
            if not recorder.fits(transcript.answer, ctx.relay.settings.max_payload_bytes - _REST_OF_OUTCOME):
                transcript.answer = None
            error = self._judge(ending, transcript, access.has_final)
        except CannotStart as failure:
            ending, error = Ending(None, None, ""), f"the program could not be started: {failure}"

        about = {"model": transcript.model, "usage": msgspec.to_builtins(transcript.meter.spent)}
        if error:
            activity.note("model.failed", activity.request, **about, error=error)
        else:
            activity.note("model.completed", activity.request, **about)
        await recorder.record(transcript)
        if error and session.id and transcript.lost_session(ending.stderr):
            return None
        return Outcome(
            generation=ctx.generation,
            cursor=recalled.cursor,
            session=recorder.session,
            answer=transcript.answer,
            error=error,
            code=ending.code,
            signal=ending.signal,
        )

    async def _run_process(
        self, turn: Turn, recalled: Recalled, access: Access, transcript: Transcript, recorder: Recorder
    ) -> Ending:
        program, activity, session = self.program, transcript.activity, recalled.session.id
        stdin = program._stdin(turn, session is not None, recalled.interrupted).encode()
        cwd = None if program.cwd is None else os.fspath(program.cwd)
        await recorder.flush()
        async with access.open() as variables:
            argv, env = program._argv(variables.get(URL_VARIABLE, ""), session), program._environment() | variables
            async with running(argv, env, cwd, stdin, program._grace_seconds) as child:
                activity.note("process.started", activity.request, pid=child.pid, resumes=session)
                await recorder.flush()
                async for chunk in child.output():
                    transcript.feed(chunk)
                    await recorder.record(transcript)
                ending = await child.ending()
        transcript.end()
        activity.cut_short("the process ended first")
        activity.note("process.exited", activity.request, code=ending.code, signal=ending.signal, stderr=ending.stderr)
        return ending

    def _judge(self, ending: Ending, transcript: Transcript, has_final: bool) -> str | None:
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
        if not self.result and transcript.answer is None:
            return "the process gave a longer answer than max_payload_bytes allows in a result"
        return None
