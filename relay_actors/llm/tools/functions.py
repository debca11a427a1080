"""Tools from Python functions and from an object's methods."""

import dataclasses
import inspect
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Annotated, Any, NotRequired

import msgspec
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict

from relay_actors import InvalidPayload, InvalidSchema, Schema
from relay_actors.llm.tools.streaming import streamed_result
from relay_actors.llm.tools.tool import Progress, Tool, Validator
from relay_actors.user_code import in_thread


def function_tool(
    function: Callable[..., Any],
    *,
    name: str | None = None,
    description: str | None = None,
    validators: Sequence[Validator] = (),
    concurrent: bool = True,
) -> Tool:
    """A tool described by the function's signature and docstring. Validators get a dict of its arguments.

    A plain `def` runs in a thread. An async generator's last value is its result, and the others are progress.

    A default that is a pydantic `Field` is part of the schema, and an unknown argument is an error. An abort cannot
    stop a thread. A generator's value is reported when the next one comes, since only then is it known not to be the
    last.
    """
    original = function.func if isinstance(function, partial) else function
    name = name or getattr(original, "__name__", type(original).__name__)
    if inspect.isgeneratorfunction(function):
        raise TypeError(f"{name} is a plain generator: make it `async def`, or return a value")

    async def run(arguments: dict[str, Any], progress: Progress) -> Any:
        if inspect.iscoroutinefunction(function):
            return await function(**arguments)
        if inspect.isasyncgenfunction(function):
            return await streamed_result(function(**arguments), progress)
        # The loop's own pool has a few threads, so slow tools would hold up each other and every DNS lookup.
        thread = ThreadPoolExecutor(1, "relay-actors tool")
        try:
            return await in_thread(thread, partial(function, **arguments), progress)
        finally:
            thread.shutdown(wait=False)

    tool = Tool(
        name,
        run,
        input=_arguments_type(name, function),
        description=inspect.getdoc(original) or "" if description is None else description,
        validators=validators,
        concurrent=concurrent,
    )
    tool._defaults = {
        each.name: _as_json(each.default)
        for each in _parameters(function)
        if each.default is not each.empty and not isinstance(each.default, FieldInfo)
    }
    return tool


def method_tools(instance: object, *, prefix: str = "") -> list[Tool]:
    """A tool for each public method. Properties are not touched."""
    names = (name for name in dir(type(instance)) if not name.startswith("_"))
    return [
        function_tool(getattr(instance, name), name=prefix + name)
        for name in names
        if inspect.isfunction(member := getattr(type(instance), name)) or inspect.ismethod(member)
    ]


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Those that the model may give. It must not override what a `partial` binds."""
    bound = function.keywords if isinstance(function, partial) else {}
    return [
        each
        for each in inspect.signature(function).parameters.values()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD) and each.name not in bound
    ]


def _as_json(default: Any) -> Any:
    try:
        return Schema.of(Any).decode(Schema.of(Any).encode(default))
    except InvalidPayload:  # Such as a sentinel.
        return f"<{type(default).__name__}>"


def _arguments_type(name: str, function: Callable[..., Any]) -> Any:
    fields = {}
    for parameter in _parameters(function):
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise TypeError(f"{name} cannot be a tool: {parameter.name} is positional-only, and models pass names")
        fields[parameter.name] = _field(name, parameter, Schema.resolve(parameter.annotation, function))
    try:  # Closed, so that a misspelled optional argument is an error and not a silent default.
        return Schema.of(TypedDict(name, fields, closed=True))  # type: ignore[operator]
    except InvalidSchema:  # Only pydantic closes a TypedDict, and msgspec's types rule pydantic out.
        schema = Schema.of(TypedDict(name, fields))  # type: ignore[operator]
    if declared := [each.name for each in _parameters(function) if isinstance(each.default, FieldInfo)]:
        raise TypeError(f"{name} cannot be a tool: {declared[0]} has a pydantic Field, which msgspec's types rule out")
    return schema


def _field(name: str, parameter: inspect.Parameter, hint: Any) -> Any:
    default = parameter.default
    if isinstance(default, FieldInfo):  # pydantic checks its limits, and fills in the default that it stands for.
        return Annotated[hint, default] if default.is_required() else NotRequired[Annotated[hint, default]]
    if isinstance(default, (dataclasses.Field, type(msgspec.field()))):
        raise TypeError(f"{name} cannot be a tool: give {parameter.name} a plain default, or a pydantic Field")
    return hint if default is parameter.empty else NotRequired[hint]
