"""pydantic's errors, in our wording."""

import re
from ast import literal_eval
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from ...errors import Issue
from ..messages import MAX_ISSUES, REQUIRED, UNKNOWN_FIELD, Path, issue, show, violation

_LIMITS = {
    "greater_than": "exclusiveMinimum",
    "greater_than_equal": "minimum",
    "less_than": "exclusiveMaximum",
    "less_than_equal": "maximum",
    "multiple_of": "multipleOf",
    "string_too_short": "minLength",
    "string_too_long": "maxLength",
    "string_pattern_mismatch": "pattern",
}
_TYPES = {
    "integer": ("int_type", "int_parsing", "int_from_float"),
    "number": ("float_type", "float_parsing"),
    "boolean": ("bool_type", "bool_parsing"),
    "string": ("string_type", "bytes_type"),
    "null": ("none_required",),
    "array": ("list_type", "tuple_type", "set_type", "frozen_set_type"),
    "object": ("dict_type", "model_type", "model_attributes_type", "dataclass_type", "dataclass_exact_type"),
}
_TYPE_OF = {error: name for name, errors in _TYPES.items() for error in errors}
_FORMATS = {"datetime": "date-time", "date": "date", "time_delta": "duration", "time": "time", "uuid": "uuid"}
_FORMAT_OF = {f"{stem}_{end}": name for stem, name in _FORMATS.items() for end in ("type", "parsing")}
# pydantic gives the choices only as prose: 'a', 2 or None.
_CHOICE = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|(?<!\w)(?:-?\d+(?:\.\d+)?|None|True|False)\b""")
_MISSING = ("missing", "missing_argument")


def issues_of(error: ValidationError, document: Any, hide_input: bool) -> Iterator[Issue]:
    details = error.errors(include_url=False)[: MAX_ISSUES * 10]
    located = [(_locate(detail, document), detail) for detail in details]
    # Each member of a union complains. Those that wanted another JSON type are one complaint, or none.
    wanted: dict[Path, dict[str, None]] = defaultdict(dict)
    for path, detail in located:
        if detail["type"] in _TYPE_OF:
            wanted[path][_TYPE_OF[detail["type"]]] = None
    closer = {path[:end] for path, d in located for end in range(len(path) + (d["type"] not in _TYPE_OF))}
    for path, detail in located:
        if detail["type"] not in _TYPE_OF:
            message = _message(detail)
        elif path in wanted and path not in closer:
            message = str(violation("type", list(wanted.pop(path)), detail["input"]))
        else:
            continue
        if hide_input:
            message = message.partition(", got ")[0]
        yield issue(path, f"has a key that {message}" if "[key]" in detail["loc"] else message)


def _locate(detail: ErrorDetails, node: Any) -> Path:
    """pydantic's location, without the names of union members that it mixes in."""
    steps = detail["loc"]
    missing = steps[-1:] if detail["type"] in _MISSING else ()
    if "[key]" in steps:
        steps = steps[: steps.index("[key]") - 1]
    path: list[str | int] = []
    for step in steps[: len(steps) - len(missing)]:
        if _has(node, step):
            node = node[step]
            path.append(step)
    return (*path, *missing)


def _has(node: object, step: str | int) -> bool:
    if isinstance(node, list):
        return isinstance(step, int) and step < len(node)
    return isinstance(node, dict) and step in node


def _message(detail: ErrorDetails) -> str:
    kind, value, context = detail["type"], detail["input"], detail.get("ctx", {})
    if kind in _MISSING:
        return REQUIRED
    if kind in ("extra_forbidden", "unexpected_keyword_argument"):
        return UNKNOWN_FIELD
    if kind in _LIMITS:
        return str(violation(_LIMITS[kind], next(iter(context.values())), value))
    if kind in ("too_short", "too_long"):
        bound = "min" if kind == "too_short" else "max"
        unit = "Properties" if isinstance(value, dict) else "Length" if isinstance(value, str) else "Items"
        return str(violation(bound + unit, context[f"{bound}_length"], value))
    if kind in _FORMAT_OF:
        return str(violation("format", _FORMAT_OF[kind], value))
    if kind == "base64_parsing":
        return str(violation("format", "base64 string", value))
    if kind in ("literal_error", "enum"):
        return str(violation("enum", list(map(literal_eval, _CHOICE.findall(context["expected"]))), value))
    if kind in ("value_error", "assertion_error") and "error" in context:
        return f"is invalid: {context['error']}"
    _, should, rest = detail["msg"].partition(" should ")
    return f"must {rest}, got {show(value)}" if should else f"is invalid: {detail['msg']}"
