"""An agent's state, and what it waits for, in a few words."""

from collections.abc import Sequence

from relay_actors import Status, Wait

from .lines import Line, Tone, paint
from .wording import cut

_TONES: dict[str, Tone] = {
    "running": "good",
    "parked": "plain",
    "completed": "faint",
    "released": "faint",
    "queued": "warn",
}
_SHOWN = 2


def state(status: Status) -> Line:
    """For an agent that has exited, the cause."""
    word = status.cause or status.state
    return paint(word, _TONES.get(word, "bad"))


def waits(waiting_on: Sequence[Wait]) -> str:
    words = [f"{wait.type}: {cut(wait.subject, 50)}" for wait in waiting_on[:_SHOWN]]
    return ", ".join(words) + (", ..." if len(waiting_on) > _SHOWN else "")
