"""pydantic's core schemas: walking one, and adapting a copy so that what is written is what is read."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from typing import Any

from pydantic import EncodedBytes
from pydantic_core import PydanticCustomError, core_schema

Node = dict[str, Any]

# Where a node keeps those that take part in reading JSON.
_CHILDREN = (
    *("schema", "json_schema", "lax_schema", "strict_schema", "definitions", "steps", "choices", "fields"),
    *("items_schema", "keys_schema", "values_schema", "extras_schema", "extras_keys_schema", "arguments_schema"),
)
FIELD_HOLDERS = {"model-fields", "typed-dict", "dataclass-args"}


def nodes(node: Node) -> Iterator[Node]:
    yield node
    children: list[Node] = []
    for key in _CHILDREN:
        _map(node.get(key), children.append)
    for child in children:
        yield from nodes(child)


def named_fields(holder: Node) -> dict[str, Node]:
    fields = holder["fields"]
    return fields if isinstance(fields, dict) else {field["name"]: field for field in fields}


def converts_input(node: Node) -> bool:
    return node["type"] in ("function-before", "function-wrap", "chain") or bool(node.get("custom_init"))


def hides_input(node: Node) -> bool:
    secret = "Secret" in getattr(function_of(node), "__qualname__", "")
    return secret or bool(node.get("config", {}).get("hide_input_in_errors"))


def function_of(node: Node) -> Any:
    function = node.get("function")
    return function["function"] if isinstance(function, dict) else function


def adapted(node: Node, *, coerce: bool = False, base64: bool = True) -> Node:
    """`coerce` holds for what a user's validator hands on, and for dict keys, which are strings in JSON."""
    kind = node["type"]
    if "config" in node:
        base64 = not {"val_json_bytes", "ser_json_bytes"} & node["config"].keys()
    if isinstance(getattr(function_of(node), "__self__", None), EncodedBytes):
        base64 = False
    coerce = kind not in FIELD_HOLDERS and (coerce or converts_input(node))

    copy = dict(node)
    for key in node.keys() & _CHILDREN:
        lax = coerce or key == "keys_schema"
        copy[key] = _map(node[key], lambda child, lax=lax: adapted(child, coerce=lax, base64=base64))
    if kind == "float":
        copy["allow_inf_nan"] = False  # an integer of 400 digits would become inf
    if kind in FIELD_HOLDERS:
        for name, field in named_fields(copy).items():
            _write_as_read(name, field)
    elif kind in ("int", "float", "bool") and not coerce:
        copy.setdefault("strict", True)
    elif kind == "bytes" and base64:
        return _as_base64(copy)
    return copy


def forbidding_extras(node: Node) -> Node:
    """A copy in which a record refuses unknown keys, unless its class sets `extra`."""
    copy = node | {key: _map(node[key], forbidding_extras) for key in node.keys() & _CHILDREN}
    if node["type"] in ("model", "dataclass", "typed-dict"):
        copy["config"] = {"extra_fields_behavior": "forbid"} | node.get("config", {})
        if node["type"] == "typed-dict":
            copy["extra_behavior"] = copy["config"]["extra_fields_behavior"]
    return copy


def _map(holder: Any, function: Callable[..., Any]) -> Any:
    """Apply `function` to a node, or to each node in a list, a dict or a (node, label) pair."""
    if isinstance(holder, dict):
        if isinstance(holder.get("type"), str):
            return function(holder)
        if isinstance(holder.get("name"), str):  # a NamedTuple's parameter
            return {**holder, "schema": function(holder["schema"])}
        return {key: _map(item, function) for key, item in holder.items()}
    if isinstance(holder, (list, tuple)):
        return type(holder)(_map(item, function) for item in holder)
    return holder


def _write_as_read(name: str, field: Node) -> None:
    alias = field.get("validation_alias", name)
    if not isinstance(alias, str):
        paths = alias if isinstance(alias[0], list) else [alias]
        alias = next((path[0] for path in paths if len(path) == 1), name)
        field["validation_alias"] = paths if [alias] in paths else [*paths, [alias]]
    field["serialization_alias"] = alias


def _as_base64(node: Any) -> Node:
    """Bytes as msgspec writes them. Left alone, pydantic writes them as UTF-8 text, and fails on binary."""
    serialization = node.pop("serialization", None) or core_schema.plain_serializer_function_ser_schema(_to_base64)
    ref = node.pop("ref", None)
    node["metadata"] = {**node.get("metadata", {}), "base64": True}
    return dict(core_schema.no_info_before_validator_function(_from_base64, node, ref=ref, serialization=serialization))


def _to_base64(value: bytes) -> str:
    return b64encode(value).decode()


def _from_base64(value: Any) -> Any:
    try:
        return b64decode(value, validate=True) if isinstance(value, str) else value
    except ValueError:
        raise PydanticCustomError("base64_parsing", "must be base64") from None
