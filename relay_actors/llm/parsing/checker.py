"""Checks each member against the schema at the moment it closes."""

from math import inf
from typing import Any

from relay_actors.llm.parsing.builder import Guide
from relay_actors.llm.parsing.coercion import coerce, narrow
from relay_actors.llm.parsing.paths import Key
from relay_actors.llm.parsing.shapes import ANYTHING, Alternative, SchemaShape

_LONGEST_QUOTED_SCALAR = 64


class Checker(Guide):
    def __init__(self, root: SchemaShape) -> None:
        self._root = root
        self._open: list[list[Alternative]] = []  # For each open container, the alternatives that it may still be.

    def enter(self, key: Key | None, kind: str) -> str | None:
        shape = self._shape(key)
        branches = shape.taking(kind)
        self._open.append(branches or ANYTHING.branches)
        return None if branches else shape.wrong_kind(kind)

    def scalar(self, key: Key | None, value: Any) -> tuple[Any, str | None]:
        if key is not None:
            self._open[-1] = narrow(self._open[-1], key, value)
        shape = self._shape(key)
        # Under an undecided union the right type is not known yet; the parser converts these at the end.
        converted = coerce(value, shape, len(self._open))
        fault = shape.fault(converted)
        return converted if key is None or len(self._open[-1]) == 1 else value, fault

    def leave(self, container: Any) -> tuple[Key | None, str] | None:
        lacks = [branch.lack(container) for branch in self._open.pop()]
        return lacks[0] if all(lacks) else None

    def longest_string(self, key: Key | None) -> float:
        return max(map(_longest_string, self._shape(key).branches), default=0)

    def _shape(self, key: Key | None) -> SchemaShape:
        return self._root if key is None else SchemaShape.under(self._open[-1], key)


def _longest_string(branch: Alternative) -> float:
    if "string" not in branch.kinds:
        return inf if branch.kinds & {"object", "array"} else _LONGEST_QUOTED_SCALAR
    if branch.choices is not None:
        return max(len(choice) for choice in branch.choices if isinstance(choice, str))
    return branch.longest
