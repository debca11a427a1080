"""An agent's state, what it waits for and what answer it wants, in a few words."""

from collections.abc import Sequence

from relay_actors import Question, Status, Wait

from .lines import SafeLine, Tone, paint
from .wording import cut, payload

_TONES: dict[str, Tone] = {
    "running": "good",
    "parked": "plain",
    "completed": "faint",
    "released": "faint",
    "queued": "warn",
}
_SHOWN = 2


def state(status: Status) -> SafeLine:
    """For an agent that has exited, the cause."""
    word = status.cause or status.state
    return paint(word, _TONES.get(word, "bad"))


def waits(waiting_on: Sequence[Wait]) -> str:
    words = [f"{wait.type}: {cut(wait.subject, 50)}" for wait in waiting_on[:_SHOWN]]
    return ", ".join(words) + (", ..." if len(waiting_on) > _SHOWN else "")


def wanted(question: Question) -> str:
    match question.schema:
        case {"enum": choices}:
            return " or ".join(each if isinstance(each, str) else payload(each) for each in choices)
        case {"type": "boolean"}:
            return "yes or no"
        case {"type": "string", **rest} if all(str(key).startswith("x-") for key in rest):
            return "text"
    return f"JSON that fits {payload(question.schema, None)}"
