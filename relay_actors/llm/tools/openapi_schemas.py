"""Turns the schemas of an OpenAPI document into self-contained JSON Schema."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import urljoin

from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

_ONE = {"items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames"}
_ONE |= {"unevaluatedItems", "unevaluatedProperties", "contentSchema"}
_LIST = {"allOf", "anyOf", "oneOf", "prefixItems"}
_MAP = {"properties", "patternProperties", "dependentSchemas"}
_OPENAPI_ONLY = {"nullable", "discriminator", "xml", "externalDocs", "example"}
# Every reference is rewritten to point into the tool's own definitions, so nothing needs these any more.
_FOR_REFERENCES = {"$id", "$schema", "$anchor", "$defs", "definitions"}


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
        raise _absent(reference) from None


def _absent(reference: str) -> ValueError:
    return ValueError(f"{reference} is not in the document, and is not fetched; bundle the document first")


class Schemas:
    """Converts one operation's schemas, gathering in `used` only the definitions that they reach.

    `base` is always the `$id` that a schema's references are relative to, or "" for the document itself.
    """

    def __init__(self, api: Mapping[str, Any]) -> None:
        self._api = api
        self._identified: dict[str, Mapping[str, Any]] = {}
        self._names: dict[tuple[int, frozenset[str]], str] = {}
        self.used: dict[str, Any] = {}

    def convert(self, schema: Any, base: str = "", read_only: frozenset[str] = frozenset()) -> Any:
        """`read_only` names the members that the schemas around this one, of the same object, mark so."""
        if not isinstance(schema, Mapping):
            return schema
        read_only |= self._read_only(schema, base)
        base = self._enter(schema, base)
        converted = {
            key: self._keyword(key, value, base, read_only)
            for key, value in schema.items()
            if key not in _OPENAPI_ONLY and key not in _FOR_REFERENCES and not key.startswith("x-")
        }
        # What OpenAPI 3.0 spells its own way.
        for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
            if isinstance(converted.get(exclusive), bool) and converted.pop(exclusive) and bound in converted:
                converted[exclusive] = converted.pop(bound)
        if isinstance(converted.get("required"), list):  # A read-only member is required of responses only.
            converted["required"] = [name for name in converted["required"] if name not in read_only]
        return {"anyOf": [converted, {"type": "null"}]} if schema.get("nullable") else converted

    def _keyword(self, key: str, value: Any, base: str, read_only: frozenset[str]) -> Any:
        if key == "$ref":
            return f"#/$defs/{self._define(value, base, read_only)}"
        if key in _LIST:
            return [self.convert(schema, base, frozenset() if key == "prefixItems" else read_only) for schema in value]
        if key in _MAP:
            return {name: self.convert(schema, base) for name, schema in value.items()}
        return self.convert(value, base) if key in _ONE else value

    def _define(self, reference: str, base: str, read_only: frozenset[str]) -> str:
        target, base = self._lookup(reference, base)
        # A second definition is made only where the schemas around this use of it change what it requires.
        required = [part.get("required") for part, _ in self._parts(target, base)]
        read_only &= {name for names in required if isinstance(names, list) for name in names}
        if (key := (id(target), read_only - self._read_only(target, base))) not in self._names:
            name = re.sub(r"\W", "_", reference.rpartition("/")[2])
            while name in self._names.values():
                name += "_"
            self._names[key] = name  # Before converting, since a schema may refer to itself.
            self.used[name] = self.convert(target, base, read_only)
        return self._names[key]

    def _read_only(self, schema: Any, base: str) -> frozenset[str]:
        return frozenset(
            name
            for part, inner in self._parts(schema, base)
            for name, member in part.get("properties", {}).items()
            if any(each.get("readOnly") for each, _ in self._parts(member, inner))
        )

    def _parts(self, schema: Any, base: str) -> Iterator[tuple[Mapping[str, Any], str]]:
        """The schema, and those that `$ref` and `allOf` make part of it."""
        waiting, seen = [(schema, base)], set()
        while waiting:
            part, base = waiting.pop()
            if isinstance(part, Mapping) and id(part) not in seen:
                seen.add(id(part))
                yield part, (base := self._enter(part, base))
                waiting += [(each, base) for each in part.get("allOf", ())]
                waiting += [self._lookup(part["$ref"], base)] if "$ref" in part else []

    def _enter(self, schema: Mapping[str, Any], base: str) -> str:
        if "$id" in schema and self._identified.get(base) is not schema:
            base = urljoin(base, schema["$id"])
            self._identified[base] = schema
        return base

    def _lookup(self, reference: str, base: str) -> tuple[Any, str]:
        """A reference's target and its base. Many documents point at `#/components` even from under an `$id`."""
        if reference.startswith("#/components/") or (reference.startswith("#/") and not base):
            return _target(self._api, reference), ""
        uri, _, fragment = reference.partition("#")
        uri = urljoin(base, uri) if uri else base
        root = self._identified.get(uri) or self._components.get(uri)
        try:
            resource = DRAFT202012.create_resource({**root, "$id": ""} if root else {})
            found = Registry().resolver_with_root(resource).lookup(f"#{fragment}").contents if fragment else root
        except Unresolvable:
            found = None
        if root is None or found is None:
            raise _absent(reference)
        self._identified[uri] = root
        return found, uri

    @cached_property
    def _components(self) -> dict[str, Mapping[str, Any]]:
        """The named schemas by their `$id`. Those with none share the document's anchors."""
        schemas = self._api.get("components", {}).get("schemas", {})
        identified = {each["$id"]: each for each in schemas.values() if isinstance(each, Mapping) and "$id" in each}
        return {"": {"$defs": schemas}} | identified
