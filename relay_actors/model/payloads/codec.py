"""`Codec`: what `Schema` needs from a validation library, and what the codecs' JSON Schemas have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from operator import eq
from typing import Any, TypeAlias

from .json_text import render

JsonSchema: TypeAlias = Mapping[str, Any] | bool
"""A JSON Schema, as a mapping or a boolean."""

# At the root of a portable schema, names the library whose parsers judge `format`. Without it formats are annotations.
PARSER_KEYWORD = "x-relay-parser"

DEFS = "#/$defs/"
INTEGER_KEYS = {"pattern": "^(0|-?[1-9][0-9]*)$"}


class Codec(ABC):
    """Turns one type's values into JSON and back."""

    name: str  # of the type, for messages
    dump: Callable[[Any], bytes]  # writes a value unchecked: it may lose data, or raise anything
    equal: Callable[[Any, Any], object] = eq  # compares what it has read with what it was given
    parser: str | None = None
    # Decided once for each type, so that a value pays only for the steps that it needs.
    has_any = False  # somewhere in it, a typed value may be read back as plain JSON
    is_typed = False  # reading makes more than plain JSON of the text, and may drop some of it
    rounds_decimals = False  # its library would read a `Decimal` by way of a float
    has_sets = False  # its arrays need sorting
    has_unset = False  # a model in it may not have been given all its fields
    has_factories = False  # reading the same JSON twice may give two values

    @abstractmethod
    def load(self, data: bytes | str) -> Any:
        """Read and validate, or raise `InvalidPayload`."""

    @abstractmethod
    def json_schema(self, *, closed: bool = False) -> JsonSchema:
        """If `closed`, each record refuses unknown keys, unless its class says what to do with them."""

    @property
    def with_formats(self) -> "Codec":
        """The codec for new data. Stored data may be from before a raw schema's `format` was checked."""
        return self

    def unportable_rules(self) -> Iterable[str]:
        """Name each rule that `load` enforces and `json_schema` does not carry."""
        return ()


def inline_root(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Replace a root `$ref` by its target, since model providers and MCP want to see `"type": "object"` there."""
    root = dict(schema)
    definitions = dict(root.pop("$defs", {}))
    if (reference := root.get("$ref", "")).startswith(DEFS):
        name = reference.removeprefix(DEFS)
        del root["$ref"]
        root = definitions[name] | root
        if render(reference) not in render(definitions):
            del definitions[name]
    return root | {"$defs": definitions} if definitions else root
