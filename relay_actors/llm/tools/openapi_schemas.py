"""Turns the schemas of an OpenAPI document into self-contained JSON Schema."""

import re
from collections.abc import Mapping
from typing import Any

from referencing import Registry, Resource
from referencing.exceptions import Unresolvable

_ONE = {"items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames"}
_LIST = {"allOf", "anyOf", "oneOf", "prefixItems"}
_MAP = {"properties", "patternProperties", "dependentSchemas"}
_OPENAPI_ONLY = {"nullable", "discriminator", "xml", "externalDocs", "example"}


def resolve(api: Mapping[str, Any], node: Any) -> Any:
    """Follow references to a parameter, a body or a path item."""
    seen = set()
    while "$ref" in node:
        if node["$ref"] in seen:
            raise ValueError(f"{node['$ref']} refers to itself")
        seen.add(node["$ref"])
        node = _target(api, node["$ref"])
    return node


def _target(api: Mapping[str, Any], reference: str) -> Any:
    try:
        return Registry().resolver_with_root(Resource.opaque(api)).lookup(reference).contents
    except Unresolvable:
        raise ValueError(f"{reference} is not in the document, and is not fetched; bundle the document first") from None


class Schemas:
    """Converts one operation's schemas, gathering in `used` only the definitions that they reach."""

    def __init__(self, api: Mapping[str, Any]) -> None:
        self._api = api
        self._names: dict[str, str] = {}
        self.used: dict[str, Any] = {}

    def convert(self, schema: Any) -> Any:
        if not isinstance(schema, Mapping):
            return schema
        converted = {
            key: self._keyword(key, value)
            for key, value in schema.items()
            if key not in _OPENAPI_ONLY and not key.startswith("x-")
        }
        # What OpenAPI 3.0 spells its own way.
        for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
            if isinstance(converted.get(exclusive), bool) and converted.pop(exclusive) and bound in converted:
                converted[exclusive] = converted.pop(bound)
        if isinstance(converted.get("required"), list):
            read_only = {name for name, member in converted.get("properties", {}).items() if _is_read_only(member)}
            converted["required"] = [name for name in converted["required"] if name not in read_only]
        return {"anyOf": [converted, {"type": "null"}]} if schema.get("nullable") else converted

    def _keyword(self, key: str, value: Any) -> Any:
        if key == "$ref":
            return f"#/$defs/{self._define(value)}"
        if key in _LIST:
            return [self.convert(schema) for schema in value]
        if key in _MAP:
            return {name: self.convert(schema) for name, schema in value.items()}
        return self.convert(value) if key in _ONE else value

    def _define(self, reference: str) -> str:
        if reference not in self._names:
            name = re.sub(r"\W", "_", reference.rpartition("/")[2])
            while name in self._names.values():
                name += "_"
            self._names[reference] = name  # Before converting, since a schema may refer to itself.
            self.used[name] = self.convert(_target(self._api, reference))
        return self._names[reference]


def _is_read_only(schema: Any) -> bool:
    return isinstance(schema, Mapping) and bool(schema.get("readOnly"))
