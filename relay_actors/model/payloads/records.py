"""One view of the classes that have fields: pydantic models, msgspec Structs and dataclasses."""

import dataclasses
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec


class Field(NamedTuple):
    name: str
    key: str  # its name in JSON
    default: Any = msgspec.NODEFAULT
    factory: Callable[[], Any] | None = None


def is_model(cls: type) -> bool:
    # Not issubclass(cls, BaseModel), which would import pydantic for those who never use it.
    return hasattr(cls, "__pydantic_root_model__")


def is_root_model(value: object) -> bool:
    return getattr(type(value), "__pydantic_root_model__", False)


@lru_cache(maxsize=4096)
def fields_of_class(cls: Any) -> tuple[Field, ...] | None:
    if hasattr(cls, "__pydantic_fields__"):
        return tuple(_pydantic_field(name, info) for name, info in cls.__pydantic_fields__.items())
    if issubclass(cls, msgspec.Struct):
        return _struct_fields(cls)
    if dataclasses.is_dataclass(cls):
        return tuple(map(_dataclass_field, dataclasses.fields(cls)))
    return None


def fields_of(value: object) -> tuple[Field, ...] | None:
    """The fields of a record; None for any other value."""
    cls: Any = type(value)
    return fields_of_class(cls)


def extras_of(record: object) -> dict[str, Any]:
    return getattr(record, "__pydantic_extra__", None) or {}


def contents(record: object) -> dict[str, Any]:
    """The fields that are set, by their names in JSON."""
    found = {field.key: getattr(record, field.name, msgspec.UNSET) for field in fields_of(record) or ()}
    return {key: value for key, value in found.items() if value is not msgspec.UNSET} | extras_of(record)


def _struct_fields(cls: type[msgspec.Struct]) -> tuple[Field, ...] | None:
    try:
        fields = msgspec.structs.fields(cls)
    except NameError:  # an annotation cannot be resolved, so the class is no payload type
        return None
    return tuple(
        Field(f.name, f.encode_name, f.default, f.default_factory if callable(f.default_factory) else None)
        for f in fields
    )


def _dataclass_field(field: dataclasses.Field[Any]) -> Field:
    if hasattr(field.default, "validation_alias"):  # `x: int = pydantic.Field(...)`
        return _pydantic_field(field.name, field.default)
    default = msgspec.NODEFAULT if field.default is dataclasses.MISSING else field.default
    return Field(field.name, field.name, default, field.default_factory if callable(field.default_factory) else None)


def _pydantic_field(name: str, info: Any) -> Field:
    aliases = getattr(info.validation_alias, "choices", [info.validation_alias])
    key = next((alias for alias in aliases if isinstance(alias, str)), name)
    if info.default_factory is not None:
        return Field(name, key, factory=None if info.default_factory_takes_validated_data else info.default_factory)
    return Field(name, key, msgspec.NODEFAULT if info.is_required() else info.default)
