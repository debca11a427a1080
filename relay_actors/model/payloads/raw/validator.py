"""Checks a JSON Schema itself, and builds its validator. Nothing is ever fetched."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import jsonschema
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema_specifications import REGISTRY as METASCHEMAS  # type: ignore[import-untyped]
from referencing import Specification
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from ...errors import InvalidSchema
from ..codec import PARSER_KEYWORD
from ..wording import show
from . import formats, keywords
from .issues import issues_of
from .patterns import compiled

_DRAFTS: list[Any] = [
    jsonschema.Draft202012Validator,
    jsonschema.Draft201909Validator,
    jsonschema.Draft7Validator,
    jsonschema.Draft6Validator,
    jsonschema.Draft4Validator,
]
_IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")


def validator_for(schema: Any) -> Validator:
    """Takes `schema` over, and changes it."""
    draft = _draft(schema, _DRAFTS[0])
    _Inspection(draft, schema)
    parser = schema.get(PARSER_KEYWORD) if isinstance(schema, dict) else None
    if parser not in (None, *formats.PARSERS):
        raise InvalidSchema(f"{PARSER_KEYWORD} must be one of {', '.join(formats.PARSERS)}, got {show(parser)}")
    # Given no registry, jsonschema would fetch what it does not know.
    validator: Validator = _extended(draft, parser)(schema, registry=METASCHEMAS)
    return validator


@cache
def _extended(draft: Any, parser: str | None) -> Any:
    extend: Any = jsonschema.validators.extend
    replaced = {name: check for name, check in keywords.REPLACED.items() if name in draft.VALIDATORS}
    if parser is None:
        return extend(draft, replaced)
    # For the types that a portable schema stands for, 1.0 is no integer.
    types = draft.TYPE_CHECKER.redefine("integer", lambda _, value: type(value) is int)
    return extend(draft, replaced | formats.keywords(parser), type_checker=types)


def _draft(schema: Any, default: Any) -> Any:
    if not isinstance(schema, dict) or "$schema" not in schema:
        return default
    for draft in _DRAFTS:
        if _bare(draft.META_SCHEMA["$schema"]) == _bare(str(schema["$schema"])):
            return draft
    raise InvalidSchema(f"$schema {schema['$schema']!r} is not a known draft, and remote schemas are never fetched")


def _bare(uri: str) -> str:
    return uri.partition("://")[2].rstrip("#")


class _Inspection:
    """Finds now what jsonschema would find only with a payload in hand: bad references, patterns and loops."""

    def __init__(self, draft: Any, schema: Any) -> None:
        self._draft = draft
        self._specification: Specification[Any] = specification_with(draft.META_SCHEMA["$schema"])
        self._in_place: dict[int, list[int]] = {}
        self._targets: list[Any] = []
        self._check_form(schema)
        self._visit(schema, METASCHEMAS.resolver_with_root(self._specification.create_resource(schema)))
        # A reference can also point under an unknown keyword, where nothing has looked yet.
        while self._targets:
            target = self._targets.pop()
            if id(target.contents) not in self._in_place and id(target.contents) not in _metaschema_parts():
                self._check_form(target.contents)
                self._visit(target.contents, target.resolver)
        cleared: set[int] = set()
        for node in self._in_place:
            self._check_no_loop(node, frozenset(), cleared)

    def _check_form(self, schema: Any) -> None:
        if error := best_match(self._draft(self._draft.META_SCHEMA).iter_errors(schema)):
            raise InvalidSchema(f"the JSON Schema is invalid: {next(issues_of(error))}")

    def _visit(self, schema: Any, resolver: Any) -> None:
        if not isinstance(schema, dict) or id(schema) in self._in_place:
            return
        if _draft(schema, self._draft) is not self._draft:
            raise InvalidSchema("the JSON Schema mixes drafts; give it one $schema")
        # On meeting this keyword jsonschema goes back to its stock validator, whose patterns have no timeout.
        schema.pop("$schema", None)
        for pattern in (*schema.get("patternProperties", ()), *([schema["pattern"]] if "pattern" in schema else ())):
            compiled(pattern)
        targets = [_resolve(schema[key], resolver) for key in ("$ref", "$dynamicRef") if key in schema]
        self._targets += targets
        self._in_place[id(schema)] = [id(part) for part in (*_in_place(schema), *(t.contents for t in targets))]
        for child in self._specification.subresources_of(schema):
            if isinstance(child, dict):
                self._visit(child, resolver.in_subresource(self._specification.create_resource(child)))

    def _check_no_loop(self, node: int, trail: frozenset[int], cleared: set[int]) -> None:
        if node in trail:
            raise InvalidSchema("a $ref in the JSON Schema leads back to itself without entering the value")
        if node not in cleared:
            for following in self._in_place.get(node, ()):
                self._check_no_loop(following, trail | {node}, cleared)
            cleared.add(node)


def _resolve(reference: Any, resolver: Any) -> Any:
    try:
        return resolver.lookup(reference)
    except (Unresolvable, AttributeError, TypeError, ValueError):
        raise InvalidSchema(
            f"$ref {reference!r} points at nothing in the JSON Schema, and remote schemas are never fetched. "
            "Put its target under $defs."
        ) from None


def _in_place(schema: dict[str, Any]) -> Iterator[Any]:
    for keyword in schema.keys() & _IN_PLACE:
        yield from schema[keyword] if isinstance(schema[keyword], list) else [schema[keyword]]


@cache
def _metaschema_parts() -> frozenset[int]:
    """The drafts' own schemas are shared with the rest of the process, and must not be changed."""
    return frozenset(id(METASCHEMAS.contents(uri)) for uri in METASCHEMAS)
