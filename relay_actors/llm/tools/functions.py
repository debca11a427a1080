"""Tools from Python functions and from an object's methods."""

import asyncio
import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NotRequired

from typing_extensions import TypedDict

from relay_actors import InvalidPayload, InvalidSchema, Schema
from relay_actors.generators import last_value
from relay_actors.llm.tools.tool import Progress, Tool, Validator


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
    """
    original = function.func if isinstance(function, partial) else function
    name = name or getattr(original, "__name__", type(original).__name__)

    async def run(arguments: dict[str, Any], progress: Progress) -> Any:
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            outcome = function(**arguments)
        else:
            outcome = await asyncio.to_thread(partial(function, **arguments))
        if inspect.isasyncgen(outcome):
            return await last_value(outcome, progress)
        return await outcome if inspect.isawaitable(outcome) else outcome

    tool = Tool(
        name,
        run,
        input=_arguments_type(name, function),
        description=inspect.getdoc(original) or "" if description is None else description,
        validators=validators,
        concurrent=concurrent,
    )
    tool._defaults = {
        each.name: _as_json(each.default) for each in _parameters(function) if each.default is not each.empty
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
        hint = Schema.resolve(parameter.annotation, function)
        fields[parameter.name] = hint if parameter.default is parameter.empty else NotRequired[hint]
    try:  # Closed, so that a misspelled optional argument is an error and not a silent default.
        return Schema.of(TypedDict(name, fields, closed=True))  # type: ignore[operator]
    except InvalidSchema:  # Only pydantic closes a TypedDict, and msgspec's types rule pydantic out.
        return Schema.of(TypedDict(name, fields))  # type: ignore[operator]
