"""Sorts the pieces of a reply, and of its continuations, into prose and calls."""

from collections.abc import Mapping
from typing import Literal

from relay_actors.llm.adapters.protocol import CallPiece, Piece
from relay_actors.llm.concurrency import Broadcast
from relay_actors.llm.messages import Opaque, Reasoning, Text
from relay_actors.llm.replies.entries import CallAttempt, Prose
from relay_actors.llm.replies.text_calls import TagReader, opening_tag
from relay_actors.llm.tools.tool import Offer


class Draft:
    """A reply as far as it has come.

    Reads calls from the text too if it is `tagged`. If it is `bare`, all the text is one call to that tool.
    """

    def __init__(self, id: str, offers: Mapping[str, Offer], *, tagged: bool, bare: str | None) -> None:
        self.id, self.offers = id, offers
        self.entries: list[Prose | CallAttempt | Opaque] = []
        self.opened: Broadcast[Prose | CallAttempt] = Broadcast()
        self.deltas: list[tuple[Prose, str]] = []  # Not yet announced.
        self.bare = bare
        self.strict = True  # Of the reply being read. A call keeps the rules of the reply that it began in.
        self._tagged = tagged
        self._tags = TagReader(self)
        self._native: dict[int, CallAttempt] = {}
        self._call: CallAttempt | None = None  # The one that text goes to.
        self._blank: dict[str, str] = {}  # White space that has not yet led to anything, for each type of prose.

    @property
    def calls(self) -> list[CallAttempt]:
        return [entry for entry in self.entries if isinstance(entry, CallAttempt)]

    @property
    def last(self) -> Prose | CallAttempt | None:
        return self._call or (self.opened.items[-1] if self.opened.items else None)

    def take(self, piece: Piece) -> None:
        if self.opened.closed:
            return
        match piece:
            case Text(text) if self.bare:
                self._call = self._call or self._add_call(self.bare)
                self._call.write(text)
            case Text(text) if self._tagged:
                self._tags.feed(text)
            case Text(text):
                self.write(text)
            case Reasoning(text):
                self._prose("reasoning", text)
            case CallPiece(index, arguments, id, name, attached):
                if index not in self._native:
                    self._native[index] = self._add_call(name, id)
                if attached:
                    self._native[index].attached = attached
                if arguments:
                    self._native[index].write(arguments)
            case Opaque():
                self._add(piece)

    def adopt_text(self, name: str) -> None:
        """The model was to call `name` and wrote text instead: read that text as the call's arguments."""
        self.flush()
        spoken = [entry for entry in self.entries if isinstance(entry, Prose) and entry.type == "text"]
        self.bare = name
        self.take(Text("".join(prose.text for prose in spoken)))
        self.entries = [entry for entry in self.entries if entry not in spoken]

    def reopen(self) -> tuple[str, str] | None:
        """Prepare to go on as text. Gives the reply so far and its unfinished last entry, if it has one."""
        last = self.last
        self._native = {}
        if isinstance(last, CallAttempt) and not (last.parser.finished or last.parser.hopeless):
            self._call, self._tagged, last.cut_off = last, True, True
            unfinished = last.text + self._tags.held
        elif isinstance(last, Prose) and last.type == "text":
            unfinished = last.text + self._tags.held
        elif self._tags.held and self._call is None:
            unfinished, last = self._tags.held, None
        else:
            return None
        before = "".join(self._as_text(entry) for entry in self.entries if entry is not last)
        tag = opening_tag(last.name) if isinstance(last, CallAttempt) and not self.bare else ""
        return before + tag + unfinished, unfinished

    def flush(self) -> None:
        held, self._tags.held = self._tags.held, ""
        if self._call is None:
            self.write(held)

    def close(self, error: Exception | None = None) -> None:
        for entry in self.opened.items:
            entry.pieces.close(error)
        self.opened.close(error)

    # What the tag reader calls.

    @property
    def in_string(self) -> bool:
        return self._call is not None and self._call.parser.in_string

    def write(self, text: str) -> None:
        if text and self._call:
            self._call.write(text)
        elif text:
            self._prose("text", text)

    def open_call(self, name: str) -> None:
        self._call = self._add_call(name)

    def close_call(self) -> None:
        self._call = None

    def _prose(self, type: Literal["text", "reasoning"], text: str) -> None:
        prose = self.entries[-1] if self.entries else None
        if not (isinstance(prose, Prose) and prose.type == type):
            text = self._blank.get(type, "") + text
            if text.isspace():  # The line breaks between two calls are no part of their own.
                self._blank[type] = text
                return
            self._add(prose := Prose(self._next_id(), type))
        prose.pieces.push(text)
        self.deltas.append((prose, text))

    def _add_call(self, name: str, provider_id: str = "") -> CallAttempt:
        self._add(call := CallAttempt(self._next_id(), name, self.offers.get(name), provider_id, strict=self.strict))
        return call

    def _add(self, entry: Prose | CallAttempt | Opaque) -> None:
        if self.entries and isinstance(previous := self.entries[-1], Prose):
            previous.pieces.close()
        self._blank.clear()
        self.entries.append(entry)
        if not isinstance(entry, Opaque):
            self.opened.push(entry)

    def _next_id(self) -> str:
        return f"{self.id}.{len(self.opened.items) + 1}"

    @staticmethod
    def _as_text(entry: Prose | CallAttempt | Opaque) -> str:
        if isinstance(entry, CallAttempt):
            return f"{opening_tag(entry.name)}{entry.text}</tool_call>"
        return entry.text if isinstance(entry, Prose) and entry.type == "text" else ""
