"""What a terminal's screen adds to the log."""

from typing import Any

from .screen import unchanged_length
from .transcript import Transcript

# Seconds for which the screen must stay the same before the log gets a line that may yet change, and a warning.
_STILL, _STUCK = 1.0, 30.0


class ScreenTranscript(Transcript):
    """It is given the screen's text, and not the bytes that drew it."""

    def __init__(self, program: str, **options: Any) -> None:
        super().__init__(model=program, **options)
        self._id, self._streamed, self._size, self._warned = next(self._ids), "", 0, False

    async def watch(self, shown: str, still: float) -> None:
        """Whole lines go at once. The last, and what was drawn over, wait, or a spinner would flood the log."""
        text = shown if still >= _STILL else shown[: shown.rfind("\n") + 1].rstrip("\n")
        if text.startswith(self._streamed):
            self._stream(text, text[len(self._streamed) :])
        elif still >= _STILL:
            self._stream(text, "\n" + text[unchanged_length(self._streamed, text) :])
        if still >= _STUCK and not self._warned:
            message = f"for {_STUCK:g} s the program has shown nothing new, and no prompt that matches ready"
            self.activity.add("process.warning", self.request, message=message)
        self._warned = still >= _STUCK
        await self.activity.flush()

    def complete(self, text: str, is_whole: bool) -> None:
        if text.startswith(self._streamed):
            self._stream(text, text[len(self._streamed) :])
        if text or self._streamed:
            self.activity.text_completed(self._id, text)
        self.finished, self.answer = True, text if is_whole else None

    def feed(self, chunk: bytes) -> None: ...

    def end(self) -> None: ...

    def _stream(self, text: str, delta: str) -> None:
        self._streamed, self._size = text, self._size + len(delta)
        if self._size <= self._max_bytes:
            self.activity.delta("text.delta", self._id, delta)
