"""The outcome of one of `doctor`'s checks."""

from typing import Literal

from msgspec import Struct

Level = Literal["ok", "unknown", "warn", "fail"]


class Finding(Struct, frozen=True):
    """`fail` is work that is stuck or being lost; `warn` is a risk of it. `subject` is a server, queue or listener."""

    check: str
    level: Level
    summary: str
    advice: str | None = None
    command: str | None = None
    subject: str | None = None
