"""What a process is told at the start of a turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from relay_actors import Schema
from relay_actors.protocols.front_end import FrontEnd

JSON: Schema[Any] = Schema.of(Any)

_RECAP = "This conversation began in a session that is gone. This is what was said:"
_INTERRUPTED = "You were interrupted while working on what follows. Check what is done already, and go on from there."
_STOPPED = "The user stopped you before you had finished with this:"
_ATTACHED = "The user attached {} file(s) to this message. Read each with read_attachment, of the relay MCP server."
_SUBMIT = "Give your result by calling the submit_result tool of the relay MCP server. Text is not taken as a result."


@dataclass(frozen=True, slots=True)
class TurnInput:
    """What a turn is asked. `input` is JSON.

    `earlier` has the input and the answer of each turn before this one, of which the last `stopped` were stopped.
    """

    input: Any
    wants_result: bool
    earlier: Sequence[tuple[Any, str | None]]
    stopped: int = 0
    front_end: FrontEnd = FrontEnd()  # noqa: RUF009 (it is frozen)


def as_json(input: Any) -> str:
    return JSON.encode(input).decode()


def prompt_for(turn: TurnInput, resuming: bool, interrupted: bool) -> str:
    """For a model. One that cannot resume its own session is given the gist of it."""
    parts = []
    if turn.earlier and not resuming:
        parts += [
            _RECAP,
            *(f"User: {_as_text(input)}\n\nYou: {answer or ''}" for input, answer in turn.earlier),
            "Now:",
        ]
    elif turn.stopped:  # The stop may have come before the session had the message.
        parts += [_STOPPED, *(_as_text(input) for input, _ in turn.earlier[-turn.stopped :]), "Now:"]
    if interrupted:
        parts.append(_INTERRUPTED)
    parts += [*filter(None, [turn.front_end.instructions()]), _as_text(turn.input)]
    if attachments := turn.front_end.attachments:
        parts.append(_ATTACHED.format(len(attachments)))
    if turn.wants_result:
        parts.append(_SUBMIT)
    return "\n\n".join(parts)


def _as_text(input: Any) -> str:
    return input if isinstance(input, str) else as_json(input)
