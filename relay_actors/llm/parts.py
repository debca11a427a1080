"""What a turn yields."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from relay_actors import Issue
from relay_actors.llm.messages import ToolResult
from relay_actors.llm.replies.entries import CallAttempt, Prose
from relay_actors.llm.slot import Slot


class TextPart:
    """Text or reasoning. Its `purpose` is "describe" if it follows this turn's tool results, else "answer"."""

    def __init__(self, prose: Prose, purpose: Literal["answer", "describe"]) -> None:
        self.type: Literal["text", "reasoning"] = prose.type
        self.id, self.purpose = prose.id, purpose
        self._prose = prose

    def stream(self) -> AsyncIterator[str]:
        """The text in pieces, always from its start. You may leave early."""
        return self._prose.pieces.follow()

    async def join(self) -> str:
        """The whole text, once it has ended."""
        await self._prose.pieces.wait()
        return self._prose.text


@dataclass(frozen=True, slots=True, kw_only=True)
class CallState:
    """One look at a call's arguments. "locked" means that more of them closed and passed since the last look."""

    phase: Literal["streaming", "locked", "validated", "failed"]
    delta: str
    snapshot: Any
    issues: tuple[Issue, ...]


class ToolPart:
    """One attempt at a tool call. A corrected part has the same `id` and the next `attempt`."""

    type: Literal["tool"] = "tool"

    def __init__(self, slot: Slot, call: CallAttempt) -> None:
        self.id, self.name, self.attempt = slot.id, call.name, slot.attempt
        self._slot, self._call = slot, call

    def stream(self) -> AsyncIterator[str]:
        """The arguments' text in pieces, through any continuations."""
        return self._call.pieces.follow()

    def snapshot(self) -> Any:
        """The arguments so far, as JSON data: a preview, to be treated as read-only."""
        return self._call.parsed.value if self._call.parsed else self._call.parser.snapshot()

    def locked(self) -> Any:
        """The arguments that have closed and passed their checks."""
        return self._call.parser.locked() or {}

    async def watch(self) -> AsyncIterator[CallState]:
        """A state whenever text arrives, then the verdict. A slow reader gets fewer, longer deltas."""
        parser, locks = self._call.parser, 0
        async for batch in self._call.pieces.batches():
            faults, grew, locks = tuple(parser.faults()), parser.locks != locks, parser.locks
            phase: Literal["streaming", "locked", "failed"] = "failed" if faults else "locked" if grew else "streaming"
            yield CallState(phase=phase, delta="".join(batch), snapshot=self.snapshot(), issues=faults)
        issues = tuple(self._call.issues)
        yield CallState(phase="failed" if issues else "validated", delta="", snapshot=self.snapshot(), issues=issues)

    async def validate(self) -> list[Issue]:
        """Wait for the end of the reply, and give what is wrong with the arguments."""
        await self._call.pieces.wait()
        return list(self._call.issues)

    async def success(self) -> bool:
        """Whether the arguments are valid, once the reply has ended."""
        return not await self.validate()

    async def feedback(self, reason: str | None = None, *, issues: Sequence[Issue] = ()) -> "ToolPart":
        """Ask the model to correct the call, adding any objections of your own.

        Raises `InvalidCall` when the retries have run out, and `TurnEnded` when no correction can come.
        """
        return ToolPart(self._slot, await self._slot.correct(self._call, reason, issues))

    async def execute(self) -> ToolResult:
        """Run the tool, once. What it raises becomes the result's `error`; invalid arguments raise `InvalidCall`."""
        return await self._slot.execute(self._call)

    def reject(self, reason: str) -> None:
        """Do not run the tool, and tell the model why."""
        self._slot.reject(reason)
