"""Converts values to the types a schema asks for, only where nothing is lost by it."""

from decimal import Decimal, InvalidOperation
from typing import Any

from relay_actors.llm.parsing.builder import MAX_DEPTH, Builder, Guide
from relay_actors.llm.parsing.literals import JSON_NUMBER
from relay_actors.llm.parsing.shapes import Alternative, SchemaShape, kind_of

_WORDS = {"true": True, "false": False, "null": None, "None": None, "True": True, "False": False}
_EXACT_FLOATS = 2**53
_ONLY_TEXT = frozenset(["string"])
_MOST_WRAPPINGS = 3


def coerce(value: Any, shape: SchemaShape, depth: int = 0) -> Any:
    """`value` converted, or the same object if it is a scalar that needs no conversion or has none."""
    if isinstance(value, str) and shape.kinds != _ONLY_TEXT and shape.fault(value):
        value = _unquote(value, shape)
    if isinstance(value, float) and "number" not in shape.kinds and "integer" in shape.kinds:
        return int(value) if value.is_integer() and abs(value) < _EXACT_FLOATS else value
    if not isinstance(value, dict | list) or depth >= MAX_DEPTH or not (branches := shape.taking(kind_of(value))):
        return value
    if isinstance(value, list):
        return [coerce(item, SchemaShape.under(branches, index), depth + 1) for index, item in enumerate(value)]
    branches = _fitting(branches, value)
    return {key: coerce(member, SchemaShape.under(branches, key), depth + 1) for key, member in value.items()}


def with_defaults(value: Any, shape: SchemaShape) -> Any:
    """A valid `value`, with the `default` that its schema gives for each member that it leaves out."""
    if isinstance(value, list) and (branches := shape.taking("array")):
        return [with_defaults(item, SchemaShape.under(branches, index)) for index, item in enumerate(value)]
    if isinstance(value, dict) and (branches := _fitting(shape.taking("object"), value)):
        given = {key: with_defaults(member, SchemaShape.under(branches, key)) for key, member in value.items()}
        defaults = branches[0].defaults if len(branches) == 1 else {}
        return given | {key: default for key, default in defaults.items() if key not in given}
    return value


def _fitting(branches: list[Alternative], value: dict[str, Any]) -> list[Alternative]:
    for key, member in value.items():
        branches = narrow(branches, key, member)
    return [branch for branch in branches if not branch.lack(value)] or branches


def narrow(branches: list[Alternative], key: str | int, value: Any) -> list[Alternative]:
    """The alternatives of a union that are left once it has this member. A tag leaves one."""
    if len(branches) == 1 or isinstance(value, dict | list):
        return branches
    return [branch for branch in branches if _takes(branch.member(key), value)] or branches


def _takes(shape: SchemaShape, value: Any) -> bool:
    if isinstance(value, str) and shape.fault(value):
        value = _unquote(value, shape)
    return shape.fault(value) is None


def _unquote(text: str, shape: SchemaShape) -> Any:
    """What `text` spells from its first character to its last, if `shape` takes that kind. Otherwise `text`."""
    value = text
    try:
        for _ in range(_MOST_WRAPPINGS):
            if not isinstance(value := _spelled(value.strip()), str):
                break
    except (ValueError, InvalidOperation):
        return text
    if isinstance(value, str) or kind_of(value) not in shape.kinds:
        return text
    return text if "string" in shape.kinds and shape.fault(value) else value


def _spelled(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if number := JSON_NUMBER.fullmatch(text):
        if not number.lastindex:
            return int(text)
        if Decimal(repr(float(text))) == Decimal(text):
            return float(text)
    elif text.startswith(("{", "[", '"')):
        builder = Builder(Guide())
        if builder.lexer.scan(text, 0) == len(text) and builder.complete and not builder.syntax_errors:
            return builder.snapshot()
    raise ValueError(text)
