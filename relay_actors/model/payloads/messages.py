"""Error messages: the same words whichever library found the error. Rules go by their JSON Schema keywords."""

import json
import reprlib
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice
from typing import Any, TypeAlias

from ..errors import InvalidPayload, Issue

Path: TypeAlias = tuple[str | int, ...]

MAX_ISSUES = 20
_ISSUES_IN_MESSAGE = 3

_TYPES = {"array": "an array", "integer": "an integer", "object": "an object", "null": "null"}
_BOUNDS = {
    "minimum": "at least",
    "maximum": "at most",
    "exclusiveMinimum": "greater than",
    "exclusiveMaximum": "less than",
    "multipleOf": "a multiple of",
}
_UNITS = {"Length": "character", "Items": "item", "Properties": "key"}

REQUIRED = "is required"
UNKNOWN_FIELD = "is not a known field"


def violation(keyword: str, rule: Any, value: Any) -> str | None:
    """Say how `value` breaks a keyword, such as "must be at most 100, got 140"; None for a keyword not known here."""
    if keyword.startswith(("min", "max")) and (unit := _UNITS.get(keyword[3:])):
        bound = "at least" if keyword.startswith("min") else "at most"
        got = f", got {len(value)}" if hasattr(value, "__len__") else ""
        return f"must have {bound} {rule} {unit}{'' if rule == 1 else 's'}{got}"
    if keyword in _BOUNDS:
        wanted = f"be {_BOUNDS[keyword]} {str(rule).removesuffix('.0')}"
    elif keyword == "type":
        wanted = "be " + " or ".join(_TYPES.get(name, f"a {name}") for name in as_list(rule))
    elif keyword == "const" or (keyword == "enum" and len(rule) == 1):
        wanted = f"be {show(rule if keyword == 'const' else rule[0])}"
    elif keyword == "enum":
        wanted = f"be one of {', '.join(map(show, rule[:10]))}{', ...' if len(rule) > 10 else ''}"
    elif keyword == "pattern":
        wanted = f"match the pattern {rule}"
    elif keyword == "format":
        wanted = f"be a valid {rule}"
    else:
        return None
    return f"must {wanted}, got {show(value)}"


def as_list(rule: Any) -> list[Any]:
    """Several keywords take either one rule or a list of them."""
    return rule if isinstance(rule, list) else [rule]


def unknown_field(key: str, candidates: Iterable[str]) -> str:
    by_lower = {name.lower(): name for name in candidates}
    nearest = get_close_matches(key[:100].lower(), by_lower, n=1)
    return f"{UNKNOWN_FIELD} (did you mean {show(by_lower[nearest[0]])}?)" if nearest else UNKNOWN_FIELD


def show(value: Any) -> str:
    """A short, printable form of a value: JSON's spelling where it has one."""
    if isinstance(value, (dict, list)):
        return "an object" if isinstance(value, dict) else "an array"
    if type(value) is str:
        return _quote(value if len(value) <= 60 else value[:57] + "...")
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, int) and value.bit_length() > 256:
        return "a very large integer"
    return _short.repr(value)


def name_of(form: Any) -> str:
    return form.__name__ if isinstance(form, type) else repr(form).replace("typing.", "")


def issue(path: Iterable[str | int], message: str) -> Issue:
    return Issue("$" + "".join(map(_step, path)), message)


def invalid(issues: Iterable[Issue]) -> InvalidPayload:
    kept = list(dict.fromkeys(islice(issues, MAX_ISSUES)))
    message = "; ".join(map(str, kept[:_ISSUES_IN_MESSAGE]))
    return InvalidPayload(message + ("; and more" if len(kept) > _ISSUES_IN_MESSAGE else ""), kept)


def refuse_any(issues: Iterable[Issue]) -> None:
    if found := list(islice(issues, MAX_ISSUES)):
        raise invalid(found)


def invalid_at(path: Path, message: str) -> InvalidPayload:
    return invalid([issue(path, message)])


def nested_at(path: Path, error: InvalidPayload) -> InvalidPayload:
    """The same issues, for a value that lies at `path` in a larger one."""
    return invalid(Issue(issue(path, "").path + inner.path[1:], inner.message) for inner in error.issues)


def _step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    return f".{step}" if step.isidentifier() and len(step) <= 60 else f"[{show(step)}]"


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).encode(errors="backslashreplace").decode()


_short = reprlib.Repr()
_short.maxother = 80
