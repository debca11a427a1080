"""`Traits`: what a type is made of, which decides its codec. Each library would ignore the other's constraints."""

import dataclasses
import sys
from collections.abc import Set
from typing import Annotated, Any, ClassVar, ForwardRef, Literal, TypeVar, get_args, get_origin

import msgspec
from typing_extensions import NoExtraItems, get_type_hints, is_typeddict

from .records import fields_of, is_model

_PYDANTIC_PACKAGES = {"pydantic", "annotated_types"}


class Traits:
    """`needs_msgspec` and `needs_pydantic` name a part of the type that only that library checks."""

    def __init__(self, form: Any) -> None:
        self.needs_msgspec: str | None = None
        self.needs_pydantic: str | None = None
        self.has_models = False
        self.has_any = False
        self.has_sets = False
        self.has_unset = False
        self.has_factories = False
        self._seen: set[tuple[Any, bool]] = set()
        self._visit(form, in_model=False)

    def _visit(self, form: Any, in_model: bool) -> None:
        origin, args = get_origin(form) or form, get_args(form)
        if origin is Literal or origin is ClassVar or isinstance(origin, (str, ForwardRef, list)):
            return  # none of these holds a type to look into; a list is a Callable's parameters
        if origin is Annotated:
            args, notes = args[:1], args[1:]
            for note in notes:
                self._metadata(note, in_model)
        elif origin is Any or origin is object or isinstance(origin, TypeVar):
            self.has_any = True
        elif (origin, in_model) not in self._seen:
            self._seen.add((origin, in_model))
            self._definition(origin, in_model)
        self.has_any |= origin in (dict, list, tuple) and not args
        for arg in args:
            self._visit(arg, in_model)

    def _definition(self, origin: Any, in_model: bool) -> None:
        if not isinstance(origin, type):
            for attribute in ("__supertype__", "__value__"):  # a NewType; a type alias
                if hasattr(origin, attribute):
                    self._visit(getattr(origin, attribute), in_model)
        elif is_model(origin):
            self._model(origin)
        elif issubclass(origin, Set):
            self.has_sets = True
        elif issubclass(origin, (msgspec.Struct, tuple)) or dataclasses.is_dataclass(origin) or is_typeddict(origin):
            self._record(origin, in_model)
        if isinstance(origin, type):
            self.has_factories |= any(field.may_vary for field in fields_of(origin) or ())

    def _model(self, model: Any) -> None:
        self.has_models = True
        if not model.__pydantic_complete__:
            model.model_rebuild(raise_errors=False)
        self.has_any |= model.model_config.get("extra") == "allow"
        for field in model.model_fields.values():
            self.has_unset |= not field.is_required()
            self._visit(field.annotation, in_model=True)
            for note in field.metadata:
                self._metadata(note, in_model=True)

    def _record(self, cls: type, in_model: bool) -> None:
        if issubclass(cls, msgspec.Struct):
            self._needs_msgspec(f"the Struct {cls.__name__}", in_model)
        elif not in_model and _set_up_for_pydantic(cls):
            self.needs_pydantic = f"the settings of {cls.__name__}"
        try:
            hints = get_type_hints(cls, localns={cls.__name__: cls}, include_extras=True)
        except NameError:
            if in_model:  # pydantic also knows the names that were local to the model
                return
            raise
        for hint in hints.values():
            self._visit(hint, in_model)

    def _metadata(self, note: object, in_model: bool) -> None:
        if isinstance(note, msgspec.Meta):
            self._needs_msgspec(repr(note), in_model)
        elif not in_model and (_from_pydantic(note) or hasattr(note, "__get_pydantic_core_schema__")):
            self.needs_pydantic = f"the {type(note).__name__} annotation"

    def _needs_msgspec(self, what: str, in_model: bool) -> None:
        if in_model:
            raise TypeError(f"a pydantic model cannot check {what}")
        self.needs_msgspec = what


def _from_pydantic(thing: object) -> bool:
    return any(cls.__module__.partition(".")[0] in _PYDANTIC_PACKAGES for cls in type(thing).__mro__)


def _set_up_for_pydantic(cls: type) -> bool:
    if getattr(cls, "__closed__", None) or getattr(cls, "__extra_items__", NoExtraItems) is not NoExtraItems:
        return True
    if "pydantic" not in sys.modules:
        return False
    marks = ("__pydantic_config__", "__pydantic_fields__", "__get_pydantic_core_schema__")
    members = [member for base in cls.__mro__ for member in vars(base).values()]
    defaults = [field.default for field in getattr(cls, "__dataclass_fields__", {}).values()]
    return any(hasattr(cls, mark) for mark in marks) or any(map(_from_pydantic, members + defaults))
