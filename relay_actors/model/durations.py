"""Durations: seconds or a `timedelta` on the way in, and one backoff curve."""

import random
from datetime import timedelta

Duration = float | timedelta
"""Seconds, or a `timedelta`."""

# Due times pass through Lua, which prints 14 digits of milliseconds.
_LONGEST = timedelta(days=365 * 1000).total_seconds()


def seconds(duration: Duration, what: str) -> float:
    value = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise TypeError(f"{what} must be seconds or a timedelta, got {duration!r}")
    if not value >= 0:
        raise ValueError(f"{what} must be zero or more, got {duration!r}")
    return min(float(value), _LONGEST)


def optional_seconds(duration: Duration | None, what: str) -> float | None:
    return None if duration is None else seconds(duration, what)


def milliseconds(duration: Duration, what: str) -> int:
    return round(seconds(duration, what) * 1000)


def optional_milliseconds(duration: Duration | None, what: str) -> int | None:
    return None if duration is None else milliseconds(duration, what)


def backoff(first: float, failures: int, longest: float = 60.0) -> float:
    """The pause after that many failures. It doubles, with jitter so that neighbours do not return together."""
    return min(first * 2.0 ** min(failures - 1, 32), max(first, longest)) * random.uniform(1.0, 1.25)
