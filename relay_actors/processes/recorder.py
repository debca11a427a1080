"""Putting what a transcript has gathered in the agent's log."""

import asyncio
from typing import Any

import msgspec

from relay_actors import AgentContext, InvalidPayload, LimitExceeded, Usage
from relay_actors.protocols.notes import PAUSE

from .activity import Activity
from .memory import Session
from .prompts import JSON
from .transcript import Transcript

_ON_THE_FEED = ("subagent.started", "subagent.finished")
_MEMBERS = 16


class Recorder:
    def __init__(self, ctx: AgentContext[Any], activity: Activity, session: Session) -> None:
        self._ctx, self._activity, self._settings = ctx, activity, ctx.relay.settings
        self.session = session

    async def record(self, transcript: Transcript) -> None:
        session = Session(transcript.session, transcript.meter.reported)
        if session.id and session != self.session:
            self.session = session
            self._activity.note("process.session", session.id, reported=msgspec.to_builtins(session.reported))
        streaming = await self.flush()
        if (usage := transcript.meter.take()) != Usage():
            await self._ctx.spend(usage)
        elif streaming:
            await asyncio.sleep(PAUSE)

    async def flush(self) -> bool:
        """Emit the waiting events, in order and in one commit. True if the last was a small piece of a stream."""
        notes = self._activity.take()
        await asyncio.gather(
            *(self._ctx.emit(type, self._fit(data), public=type in _ON_THE_FEED) for type, data in notes)
        )
        return bool(notes) and 0 < len(notes[-1].data.get("delta", "")) < 4096

    def _fit(self, data: dict[str, Any]) -> dict[str, Any]:
        """An event that is too large or too deep for a payload has its large members cut, rather than end the run."""
        if self.fits(data, self._settings.max_payload_bytes):
            return data
        share = self._settings.max_payload_bytes // _MEMBERS
        return {name: value if self.fits([value], share) else _cut(value, share) for name, value in data.items()} | {
            "truncated": True
        }

    def fits(self, value: Any, size: int) -> bool:
        try:
            JSON.encode(value, max_bytes=size, max_depth=self._settings.max_nesting)
        except (InvalidPayload, LimitExceeded):
            return False
        return True


def _cut(value: Any, size: int) -> Any:
    return value[: size // 6] if isinstance(value, str) else {}  # JSON takes up to 6 bytes for a character.
