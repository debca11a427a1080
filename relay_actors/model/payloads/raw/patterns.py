"""Patterns from JSON Schemas: with Unicode classes, and never running for long."""

from contextvars import ContextVar
from functools import lru_cache
from time import thread_time

import regex

from ...errors import InvalidSchema
from ..messages import invalid_at, show

# One budget for a whole payload, or many slow strings would add up. Matches earn time, so many quick ones do not.
_BUDGET = 0.25
_EARNED_BY_MATCH = 20e-6
_MAX_UNROLLED = 100_000

_TOKEN = regex.compile(r"\\.|\[\^?(?:\\.|[^\]\\])*\]|\{(\d+)(?:,\d*)?\}|.", regex.DOTALL)

_seconds_left: ContextVar[float] = ContextVar("seconds_left")


def start_budget() -> None:
    _seconds_left.set(_BUDGET)


def matches(pattern: str, text: str) -> bool:
    search, left, start = compiled(pattern).search, _seconds_left.get(), thread_time()
    try:
        found = search(text, timeout=max(left, 0))
    except (TimeoutError, MemoryError):
        # Raised past the validator: as an ordinary mismatch, `not` would turn it into a pass.
        raise invalid_at((), f"holds {show(text)}, which takes too long to match against {pattern}") from None
    _seconds_left.set(left - (thread_time() - start) + _EARNED_BY_MATCH)
    return found is not None


@lru_cache(maxsize=1024)
def compiled(pattern: str) -> regex.Pattern[str]:
    tokens = list(_TOKEN.finditer(pattern))
    try:
        if _unrolled_size(tokens) > _MAX_UNROLLED:
            raise ValueError("it repeats too much")
        # In JSON Schema, unlike Python, `$` does not match before a final newline.
        return regex.compile("".join(r"\Z" if t[0] == "$" and "(?m" not in pattern else t[0] for t in tokens))
    except (regex.error, ValueError) as error:
        raise InvalidSchema(f"the pattern {show(pattern)} cannot be used: {error}") from None


def _unrolled_size(tokens: list[regex.Match[str]]) -> int:
    """Compiling has no timeout, and writes out every required repeat: `(a{9999}){9999}` would take gigabytes."""
    groups, last = [0], 0
    for token in tokens:
        if token[0] == "(":
            groups.append(0)
        elif token[1]:
            repeated = min(last * max(int(token[1]), 1), _MAX_UNROLLED + 1)
            groups[-1] += repeated - last
            last = repeated
        else:
            last = groups.pop() if token[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return sum(groups)
