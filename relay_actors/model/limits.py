"""Caps that hold across the whole fleet."""

import re
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass

from .names import check_name

# Lua counts in doubles. Nobody can tell these from more, or from longer.
_MOST, _LONGEST = 10**14, 1000 * 365 * 86400.0
_RATE = re.compile(r"\s*(\d{1,100})\s*/\s*(\d+(?:\.\d+)?)?\s*([a-z]+)\s*")
_UNITS = {
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
}


@dataclass(frozen=True, slots=True)
class Limit:
    """A cap shared by everything that names it: at most `concurrency` at once, and `rate` starts in any window."""

    name: str
    _: KW_ONLY
    concurrency: int | None = None
    rate: str | None = None

    def __post_init__(self) -> None:
        check_name(self.name, "a limit's name")
        if self.concurrency is None and self.rate is None:
            raise ValueError(f"the limit {self.name!r} needs a concurrency, a rate or both")
        if self.concurrency is not None and (not isinstance(self.concurrency, int) or self.concurrency < 1):
            raise ValueError(f"concurrency must be a whole number, 1 or more, got {self.concurrency!r}")
        if self.rate is not None:
            parse_rate(self.rate)


def parse_rate(rate: str) -> tuple[int, float]:
    """`"100/min"` or `"5/10s"` as a count and a window in seconds."""
    match = _RATE.fullmatch(rate.lower()) if isinstance(rate, str) else None
    if match and match[3] in _UNITS and int(match[1]) and (window := float(match[2] or 1) * _UNITS[match[3]]):
        return min(int(match[1]), _MOST), min(window, _LONGEST)
    raise ValueError(f'rate must read like "100/min", "5/10s" or "1000/hour", got {rate!r}')


def check_agreement(limits: Iterable[Limit]) -> None:
    first: dict[str, Limit] = {}
    for limit in limits:
        if first.setdefault(limit.name, limit) != limit:
            raise ValueError(f"the limit {limit.name!r} is defined twice, differently: {first[limit.name]} and {limit}")


def limits_of(
    owner: str, concurrency: int | None, rate: str | None, limit: Limit | Iterable[Limit] | None
) -> tuple[Limit, ...]:
    """All the caps on one thing, in the order to take them: its own, then shared ones by name, so none deadlock."""
    own = [] if concurrency is None and rate is None else [Limit(owner, concurrency=concurrency, rate=rate)]
    shared = [] if limit is None else [limit] if isinstance(limit, Limit) else list(limit)
    if not all(isinstance(item, Limit) for item in shared):
        raise TypeError(f"limit must be a Limit or a list of them, got {limit!r}")
    return (*own, *sorted(set(shared), key=lambda item: item.name))
