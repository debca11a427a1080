"""The codec of a raw JSON Schema. The schema itself is checked first, and nothing is ever fetched."""

from collections import deque
from collections.abc import Iterator
from functools import cache, cached_property, partial
from graphlib import CycleError, TopologicalSorter
from typing import Any

import jsonschema
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema_specifications import REGISTRY as METASCHEMAS  # type: ignore[import-untyped]
from referencing import Specification
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from ...errors import InvalidPayload, InvalidSchema, Issue
from ..codec import PARSER_KEYWORD, Codec, JsonSchema
from ..json_text import malformed, parse, render
from ..messages import as_list, invalid_at, refuse_any, show
from . import keywords
from .issues import issues_of
from .patterns import compiled, start_matching

_DRAFTS: list[Any] = [
    jsonschema.Draft202012Validator,
    jsonschema.Draft201909Validator,
    jsonschema.Draft7Validator,
    jsonschema.Draft6Validator,
    jsonschema.Draft4Validator,
]
_PARSERS = ("msgspec", "pydantic")
_IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")


class RawCodec(Codec):
    has_any = True

    def __init__(self, text: bytes, *, formats: bool = False) -> None:
        self.dump, self._text, self._formats = render, text, formats
        self.name = text.decode() if len(text) <= 80 else "{...}"
        self._schema: JsonSchema = parse(text)
        try:
            self._validator = _validator(parse(text), formats)
        except RecursionError:
            raise InvalidSchema("the JSON Schema is nested too deeply") from None

    @cached_property
    def with_formats(self) -> Codec:
        has_unchecked = not self._formats and _is_ecma(self._schema) and b'"format"' in self._text
        return RawCodec(self._text, formats=True) if has_unchecked else self

    def load(self, data: bytes | str) -> Any:
        document = parse(data)
        try:
            refuse_any(self.issues(document))
        except InvalidPayload:
            if self.with_formats is self:
                raise
            return self.with_formats.load(data)  # Only their formats may tell the parts of a `oneOf` apart.
        return document

    def issues(self, document: Any) -> Iterator[Issue]:
        start_matching(ecma=_is_ecma(self._schema))
        try:
            for error in self._validator.iter_errors(document):
                yield from issues_of(error)
        except RecursionError as error:
            raise malformed(error) from None
        except OverflowError:
            raise invalid_at((), "holds a number too large to check") from None

    def mark_decimals(self, document: Any) -> None:
        """Set `is_decimal` on each `LongFloat` that this schema, a portable one, takes for a decimal."""
        deque(self.issues(document), maxlen=0)

    def json_schema(self, *, closed: bool = False) -> JsonSchema:
        return self._schema  # it says for itself which keys it takes


def _is_ecma(schema: Any) -> bool:
    """Whether its patterns are JSON Schema's own, and not those of a type."""
    return not (isinstance(schema, dict) and PARSER_KEYWORD in schema)


def _validator(schema: Any, formats: bool) -> Validator:
    """Takes `schema` over, and changes it."""
    draft = _draft(schema, _DRAFTS[0])
    _SchemaCheck(draft, schema)
    parser = schema.get(PARSER_KEYWORD) if isinstance(schema, dict) else None
    if parser not in (None, *_PARSERS):
        raise InvalidSchema(f"{PARSER_KEYWORD} must be one of {', '.join(_PARSERS)}, got {show(parser)}")
    # Given no registry, jsonschema would fetch what it does not know.
    validator: Validator = _extended(draft, parser, formats)(schema, registry=METASCHEMAS)
    return validator


@cache
def _extended(draft: Any, parser: str | None, check_formats: bool) -> Any:
    extend: Any = jsonschema.validators.extend
    replaced: dict[str, Any] = {name: check for name, check in keywords.REPLACED.items() if name in draft.VALIDATORS}
    if parser is None:
        return extend(draft, replaced | ({"format": keywords.raw_format} if check_formats else {}))
    # For the types that a portable schema stands for, 1.0 is no integer.
    types = draft.TYPE_CHECKER.redefine("integer", lambda _, value: type(value) is int)
    formats = dict.fromkeys(("format", "contentEncoding"), partial(keywords.parsed_format, parser))
    replaced["multipleOf"] = partial(keywords.multiple_of, parser=parser)
    return extend(draft, replaced | formats, type_checker=types)


def _draft(schema: Any, default: Any) -> Any:
    if not isinstance(schema, dict) or "$schema" not in schema:
        return default
    for draft in _DRAFTS:
        if _bare(draft.META_SCHEMA["$schema"]) == _bare(str(schema["$schema"])):
            return draft
    raise InvalidSchema(f"$schema {schema['$schema']!r} is not a known draft, and remote schemas are never fetched")


def _bare(uri: str) -> str:
    return uri.partition("://")[2].rstrip("#")


class _SchemaCheck:
    """Finds now what jsonschema would find only with a payload in hand: bad references, patterns and loops."""

    def __init__(self, draft: Any, schema: Any) -> None:
        self._draft, self._ecma = draft, _is_ecma(schema)
        self._specification: Specification[Any] = specification_with(draft.META_SCHEMA["$schema"])
        # For each subschema, by id, those that apply to the same value as it does.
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
        try:
            TopologicalSorter(self._in_place).prepare()
        except CycleError:
            raise InvalidSchema("a $ref in the JSON Schema leads back to itself without entering the value") from None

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
            compiled(pattern, self._ecma)
        targets = [_resolve(schema[key], resolver) for key in ("$ref", "$dynamicRef") if key in schema]
        self._targets += targets
        parts = [part for key in _IN_PLACE if key in schema for part in as_list(schema[key])]
        self._in_place[id(schema)] = [id(part) for part in (*parts, *(target.contents for target in targets))]
        for child in self._specification.subresources_of(schema):
            if isinstance(child, dict):
                self._visit(child, resolver.in_subresource(self._specification.create_resource(child)))


def _resolve(reference: Any, resolver: Any) -> Any:
    try:
        return resolver.lookup(reference)
    except (Unresolvable, AttributeError, TypeError, ValueError):
        raise InvalidSchema(
            f"$ref {reference!r} points at nothing in the JSON Schema, and remote schemas are never fetched. "
            "Put its target under $defs."
        ) from None


@cache
def _metaschema_parts() -> frozenset[int]:
    """The drafts' own schemas are shared with the rest of the process, and must not be changed."""
    return frozenset(id(METASCHEMAS.contents(uri)) for uri in METASCHEMAS)
