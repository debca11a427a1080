"""A payload's JSON Schema as one argument of a tool."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from referencing import Specification
from referencing.jsonschema import DRAFT202012, specification_with

_DEFINITIONS = ("$defs", "definitions")


def arguments(*required: str, **properties: Any) -> dict[str, Any]:
    """The schema of an object that has these members and no others."""
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def embedding(outer: dict[str, Any], name: str, payload: Any) -> dict[str, Any]:
    """`outer` with `payload` as its first argument, and every reference still meaning what it did."""
    if isinstance(payload, bool):  # Some clients take only objects for schemas.
        payload = {} if payload else {"not": {}}
    inner, lifted = deepcopy(dict(payload)), {}
    if "$id" not in inner:
        _move_references(inner, f"#/properties/{name}", specification_with(inner.get("$schema", ""), DRAFT202012))
        # Model providers look for definitions at the root only.
        lifted = {key: inner.pop(key) for key in ("$schema", *_DEFINITIONS) if key in inner}
    return outer | {"properties": {name: inner} | outer["properties"]} | lifted


def is_object(schema: Any) -> bool:
    return isinstance(schema, Mapping) and schema.get("type") == "object"


def _move_references(schema: Any, place: str, dialect: Specification[Any]) -> None:
    # Under an `$id`, references are relative to that part, wherever it is put.
    if not isinstance(schema, dict) or "$id" in schema:
        return
    for keyword in ("$ref", "$dynamicRef"):
        match schema.get(keyword, "").split("/"):
            case ["#", first, *_] if first in _DEFINITIONS:
                pass
            case ["#", *path]:
                schema[keyword] = "/".join([place, *path])
    for part in dialect.subresources_of(schema):
        _move_references(part, place, dialect)
