"""Joins a reply and its continuations into one draft."""

from collections.abc import Callable
from operator import methodcaller
from typing import Self

from relay_actors.llm.adapters.protocol import CallPiece, Piece
from relay_actors.llm.messages import Text
from relay_actors.llm.replies.draft import Draft
from relay_actors.llm.replies.entries import CallAttempt
from relay_actors.llm.replies.splices import Prefill, Remainder


class Assembly:
    """A draft that can be continued and copied.

    It remembers each change, since a parser in mid-value can be copied only by making the same changes again.
    """

    def __init__(self, new_draft: Callable[[], Draft]) -> None:
        self.draft = new_draft()
        self.continuing_call = False
        self._new_draft = new_draft
        self._splice: Remainder | Prefill | None = None
        self._changes: list[Callable[[Self], object]] = []

    def copy(self) -> Self:
        twin = type(self)(self._new_draft)
        for change in self._changes:
            change(twin)
        twin.draft.deltas.clear()
        return twin

    def begin(self, strict: bool) -> None:
        self._changes.append(methodcaller("begin", strict))
        self.draft.strict = strict

    def take(self, piece: Piece) -> None:
        self._changes.append(methodcaller("take", piece))
        if self._splice is None:
            self.draft.take(piece)
        elif isinstance(piece, Text):
            if text := self._splice.feed(piece.text):
                self.draft.take(Text(text))
        elif isinstance(piece, CallPiece) and not self.continuing_call:
            self.release_prose()
            self.draft.take(piece)

    def adopt_text(self, name: str) -> None:
        self._changes.append(methodcaller("adopt_text", name))
        self.draft.adopt_text(name)

    def reopen(self) -> tuple[str, str] | None:
        self._changes.append(methodcaller("reopen"))
        return self.draft.reopen()

    def splice(self, strategy: type[Remainder | Prefill], text: str) -> Remainder | Prefill:
        """What is taken from now on continues `text`."""
        self._changes.append(methodcaller("splice", strategy, text))
        self.continuing_call = isinstance(self.draft.last, CallAttempt)
        self._splice = strategy(text)
        return self._splice

    def release_prose(self) -> None:
        """Prose that never repeated the anchor is taken as it came."""
        if self._splice and not self._splice.joined and not self.continuing_call:
            self._changes.append(methodcaller("release_prose"))
            held, self._splice.held, self._splice.joined = self._splice.held, "", True
            self.draft.take(Text(held))
