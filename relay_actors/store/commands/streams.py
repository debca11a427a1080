"""A plain read of any stream."""

from collections.abc import Sequence

from .base import Command

PAGE = 256
"""The most entries that a script reads at once."""


class ReadRange(Command, kw_only=True):
    script = "read_range"

    stream: str
    start: str
    stop: str
    count: int
    backwards: bool = False

    def keys(self) -> Sequence[str]:
        return (self.stream,)
