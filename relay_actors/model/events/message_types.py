"""Telling messages apart by type, and finding their mentions.

`Approve(id=7)` and `Reject(id=7)` are the same JSON, so a message sent as an instance carries its class's name, and
only a receiver that wants a class of that name (or no class at all) is offered it. Nothing is ever imported by it.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

_MENTION = re.compile(r"(?<![\w@])@(\w(?:[\w./-]*\w)?)")


def _is_record(cls: object) -> bool:
    return isinstance(cls, type) and (
        is_dataclass(cls) or hasattr(cls, "__struct_fields__") or hasattr(cls, "__pydantic_fields__")
    )


def _name(cls: type) -> str:
    """Spaces part the names in a tag, and pydantic calls a generic class `Pair[int, str]`."""
    return cls.__name__.replace(" ", "")


def type_tag(data: object) -> str | None:
    """The names of the class of `data` and of its bases, if it is a model, a Struct or a dataclass."""
    names = [
        _name(cls) for cls in type(data).__mro__ if _is_record(cls) and cls.__name__ not in ("BaseModel", "Struct")
    ]
    return " ".join(names) or None


def record_names(wanted: Any) -> frozenset[str] | None:
    """The names of the classes that `wanted` allows, or None if it allows more than records."""
    members = _members(wanted)
    return frozenset(map(_name, members)) if all(map(_is_record, members)) else None


def admits(wanted: Any) -> Callable[[Mapping[str, str]], bool]:
    """A test of a stored message's tag. Its data has still to be validated."""
    if (names := record_names(wanted)) is None:
        return lambda fields: True
    generics = {name.partition("[")[0] for name in names}

    def test(fields: Mapping[str, str]) -> bool:
        if (tag := fields.get("data_type")) is None:
            return True
        # A `Pair(...)` made without type arguments may be any `Pair[...]`.
        return not (names if "[" in tag else generics).isdisjoint(tag.split(" "))

    return test


def _members(wanted: Any) -> list[Any]:
    origin = get_origin(wanted)
    if origin is Annotated:
        return _members(get_args(wanted)[0])
    if origin in (Union, UnionType):
        return [member for part in get_args(wanted) if part is not type(None) for member in _members(part)]
    for attribute in ("__supertype__", "__value__"):  # a NewType; a type alias
        if hasattr(wanted, attribute):
            return _members(getattr(wanted, attribute))
    return [origin or wanted]


def mentions_in(data: object) -> list[str]:
    """The `@names` in a message that is a string, or in its `text` field."""
    text = (
        data if isinstance(data, str) else data.get("text") if isinstance(data, dict) else getattr(data, "text", None)
    )
    return list(dict.fromkeys(_MENTION.findall(text))) if isinstance(text, str) else []
