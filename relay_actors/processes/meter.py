"""What a process has spent. Both CLIs report running totals of the whole session, resumed turns included."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import asdict

from relay_actors import Usage

# No turn uses more. A number beyond these is garbage, which would overflow the sums that Redis keeps.
_MOST_TOKENS, _MOST_DOLLARS = 10**12, 10**9


class Meter:
    """Turns running totals into amounts to spend.

    `reported` is the session's last total; `spent` is this process's share.
    """

    def __init__(self, reported: Usage) -> None:
        self.reported, self.spent = reported, Usage()
        self._ahead = self._taken = Usage()

    def add(self, usage: Usage) -> None:
        """Count usage ahead of the next total, so that a budget can stop a long turn."""
        self._ahead += usage
        self.spent += usage

    def total(self, total: Usage) -> None:
        if total == Usage():
            return
        # A total that has fallen comes from a CLI that began counting again.
        before = self.reported if total.tokens >= self.reported.tokens else Usage()
        self.spent += _beyond(total, before + self._ahead)
        self.reported, self._ahead = total, Usage()

    def take(self) -> Usage:
        """What has been spent since this was last called."""
        due, self._taken = _beyond(self.spent, self._taken), self.spent
        return due


def _beyond(usage: Usage, counted: Usage) -> Usage:
    return Usage(**{name: max(amount - getattr(counted, name), 0) for name, amount in asdict(usage).items()})


def tokens(records: Iterable[Any], *names: str) -> int:
    """The sum of the named members of the records, leaving out whatever is not a count."""
    found = (record.get(name) for record in records if isinstance(record, dict) for name in names)
    return sum(value for value in found if type(value) is int and 0 < value <= _MOST_TOKENS)


def dollars(value: Any) -> float:
    return float(value) if type(value) in (int, float) and 0 < value <= _MOST_DOLLARS else 0.0
