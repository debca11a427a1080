"""A function's arguments as one payload: an object with a field for each parameter after `ctx`."""

import inspect
from collections.abc import Callable, Mapping
from inspect import Parameter
from types import GenericAlias
from typing import Any, NotRequired, cast

import msgspec
from typing_extensions import TypedDict

from relay_actors import InvalidSchema, Schema


class Arguments:
    """`*args` is a list under its own name, and `**kwargs` an object under its."""

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        parameters = list(inspect.signature(function).parameters.values())
        if not parameters or parameters[0].kind in (Parameter.KEYWORD_ONLY, Parameter.VAR_KEYWORD):
            raise TypeError(f"the arq function {name} must take ctx first")
        # A decorator's bare (*args, **kwargs) takes ctx in its *args.
        if parameters[0].kind is not Parameter.VAR_POSITIONAL:
            del parameters[0]
        self._signature = inspect.Signature(parameters)
        types = {each.name: _type_of(each, function) for each in parameters}
        self.schema = _schema(name, types, {each.name for each in parameters if _is_optional(each)})

    def bind(self, input: Mapping[str, Any] | msgspec.Struct | None) -> inspect.BoundArguments:
        given = msgspec.structs.asdict(input) if isinstance(input, msgspec.Struct) else input or {}
        bound = self._signature.bind_partial()
        bound.arguments.update({name: value for name, value in given.items() if value is not msgspec.UNSET})
        bound.apply_defaults()
        return bound


def _schema(name: str, types: dict[str, Any], optional: set[str]) -> Schema[Any]:
    """Unknown fields are refused, as unknown keywords are: a misspelt option must not pass for its default."""
    try:
        fields = {key: NotRequired[hint] if key in optional else hint for key, hint in types.items()}
        form = cast(Any, TypedDict)(name, fields, closed=True)
        Schema.of(form)
    except InvalidSchema:  # Only pydantic checks a closed TypedDict, and it cannot check msgspec's types.
        members = [(key, hint, msgspec.UNSET) if key in optional else (key, hint) for key, hint in types.items()]
        form = msgspec.defstruct(name, members, kw_only=True, forbid_unknown_fields=True)
    schema: Schema[Any] = Schema.of(form | None if optional == set(types) else form)
    return schema


def _is_optional(parameter: Parameter) -> bool:
    return parameter.default is not Parameter.empty or parameter.kind in (
        Parameter.VAR_POSITIONAL,
        Parameter.VAR_KEYWORD,
    )


def _type_of(parameter: Parameter, function: Callable[..., Any]) -> Any:
    hint = Schema.resolve(parameter.annotation, function)
    if parameter.kind is Parameter.VAR_POSITIONAL:
        return GenericAlias(list, hint)
    if parameter.kind is Parameter.VAR_KEYWORD:
        return GenericAlias(dict, (str, hint))
    return hint


def output_type(function: Callable[..., Any]) -> Schema[Any]:
    schema: Schema[Any] = Schema.of(Schema.resolve(inspect.signature(function).return_annotation, function))
    return schema
