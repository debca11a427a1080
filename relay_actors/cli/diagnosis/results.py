"""What a diagnosis gives: a `Reason` for `why`, and a `Finding` for `doctor`. Their fields are the `--json` output."""

from datetime import datetime
from typing import Literal

from msgspec import Struct


class Reason(Struct, frozen=True, kw_only=True):
    """Why something waits. `summary` goes after the agent's name. `stuck` means that only a person can move it on.

    `depth` counts the agents between this one and the one that was asked about.
    """

    agent: str | None = None
    depth: int = 0
    type: str
    subject: str
    summary: str
    detail: str | None = None
    until: datetime | None = None
    stuck: bool = False
    advice: str | None = None
    command: str | None = None


Level = Literal["ok", "unknown", "warn", "fail"]


class Finding(Struct, frozen=True):
    """The outcome of a check, whose `subject` is a server, a queue or a listener.

    `fail` is work that is stuck or being lost; `warn` is a risk of it.
    """

    check: str
    level: Level
    summary: str
    advice: str | None = None
    command: str | None = None
    subject: str | None = None
