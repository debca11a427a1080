"""Commands that pause, cancel and delete agents."""

from collections.abc import Sequence
from typing import NamedTuple

from .. import keys
from .base import OnAgent, R, yes_or_no


class Control(OnAgent[R], kw_only=True):
    generation: str
    by: str | None = None
    spares: str | None = None  # It is refused for the children of the agent of that name.


class Pause(Control[None], tag="pause"):
    script = "agents/pause"


class CancelAgent(Control[bool], tag="cancel_agent", kw_only=True):
    """Gives whether it was still live. `grace` is in milliseconds."""

    script = "agents/cancel"
    result = yes_or_no

    grace: int
    reason: str | None = None


class Children(NamedTuple):
    """Each one's name and generation, and the cursor of the next page, if there is one."""

    children: list[tuple[str, str]]
    next: str | None


class ReadChildren(OnAgent[Children], kw_only=True):
    script = "agents/read_children"

    cursor: str

    def result(self, cursor: str, flat: list[str]) -> Children:
        listed = (member.rpartition("\t")[::2] for member in flat[::2])
        return Children([each for each in listed if each[1]], None if str(cursor) == "0" else str(cursor))


class Delete(OnAgent[None], kw_only=True):
    """If it is only `checking`, it is refused as it would be, and erases nothing.

    The archive is to erase its log, and the logs in `chains`. The first is its own, if it was found only `archived`.
    """

    script = "agents/delete"

    kind: str
    generation: str
    checking: bool = False
    archived: bool = False
    chains: list[str] = []

    def keys(self) -> Sequence[str]:
        return *keys.lanes(keys.ready(self.kind)), keys.snapshot(self.agent), *keys.agent(self.agent)


class ForgetAnswer(OnAgent[None], kw_only=True):
    script = "agents/forget_answer"

    question: str

    def keys(self) -> Sequence[str]:
        return (keys.answered(self.question),)
