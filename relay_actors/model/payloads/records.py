"""Records: one view of the classes that have fields, which are pydantic models, msgspec Structs and dataclasses."""

import dataclasses
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

import msgspec

SEQUENCES = (list, tuple, deque)


class Field(NamedTuple):
    name: str
    key: str  # its name in JSON
    default: Any = msgspec.NODEFAULT
    factory: Callable[[], Any] | None = None

    @property
    def may_vary(self) -> bool:
        """Whether its default may be another each time that it is made."""
        return self.factory not in (None, list, dict, set, frozenset, tuple, deque, str, bytes, int, float, bool)


def is_model(cls: type) -> bool:
    # Not issubclass(cls, BaseModel), which would import pydantic for those who never use it.
    return hasattr(cls, "__pydantic_root_model__")


def is_root_model(value: object) -> bool:
    return getattr(type(value), "__pydantic_root_model__", False)


@lru_cache(maxsize=4096)
def fields_of(cls: Any) -> tuple[Field, ...] | None:
    """None for a class that is no record."""
    if hasattr(cls, "__pydantic_fields__"):
        return tuple(_pydantic_field(name, info) for name, info in cls.__pydantic_fields__.items())
    if issubclass(cls, msgspec.Struct):
        with suppress(NameError):  # an annotation cannot be resolved, so the class is no payload type
            return tuple(Field(f.name, f.encode_name, f.default, _factory(f)) for f in msgspec.structs.fields(cls))
    if dataclasses.is_dataclass(cls):
        return tuple(map(_dataclass_field, dataclasses.fields(cls)))
    return None


def tags_of(cls: Any) -> set[str]:
    """The names of the fields that can hold only one value, which is how a union tells its members apart."""
    if hasattr(cls, "__pydantic_fields__"):
        hints = {name: info.annotation for name, info in cls.__pydantic_fields__.items()}
    else:
        try:
            hints = get_type_hints(cls, localns={cls.__name__: cls})
        except (NameError, TypeError):  # the class is no payload type, so it is in no union
            return set()
    return {name for name, hint in hints.items() if get_origin(hint) is Literal and len(get_args(hint)) == 1}


def is_record(value: object) -> bool:
    cls: Any = type(value)
    return fields_of(cls) is not None


def extras_of(record: object) -> dict[str, Any]:
    return getattr(record, "__pydantic_extra__", None) or {}


def field_values(record: Any) -> dict[str, Any]:
    """The fields that are set, by their names in JSON."""
    found = {field.key: getattr(record, field.name, msgspec.UNSET) for field in fields_of(record.__class__) or ()}
    return {key: value for key, value in found.items() if value is not msgspec.UNSET} | extras_of(record)


def _dataclass_field(field: dataclasses.Field[Any]) -> Field:
    if hasattr(field.default, "validation_alias"):  # `x: int = pydantic.Field(...)`
        return _pydantic_field(field.name, field.default)
    default = msgspec.NODEFAULT if field.default is dataclasses.MISSING else field.default
    return Field(field.name, field.name, default, _factory(field))


def _factory(field: Any) -> Callable[[], Any] | None:
    return field.default_factory if callable(field.default_factory) else None


def _pydantic_field(name: str, info: Any) -> Field:
    aliases = getattr(info.validation_alias, "choices", [info.validation_alias])
    key = next((alias for alias in aliases if isinstance(alias, str)), name)
    if info.default_factory is not None:
        return Field(name, key, factory=info.default_factory)
    return Field(name, key, msgspec.NODEFAULT if info.is_required() else info.default)
