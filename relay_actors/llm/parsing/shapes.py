"""A JSON Schema, reduced to the rules that can be checked while a value is still arriving.

A shape is never stricter than its schema: keywords it does not know are left to the full validation at the end.
"""

import json
import operator
from functools import cached_property
from math import inf
from typing import Any

from referencing import Registry, Resource
from referencing.exceptions import Unresolvable

from relay_actors.llm.parsing.paths import Key

_KINDS = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
_BOUNDS = {
    "minimum": (operator.ge, "at least"),
    "maximum": (operator.le, "at most"),
    "exclusiveMinimum": (operator.gt, "greater than"),
    "exclusiveMaximum": (operator.lt, "less than"),
}
_MAX_BRANCHES = 256

_Keywords = dict[str, Any]


def kind_of(value: Any) -> str:
    return "integer" if isinstance(value, float) and value.is_integer() else _KINDS[type(value)]


class SchemaShape:
    """The alternatives that a schema allows in one place. With none, nothing may stand there."""

    def __init__(self, branches: list["Alternative"]) -> None:
        self.branches = branches
        self.kinds = frozenset().union(*(branch.kinds for branch in branches))

    @staticmethod
    def of(schema: Any) -> "SchemaShape":
        return _Document(schema).shape(schema)

    @staticmethod
    def under(branches: list["Alternative"], key: Key) -> "SchemaShape":
        if len(branches) == 1:
            return branches[0].member(key)
        return SchemaShape(list(dict.fromkeys(inner for branch in branches for inner in branch.member(key).branches)))

    def taking(self, kind: str) -> list["Alternative"]:
        return [branch for branch in self.branches if kind in branch.kinds]

    def wrong_kind(self, kind: str) -> str:
        wanted = self.kinds - {"integer"} if "number" in self.kinds else self.kinds
        return f"must be {' or '.join(sorted(wanted))}, got {kind}" if wanted else "is not allowed"

    def fault(self, value: Any) -> str | None:
        """Why no alternative takes `value`. Of an object or an array, only the kind is looked at."""
        kind, fault = kind_of(value), None
        for branch in self.branches:
            if kind in branch.kinds and (fault := branch.fault(value, kind)) is None:
                return None
        if fault and len(self.branches) > 1 and all(branch.choices for branch in self.branches):
            return _not_among([choice for branch in self.branches for choice in branch.choices or ()], value)
        return fault or self.wrong_kind(kind)


class Alternative:
    """One alternative: a schema without references or unions at its top."""

    def __init__(self, keywords: _Keywords, document: "_Document") -> None:
        self._keywords, self._document = keywords, document
        declared = keywords.get("type", list(_KINDS.values()))
        kinds = {declared} if isinstance(declared, str) else set(declared)
        self.choices: list[Any] | None = [keywords["const"]] if "const" in keywords else keywords.get("enum")
        if "number" in kinds:
            kinds.add("integer")
        self.kinds = frozenset(kinds if self.choices is None else kinds & set(map(kind_of, self.choices)))
        self._bounds = [
            (keywords[name], *rule) for name, rule in _BOUNDS.items() if type(keywords.get(name)) in (int, float)
        ]
        self._shortest = keywords.get("minLength", 0)
        self.longest: float = keywords.get("maxLength", inf)

    def member(self, key: Key) -> SchemaShape:
        if isinstance(key, str):
            return self._properties.get(key) or self._other_properties
        if key >= self._keywords.get("maxItems", inf):
            return NOTHING
        return self._first_items[key] if key < len(self._first_items) else self._other_items

    def fault(self, value: Any, kind: str) -> str | None:
        if kind in ("object", "array"):
            return None
        if self.choices is not None and value not in self.choices:
            return _not_among(self.choices, value)
        if kind == "string":
            if len(value) > self.longest:
                return f"must have at most {self.longest} characters, got {len(value)}"
            if len(value) < self._shortest:
                return f"must have at least {self._shortest} characters, got {len(value)}"
        elif kind in ("integer", "number"):
            for bound, holds, wording in self._bounds:
                if not holds(value, bound):
                    return f"must be {wording} {bound}, got {value}"
        return None

    def lack(self, container: Any) -> tuple[Key | None, str] | None:
        """What a closed object or array is short of."""
        if isinstance(container, dict):
            missing = [key for key in self._keywords.get("required", ()) if key not in container]
            return (missing[0], "is required") if missing else None
        fewest = self._keywords.get("minItems", 0)
        return (None, f"must have at least {fewest} items, got {len(container)}") if len(container) < fewest else None

    @property
    def defaults(self) -> dict[str, Any]:
        members = self._keywords.get("properties", {}).items()
        return {key: schema["default"] for key, schema in members if isinstance(schema, dict) and "default" in schema}

    # Members are compiled on first use, since a schema may refer to itself.

    @cached_property
    def _properties(self) -> dict[str, SchemaShape]:
        return {key: self._document.shape(schema) for key, schema in self._keywords.get("properties", {}).items()}

    @cached_property
    def _other_properties(self) -> SchemaShape:
        by_pattern = "patternProperties" in self._keywords
        return self._document.shape(by_pattern or self._keywords.get("additionalProperties", True))

    @cached_property
    def _first_items(self) -> list[SchemaShape]:
        return [self._document.shape(schema) for schema in self._keywords.get("prefixItems", ())]

    @cached_property
    def _other_items(self) -> SchemaShape:
        return self._document.shape(self._keywords.get("items", True))


class _Document:
    def __init__(self, root: Any) -> None:
        self._root = root
        self._shapes: dict[int, SchemaShape] = {}

    def shape(self, schema: Any) -> SchemaShape:
        if id(schema) not in self._shapes:
            self._shapes[id(schema)] = SchemaShape(
                [Alternative(keywords, self) for keywords in self._expand(schema, ())]
            )
        return self._shapes[id(schema)]

    def _expand(self, schema: Any, trail: tuple[int, ...]) -> list[_Keywords]:
        """Multiply out `$ref`, `allOf`, `anyOf` and `oneOf`."""
        if schema is False:
            return []
        # A nested `$id` changes what the references below it mean.
        if not isinstance(schema, dict) or id(schema) in trail or ("$id" in schema and schema is not self._root):
            return [{}]
        trail = (*trail, id(schema))
        groups = [[part] for part in schema.get("allOf", ())]
        groups += [schema[union] for union in ("anyOf", "oneOf") if union in schema]
        if "$ref" in schema:
            groups.append([self._resolve(schema["$ref"])])
        branches = [schema]
        for group in groups:
            options = [keywords for option in group for keywords in self._expand(option, trail)]
            if len(branches) * len(options) <= _MAX_BRANCHES:
                branches = [_both(branch, option) for branch in branches for option in options]
        return branches

    def _resolve(self, reference: str) -> Any:
        try:
            return Registry().resolver_with_root(Resource.opaque(self._root)).lookup(reference).contents
        except (Unresolvable, TypeError, ValueError):  # Such as an anchor. It is left to the full validation.
            return True


def _both(first: _Keywords, second: _Keywords) -> _Keywords:
    """Where both give a keyword one is dropped, which can only loosen the result."""
    merged = first | second
    merged["properties"] = first.get("properties", {}) | second.get("properties", {})
    merged["required"] = [*first.get("required", ()), *second.get("required", ())]
    merged["prefixItems"] = max(first.get("prefixItems", ()), second.get("prefixItems", ()), key=len)
    return merged


def _not_among(choices: list[Any], value: Any) -> str:
    return f"must be one of {json.dumps(choices, ensure_ascii=False)}, got {json.dumps(value, ensure_ascii=False)[:80]}"


ANYTHING = SchemaShape.of(True)
NOTHING = SchemaShape([])
