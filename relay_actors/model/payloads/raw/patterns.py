"""Patterns from JSON Schemas: read as ECMA-262 reads them, and never running for long.

A type's pattern is not ECMA-262's: in its portable schema, as in its library, a digit or a letter may be of any script.
"""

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

_ESCAPE = r"\\u\{\w+\}|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\k<\w+>|\\c[A-Za-z]|\\."
_TOKEN = regex.compile(_ESCAPE + r"|\[\^?(?:\\.|[^\]\\])*\]|\{(\d+)(?:,\d*)?\}|.", regex.DOTALL)

_seconds_left: ContextVar[float] = ContextVar("seconds_left")
_is_ecma: ContextVar[bool] = ContextVar("is_ecma")

# The first and last character of each range.
_CLASSES = {
    "d": ["09"],
    "w": ["09", "AZ", "__", "az"],
    "s": ["\t\r", "  ", "\xa0\xa0", "\u1680\u1680", "\u2000\u200a", "\u2028\u2029"]
    + [each * 2 for each in "\u202f\u205f\u3000\ufeff"],
}
_WORD = "[0-9A-Z_a-z]"
_BOUNDARY = f"(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD})"
_SPELLINGS = {"[^]": "(?s:.)", "[]": "(?!)", r"\b": f"(?:{_BOUNDARY})", r"\B": f"(?!{_BOUNDARY})"}


def start_matching(*, ecma: bool) -> None:
    """Before each payload."""
    _seconds_left.set(_BUDGET)
    _is_ecma.set(ecma)


def matches(pattern: str, text: str) -> bool:
    search, left, start = compiled(pattern, _is_ecma.get()).search, _seconds_left.get(), thread_time()
    try:
        found = search(text, timeout=max(left, 0))
    except (TimeoutError, MemoryError):
        # Raised past the validator: as an ordinary mismatch, `not` would turn it into a pass.
        raise invalid_at((), f"holds {show(text)}, which takes too long to match against {pattern}") from None
    _seconds_left.set(left - (thread_time() - start) + _EARNED_BY_MATCH)
    return found is not None


@lru_cache(maxsize=1024)
def compiled(pattern: str, ecma: bool) -> regex.Pattern[str]:
    tokens = list(_TOKEN.finditer(pattern))
    try:
        if _unrolled_size(tokens) > _MAX_UNROLLED:
            raise ValueError("it repeats too much")
        # In JSON Schema, unlike Python, `$` does not match before a final newline.
        spellings = {} if "(?m" in pattern else {"$": r"\Z"}
        if ecma and "(?s" not in pattern:
            spellings["."] = r"[^\n\r\u2028\u2029]"
        return regex.compile("".join(spellings.get(t[0]) or (_from_ecma(t[0]) if ecma else t[0]) for t in tokens))
    except (regex.error, ValueError) as error:
        raise InvalidSchema(f"the pattern {show(pattern)} cannot be used: {error}") from None


def _from_ecma(token: str) -> str:
    if token in _SPELLINGS:
        return _SPELLINGS[token]
    if token[1:].lower() in _CLASSES and token[0] == "\\":
        token = f"[{token}]"
    return regex.sub(_ESCAPE, lambda found: _escape(found[0]), token)


def _escape(escape: str) -> str:
    """A class, such as that of digits, is spelled as it would be between brackets."""
    letter, rest = escape[1], escape[2:]
    if ranges := _CLASSES.get(letter.lower()):
        edges = [edge for ends in ranges for edge in (ord(ends[0]), ord(ends[1]) + 1)]
        edges = [0, *edges, 0x110000] if letter.isupper() else edges
        return "".join(rf"\U{start:08x}-\U{end - 1:08x}" for start, end in zip(edges[::2], edges[1::2], strict=True))
    if not rest:
        return escape
    if letter == "k":
        return f"(?P={rest[1:-1]})"
    if letter == "c":
        return rf"\x{ord(rest) % 32:02x}"
    code = int(rest[1:-1], 16) if rest[0] == "{" else ord(bytes.fromhex(rest.replace(r"\u", "")).decode("utf-16-be"))
    return rf"\U{code:08x}"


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
