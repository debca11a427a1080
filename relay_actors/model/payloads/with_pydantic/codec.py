"""The codec of the types that pydantic validates."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from inspect import getattr_static
from typing import Any

from pydantic import BaseModel, PydanticSchemaGenerationError, TypeAdapter, ValidationError
from pydantic_core import SchemaSerializer, SchemaValidator

from ..codec import Codec, JsonSchema
from ..json_text import parse
from ..messages import invalid, invalid_at, name_of
from ..strict import with_decimals_quoted
from .core_schema import FIELD_HOLDERS, Node, adapted, converts_input, forbidding_extras, hides_input, nodes
from .issues import issues_of
from .json_schema import describe, unportable_rules
from .typed_dicts import with_backported_typed_dicts

_NOT_JSON = {"is-instance", "is-subclass", "callable", "generator"}
# A type made of these alone has no place for a float.
_WITHOUT_FLOATS = {
    *("bool", "int", "str", "none", "nullable", "default", "list", "union", "tagged-union"),
    *("model", "model-fields", "model-field", "dataclass", "dataclass-args", "dataclass-field"),
}


class PydanticCodec(Codec):
    parser = "pydantic"

    def __init__(self, spec: Any) -> None:
        self._declared = _core_schema(spec)
        self._adapted: Any = adapted(self._declared)
        # Each model comes with a ready validator and serializer, which know nothing of the adapted schema.
        self._validate = SchemaValidator(self._adapted, _use_prebuilt=False).validate_json
        serialize = SchemaSerializer(self._adapted, _use_prebuilt=False).to_json
        self.dump = partial(serialize, by_alias=True, round_trip=True, warnings=False)
        if _is_equal_by_fields(spec):
            self.equal = _equal_models
        # In `Model | dict[str, Any]`, pydantic would pick the model and drop the keys that only the dict can keep.
        kinds = {node["type"] for node in nodes(self._declared)}
        may_drop = "union" in kinds and kinds & FIELD_HOLDERS and kinds & {"dict", "any"}
        self._closed = SchemaValidator(forbidding_extras(self._adapted), _use_prebuilt=False) if may_drop else None
        # Once a validator has seen the input it is Python data, where strict mode refuses a string for a datetime.
        self._strict = None if any(map(converts_input, nodes(self._declared))) else True
        self._hide_input = any(map(hides_input, nodes(self._declared)))
        self._may_hold_floats = any(map(_may_hold_floats, nodes(self._declared)))
        self.rounds_decimals = any(node["type"] == "decimal" for node in nodes(self._declared))

    def load(self, data: bytes | str) -> Any:
        if self.rounds_decimals:
            data = with_decimals_quoted(self, data)
        elif self._may_hold_floats:
            parse(data)  # pydantic's own parser lets NaN and 1e999 through
        try:
            if self._closed:
                with suppress(ValidationError):
                    return self._closed.validate_json(data, strict=self._strict, by_alias=True)
            return self._validate(data, strict=self._strict, by_alias=True)
        except ValidationError as error:
            raise invalid(issues_of(error, parse(data), self._hide_input)) from None
        except Exception as error:  # pydantic wraps only a validator's ValueError and AssertionError
            raise invalid_at((), f"is invalid: {error!r}") from error

    def json_schema(self, *, closed: bool = False) -> JsonSchema:
        return describe(self._adapted, closed)

    def unportable_rules(self) -> Iterator[str]:
        return unportable_rules(self._declared)


def _is_equal_by_fields(spec: Any) -> bool:
    is_usual = isinstance(spec, type) and getattr_static(spec, "__eq__") is BaseModel.__eq__
    return is_usual and not spec.__private_attributes__


def _equal_models(read: BaseModel, given: Any) -> object:
    """pydantic's own comparison is in Python, and takes as long as writing and reading together."""
    is_same = type(read) is type(given) and read.__dict__ == given.__dict__
    return (is_same and read.__pydantic_extra__ == given.__pydantic_extra__) or read == given


def _may_hold_floats(node: Node) -> bool:
    """Also in the items of a bare `list`, in extra fields, or in the input that an `__init__` of its own is given."""
    return (
        node["type"] not in _WITHOUT_FLOATS
        or (node["type"] == "list" and "items_schema" not in node)
        or "allow" in (node.get("extra_behavior"), node.get("config", {}).get("extra_fields_behavior"))
        or bool(node.get("custom_init"))
    )


def _core_schema(spec: Any) -> Node:
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(with_backported_typed_dicts(spec))
    except PydanticSchemaGenerationError as error:
        unknown = error.message.partition(" for ")[2].partition(". Set")[0] or name_of(spec)
        raise TypeError(f"{unknown} has no JSON form") from error
    adapter.rebuild()  # raises for an undefined name; builds a deferred model
    schema = dict(adapter.core_schema)
    for node in nodes(schema):
        if node["type"] in _NOT_JSON:
            raise TypeError(f"{name_of(node['cls']) if 'cls' in node else 'a ' + node['type']} has no JSON form")
    return schema
