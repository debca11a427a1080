"""`Draft`: what an agent or an actor has done since its last commit. All of it is recorded, or none."""

from typing import Any

from ..model.events.entries import Fields
from ..model.usage import Usage
from ..store.commands.base import BUDGET, Effect, encode, flatten
from ..store.commands.calls import Report
from ..store.commands.ownership import Commit, LogEntry
from ..store.heads import add_usage
from ..store.ids import Dependant

_BLANK = Commit()


class Draft:
    """It does no I/O, so a replay that commits nothing uses it too."""

    __slots__ = ("_bytes", "_commit")

    def __init__(self) -> None:
        self._commit, self._bytes = Commit(), 0

    @property
    def full(self) -> bool:
        """What can wait for the next commit should."""
        return self._bytes >= BUDGET

    @property
    def dirty(self) -> bool:
        return self._commit != _BLANK

    @property
    def turns(self) -> int:
        return len(self._commit.turns)

    def take(self) -> Commit:
        """All that it holds. It is blank again."""
        commit, self._commit, self._bytes = self._commit, Commit(), 0
        return commit

    def append(self, fields: Fields, public: bool = False) -> None:
        """Add an entry to the log, and if it is `public` to the feed."""
        self._commit.entries.append(LogEntry(flatten(fields), public))
        self._bytes += sum(map(len, fields.values()))
        if fields["type"] == "message.replied":
            self._commit.replies.append(fields["message_id"])

    def emit(self, effect: Effect[Any]) -> None:
        self._commit.effects.append(text := encode(effect).decode())
        self._bytes += len(text)

    def undo_at_exit(self, operation: str, effect: Effect[Any] | None) -> None:
        """Have any exit emit `effect`, even one from outside, unless the operation has had its outcome by then."""
        self._commit.undo[operation] = encode(effect).decode() if effect else ""

    def attach(self, dependant: Dependant) -> None:
        """This agent's exit is to release that child, or to cancel that call."""
        self._commit.children.append(dependant)

    def consume(self, position: str, *, is_mail: bool) -> None:
        """Remove an inbox entry that the log now covers. Messages and calls are mail, which `max_inbox` counts."""
        self._commit.taken.append(position)
        self._commit.mail_taken += is_mail

    def open_question(self, id: str, operation: str, asked: Fields, timeout_ms: int | None) -> None:
        expiry = {} if timeout_ms is None else {"timeout": timeout_ms}
        self._commit.questions.append({"id": id, "op": operation, **asked, **expiry})

    def close_question(self, id: str) -> None:
        self._commit.closed.append(id)

    def start_timer(self, operation: str, milliseconds: int) -> None:
        self._commit.timers[operation] = milliseconds

    def stop_timer(self, operation: str) -> None:
        self._commit.stopped.append(operation)

    def spend(self, usage: Usage, model: str | None) -> None:
        add_usage(self._commit, usage, model)

    def report(self, turn: Report) -> None:
        """An actor's answer to a call, or its progress on one."""
        self._commit.turns.append(turn)
        self._bytes += len(turn.input) + sum(map(len, (turn.outcome or {}).values()))

    def set_headers(self, headers: str) -> None:
        self._commit.headers = headers

    def set_chat_turn(self, operation: str | None) -> None:
        """Name the operation that a stop of the running turn is for. None says that the chat is between turns."""
        self._commit.chat_turn = operation or "-"

    def note_advance(self) -> None:
        """It has got somewhere, so whatever crashed its workers before was not its doing."""
        self._commit.advanced = True

    def wait_in(self, section: str) -> None:
        """It is being handed over, and is to wait in that section of its queue."""
        self._commit.section = section

    def exit(self, fields: Fields) -> None:
        self._commit.exit = fields
