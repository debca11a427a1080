"""TypedDicts for Python 3.11, where pydantic takes only those of typing_extensions: typing's are swapped for twins."""

import sys
import types
import typing
from typing import Any, Generic, Literal, Union, get_args, get_origin

import typing_extensions


def with_backported_typed_dicts(form: Any) -> Any:
    return form if sys.version_info >= (3, 12) else _swap(form, {})


def _swap(form: Any, twins: dict[Any, Any]) -> Any:
    if typing.is_typeddict(form):
        return twins.get(form) or _twin(form, twins)
    origin, args = get_origin(form), get_args(form)
    if origin is None or origin is Literal:
        return form
    swapped = tuple(_swap(part, twins) for part in (origin, *args))
    if all(new is old for new, old in zip(swapped, (origin, *args), strict=True)):
        return form
    generic: Any = Union if origin is types.UnionType else swapped[0]
    return generic[swapped[1:] if len(args) > 1 else swapped[1]]


def _twin(cls: Any, twins: dict[Any, Any]) -> Any:
    hints = typing_extensions.get_type_hints(cls, localns={cls.__name__: cls}, include_extras=True)
    generic: Any = Generic
    parameters = getattr(cls, "__parameters__", ())
    bases = (typing_extensions.TypedDict, *([generic[parameters]] if parameters else []))
    twin: Any = types.new_class(cls.__name__, bases)
    twins[cls] = twin  # before its fields, which may refer to it
    twin.__annotations__ = {name: _swap(hint, twins) for name, hint in hints.items()}
    for name in ("__required_keys__", "__optional_keys__", "__total__", "__doc__", "__module__", "__pydantic_config__"):
        if hasattr(cls, name):
            setattr(twin, name, getattr(cls, name))
    return twin
