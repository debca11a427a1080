"""Reading payload types off a function's annotations."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import is_dataclass
from functools import partial
from traceback import walk_stack
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from msgspec import Struct

from ..errors import InvalidSchema
from ..payloads.records import is_model

Style = Literal["coroutine", "generator", "thread"]

_LOCALS = ".<locals>."
_DATA = (str, bytes, int, float, list, tuple, set, dict, Struct)
_WRAPPERS = {Awaitable: 0, Coroutine: 2, AsyncIterator: 0, AsyncIterable: 0, AsyncGenerator: 0}


def function_behind(fn: Callable[..., Any]) -> Any:
    """The function that runs when a partial, a bound method or a callable object is called."""
    if type(fn) is FunctionType:
        return fn
    while isinstance(fn, partial):
        fn = fn.func
    if not isinstance(fn, FunctionType | MethodType | type) and not inspect.isroutine(fn):
        fn = type(fn).__call__
    return getattr(fn, "__func__", fn)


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


def resolve(annotation: Any, fn: Callable[..., Any]) -> Any:
    """One annotation, evaluated. The others are left alone: a context's type may exist only for type checkers."""
    if annotation is inspect.Parameter.empty:
        return Any
    if isinstance(annotation, type) and not get_args(annotation):
        return annotation
    holder = SimpleNamespace(__annotations__={"it": annotation})
    function = inspect.unwrap(function_behind(fn))
    try:
        hints = get_type_hints(holder, getattr(function, "__globals__", {}), _locals_of(function), include_extras=True)
    except NameError as error:
        raise InvalidSchema(
            f"cannot read the annotation {annotation!r} of {describe(fn)}: {error}. "
            "Define or import that type first, at the top level of the module and outside `if TYPE_CHECKING`."
        ) from None
    return hints["it"]


def _locals_of(function: Any) -> dict[str, Any]:
    """What can still be found of the names around a nested function. Its annotations may use them, as text."""
    if not inspect.isfunction(function) or _LOCALS not in (place := function.__code__.co_qualname):
        return {}
    outermost = place.partition(_LOCALS)[0] + _LOCALS
    found: dict[str, Any] = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # Not assigned yet.
            found[name] = cell.cell_contents
    for frame, _ in walk_stack(inspect.currentframe()):
        code = frame.f_code
        if frame.f_globals is not function.__globals__:
            continue
        if place.startswith(code.co_qualname + _LOCALS):
            found = dict(frame.f_locals) | found
        elif code.co_qualname.startswith(outermost):  # A neighbour, such as the agent that runs this step.
            found = {name: value for name, value in frame.f_locals.items() if name in code.co_freevars} | found
    return found


def describe(fn: object) -> str:
    return str(getattr(fn, "__qualname__", fn))
