"""Reading payload types off a function's annotations."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Awaitable, Callable, Coroutine
from dataclasses import is_dataclass
from typing import Any, Literal, TypeVar, get_args, get_origin

from msgspec import Struct

from ..annotations import describe, resolve
from ..annotations import function_behind as function_behind
from ..payloads.records import is_model

Style = Literal["coroutine", "generator", "thread"]

_DATA = (str, bytes, int, float, list, tuple, set, dict, Struct)
_WRAPPERS = {Awaitable: 0, Coroutine: 2, AsyncIterator: 0, AsyncIterable: 0, AsyncGenerator: 0}


def style_of(fn: Callable[..., Any]) -> Style:
    function = function_behind(fn)
    if inspect.isasyncgenfunction(function):
        return "generator"
    if inspect.isgeneratorfunction(function):
        raise TypeError(f"{describe(fn)} is a plain generator: make it `async def`, or return a value")
    return "coroutine" if inspect.iscoroutinefunction(function) else "thread"


def accepts(fn: object, count: int) -> bool:
    """Whether `fn` can be called with that many positional arguments, as far as its signature tells."""
    try:
        inspect.signature(fn).bind(*[None] * count)  # type: ignore[arg-type]
    except TypeError:
        return False
    except ValueError:  # Some built-ins have no signature.
        pass
    return True


def input_parameter(handler: Callable[..., Any]) -> inspect.Parameter | None:
    """The parameter after `ctx`, if there is one."""
    signature = inspect.signature(handler)
    for count in (2, 1):
        try:
            names = list(signature.bind(*[None] * count).arguments)
        except TypeError:
            continue
        last = signature.parameters[names[-1]]
        if count == 2:
            return last
        if last.name != "ctx" and _is_for_data(last, handler):
            raise TypeError(f"{describe(handler)} must take the context first: (ctx, {last})")
        return None
    raise TypeError(f"{describe(handler)} must take (ctx) or (ctx, input), not {signature}")


def _is_for_data(parameter: inspect.Parameter, fn: Callable[..., Any]) -> bool:
    """Whether the annotation is plainly that of a payload, and so of no context."""
    try:
        hint = resolve(parameter.annotation, fn)
    except Exception:  # A context's annotation need not be one that can be evaluated.
        return False
    cls = get_origin(hint) or hint
    return isinstance(cls, type) and (issubclass(cls, _DATA) or is_dataclass(cls) or is_model(cls))


def return_type(fn: Callable[..., Any]) -> Any:
    """The type of the value that `fn` gives in the end; for a generator, of what it yields."""
    function = function_behind(fn)
    if inspect.isclass(function):
        return function
    annotation = getattr(function, "__annotations__", {}).get("return", inspect.Parameter.empty)
    hint = resolve(annotation, fn)
    if (index := _WRAPPERS.get(get_origin(hint))) is not None:
        hint = get_args(hint)[index] if get_args(hint) else Any
    return Any if isinstance(hint, TypeVar) else hint
