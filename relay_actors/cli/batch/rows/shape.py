"""What a JSON Schema says about how to read a value. Validation is someone else's job."""

import functools
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

Schema = Mapping[str, Any] | bool

_KINDS = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


@functools.lru_cache(maxsize=4096)
def loose(name: str) -> str:
    """Equal for `signed_up`, `Signed Up` and `signedUp`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold())) or name


class InputShape:
    """The alternatives of a schema, taken together. Children are made on demand, since schemas may be recursive."""

    def __init__(self, root: Schema, schemas: Iterable[Schema] | None = None) -> None:
        self._root = root
        self._options = [o for schema in ([root] if schemas is None else schemas) for o in _alternatives(schema, root)]
        self.untyped = not all(map(_kinds, self._options))
        kinds = {kind for option in self._options for kind in _kinds(option)}
        self.nullable = "null" in kinds
        self.kinds = frozenset(kinds - {"null"})
        self.choices = [value for option in self._options for value in _choices(option) if isinstance(value, str)]
        formats = {o.get("format") for o in self._options if "string" in _kinds(o) and not _choices(o)}
        self.formats = formats & {"date", "date-time", "time", "decimal"}
        self.decimal = "decimal" in formats
        self.text = self.untyped or (bool(formats - self.formats) and not self.decimal)
        self._objects = [option for option in self._options if "object" in _kinds(option)]

    @functools.cached_property
    def fields(self) -> dict[str, "InputShape"]:
        schemas: dict[str, list[Schema]] = {}
        for option in self._objects:
            for name, schema in option.get("properties", {}).items():
                schemas.setdefault(name, []).append(schema)
        return {name: InputShape(self._root, options) for name, options in schemas.items()}

    @functools.cached_property
    def required(self) -> list[str]:
        return [name for name in self.fields if all(name in o.get("required", ()) for o in self._objects)]

    @functools.cached_property
    def extras(self) -> "InputShape | None":
        """The shape of keys that are not fields, where the type keeps them."""
        schemas = [o.get("additionalProperties", "properties" not in o) for o in self._objects]
        schemas += [schema for o in self._objects for schema in o.get("patternProperties", {}).values()]
        if self.untyped:
            schemas.append(True)
        kept = [schema for schema in schemas if schema is not False]
        return InputShape(self._root, kept) if kept else None

    def field_named(self, name: str) -> str | None:
        return name if name in self.fields else self._loose_names.get(loose(name))

    def item(self, index: int) -> "InputShape":
        return self._items[min(index, len(self._items) - 1)]

    @functools.cached_property
    def _loose_names(self) -> dict[str, str]:
        keys = [loose(name) for name in self.fields]
        return {key: name for key, name in zip(keys, self.fields, strict=True) if keys.count(key) == 1}

    @functools.cached_property
    def _items(self) -> list["InputShape"]:
        """The shapes of a tuple's positions, then that of all later items."""
        arrays = [(o.get("prefixItems", []), o.get("items", True)) for o in self._options if "array" in _kinds(o)]
        longest = max((len(prefix) for prefix, _ in arrays), default=0)
        return [
            InputShape(
                self._root, [prefix[index] if index < len(prefix) else rest for prefix, rest in arrays] or [True]
            )
            for index in range(longest + 1)
        ]


def _alternatives(schema: Schema, root: Schema, seen: tuple[str, ...] = ()) -> Iterator[Mapping[str, Any]]:
    if not isinstance(schema, Mapping):
        yield {}
        return
    own = {key: value for key, value in schema.items() if key not in ("$ref", "allOf", "anyOf", "oneOf")}
    parts = [[o for part in schema[key] for o in _alternatives(part, root, seen)] for key in _unions(schema)]
    parts += [list(_alternatives(part, root, seen)) for part in schema.get("allOf", ())]
    if (reference := schema.get("$ref")) and reference not in seen:
        parts.append(list(_alternatives(_resolve(reference, root), root, (*seen, reference))))
    options: list[Mapping[str, Any]] = [own]
    for part in parts:
        options = [_both(option, other) for option in options for other in part]
    yield from options


def _unions(schema: Mapping[str, Any]) -> list[str]:
    return [key for key in ("anyOf", "oneOf") if key in schema]


def _both(first: Mapping[str, Any], second: Mapping[str, Any]) -> Mapping[str, Any]:
    merged = {**first, **second}
    if "properties" in merged:
        merged["properties"] = {**first.get("properties", {}), **second.get("properties", {})}
        merged["required"] = [*first.get("required", ()), *second.get("required", ())]
    return merged


def _resolve(reference: str, root: Schema) -> Schema:
    """Follows a pointer into the same schema. Any other reference reads as untyped."""
    base, *steps = reference.split("/")
    target: Any = root if base == "#" else True
    for step in steps:
        key = unquote(step).replace("~1", "/").replace("~0", "~")
        target = target.get(key, True) if isinstance(target, Mapping) else True
    return target if isinstance(target, Mapping) else True


def _choices(option: Mapping[str, Any]) -> list[Any]:
    return [option["const"]] if "const" in option else list(option.get("enum", ()))


def _kinds(option: Mapping[str, Any]) -> set[str]:
    if kind := option.get("type"):
        return {kind} if isinstance(kind, str) else set(kind)
    if "properties" in option:
        return {"object"}
    return {_KINDS.get(type(value), "null") for value in _choices(option)}
