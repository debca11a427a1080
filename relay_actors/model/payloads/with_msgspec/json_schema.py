"""The JSON Schema of a msgspec type, and the rules that it leaves out.

`msgspec.json.schema` will not do: it calls a datetime a plain string and drops the type of dict keys, without a word.
"""

from collections.abc import Callable, Mapping
from inspect import cleandoc
from typing import Any

import msgspec
from msgspec import inspect as mi

from ..codec import DEFS, INTEGER_KEYS, Codec, inline_root

Node = dict[str, Any]
Record = mi.StructType | mi.DataclassType | mi.TypedDictType | mi.NamedTupleType

_BYTES = {"type": "string", "contentEncoding": "base64"}
_SCALARS: dict[type, Node] = {
    mi.AnyType: {},
    mi.RawType: {},
    mi.NoneType: {"type": "null"},
    mi.BoolType: {"type": "boolean"},
    mi.IntType: {"type": "integer"},
    mi.FloatType: {"type": "number"},
    mi.StrType: {"type": "string"},
    mi.BytesType: _BYTES,
    mi.ByteArrayType: _BYTES,
    mi.MemoryViewType: _BYTES,
    mi.DateTimeType: {"type": "string", "format": "date-time"},
    mi.DateType: {"type": "string", "format": "date"},
    mi.TimeType: {"type": "string", "format": "time"},
    mi.TimeDeltaType: {"type": "string", "format": "duration"},
    mi.UUIDType: {"type": "string", "format": "uuid"},
    mi.DecimalType: {"type": ["string", "number"], "format": "decimal"},
}
_KEYWORDS = {
    "ge": "minimum",
    "le": "maximum",
    "gt": "exclusiveMinimum",
    "lt": "exclusiveMaximum",
    "multiple_of": "multipleOf",
    "pattern": "pattern",
}
_ANNOTATIONS = {"title", "description", "examples", "deprecated", "default", "readOnly", "writeOnly", "$comment"}


class Description:
    """Walks a type once, for its `schema` and its `unportable_rules`."""

    def __init__(self, info: mi.Type, foreign: Callable[[Any], Codec], *, closed: bool = False) -> None:
        self.rounds_decimals = False
        self._closed = closed
        self.unportable_rules: list[str] = []
        self._foreign = foreign
        self._names: dict[Any, str] = {}
        self._definitions: dict[str, Any] = {}
        self.schema = inline_root({**self._describe(info), "$defs": self._definitions})

    def _describe(self, info: mi.Type) -> Node:
        match info:
            case mi.Metadata():
                inner, extra = self._describe(info.type), info.extra_json_schema or {}
                self.unportable_rules += [f"a replaced {key!r}" for key in (inner.keys() & extra.keys()) - _ANNOTATIONS]
                return inner | extra
            case mi.UnionType():
                return {"anyOf": [self._describe(member) for member in info.types]}
            case mi.LiteralType():
                return _choices(list(info.values))
            case mi.EnumType():
                return _choices([member.value for member in info.cls])
            case mi.CollectionType():
                unique = {"uniqueItems": True} if isinstance(info, (mi.SetType, mi.FrozenSetType)) else {}
                return {"type": "array", "items": self._describe(info.item_type), **unique, **_limits(info, "Items")}
            case mi.TupleType():
                return _tuple([self._describe(item) for item in info.item_types], len(info.item_types))
            case mi.DictType():
                values = {"type": "object", "additionalProperties": self._describe(info.value_type) or True}
                return values | self._keys(info.key_type) | _limits(info, "Properties")
            case mi.StructType() | mi.DataclassType() | mi.TypedDictType() | mi.NamedTupleType():
                return self._reference(info.cls, lambda name: self._record(info))
            case mi.CustomType():
                return {} if info.cls is object else self._reference(info.cls, lambda name: self._embed(info.cls, name))
        return self._scalar(info)

    def _scalar(self, info: mi.Type) -> Node:
        if type(info) not in _SCALARS:
            raise TypeError(f"{info} has no JSON form")
        node, limits = _SCALARS[type(info)], _limits(info, "Length")
        if getattr(info, "tz", None) is not None:
            self.unportable_rules.append("a time zone constraint")
        if node is _BYTES and limits:
            self.unportable_rules.append("a limit on the length of bytes")
            return dict(node)
        return node | limits

    def _keys(self, info: mi.Type) -> Node:
        node = self._describe(info)
        if node in ({}, {"type": "string"}):
            return {}
        if node.get("type") == "string":
            return {"propertyNames": node}
        if node == {"type": "integer"}:
            return {"propertyNames": dict(INTEGER_KEYS)}
        self.unportable_rules.append("the type of a dict's keys")
        return {}

    def _reference(self, cls: Any, define: Callable[[str], Node]) -> Node:
        if cls not in self._names:
            name = "".join(c if c.isascii() and c.isalnum() else "_" for c in cls.__name__)
            while name in self._names.values():
                name += "_"
            self._names[cls] = name
            self._definitions[name] = define(name)
        return {"$ref": DEFS + self._names[cls]}

    def _record(self, info: Record) -> Node:
        cls = getattr(info.cls, "__origin__", info.cls)
        if hasattr(cls, "__post_init__"):
            self.unportable_rules.append(f"{cls.__name__}.__post_init__")
        properties = {field.encode_name: self._field(field) for field in info.fields}
        required = [field.encode_name for field in info.fields if field.required]
        closed = isinstance(info, mi.NamedTupleType) or getattr(info, "forbid_unknown_fields", False)
        if isinstance(info, mi.StructType) and info.tag_field is not None:
            properties = {info.tag_field: _choices([info.tag]), **properties}
            required.insert(0, info.tag_field)
        node: Node = {"title": cls.__name__}
        if cls.__doc__ and not cls.__doc__.startswith(f"{cls.__name__}("):  # not a generated signature
            node["description"] = cleandoc(cls.__doc__)
        if isinstance(info, mi.NamedTupleType) or getattr(info, "array_like", False):
            return node | _tuple(list(properties.values()), len(required), closed)
        node |= {"type": "object", "properties": properties, "required": required}
        # `forbid_unknown_fields=False` cannot be told from the default, so pydantic's setting serves for these too.
        closed = closed or (self._closed and getattr(cls, "__pydantic_config__", {}).get("extra") in (None, "forbid"))
        return node | {"additionalProperties": False} if closed else node

    def _field(self, field: mi.Field) -> Node:
        node = self._describe(field.type)
        try:
            return node | {"default": msgspec.json.decode(msgspec.json.encode(field.default))}
        except (TypeError, ValueError):  # no default, or none that JSON can show
            return node

    def _embed(self, cls: Any, name: str) -> Node:
        """A type that pydantic serves; its definitions move into ours."""
        codec = self._foreign(cls)
        self.unportable_rules += codec.unportable_rules()
        self.rounds_decimals |= codec.rounds_decimals
        node: Node = _prefixed(codec.json_schema(closed=self._closed), f"{name}.")
        self._definitions |= {f"{name}.{key}": value for key, value in node.pop("$defs", {}).items()}
        return node


def _limits(info: mi.Type, unit: str) -> Node:
    keywords = _KEYWORDS | {"min_length": f"min{unit}", "max_length": f"max{unit}"}
    return {keyword: rule for name, keyword in keywords.items() if (rule := getattr(info, name, None)) is not None}


def _choices(values: list[Any]) -> Node:
    for cls, name in ((str, "string"), (int, "integer")):
        if all(type(value) is cls for value in values):
            return {"type": name, "enum": values}
    return {"enum": values}


def _tuple(items: list[Node], required: int, closed: bool = True) -> Node:
    node: Node = {"type": "array", "minItems": required}
    return node | ({"prefixItems": items} if items else {}) | ({"maxItems": len(items)} if closed else {})


def _prefixed(node: Any, prefix: str) -> Any:
    """A copy whose references point at definitions with `prefix` before their names."""
    if isinstance(node, Mapping):
        return {key: _prefixed(value, prefix) for key, value in node.items()}
    if isinstance(node, list):
        return [_prefixed(item, prefix) for item in node]
    return DEFS + prefix + node.removeprefix(DEFS) if isinstance(node, str) and node.startswith(DEFS) else node
