"""Evaluating one annotation of a user's function, which may be text and may name a class that is local to it."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from traceback import walk_stack
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any, get_args, get_type_hints

from .errors import InvalidSchema

_LOCALS = ".<locals>."


def function_behind(fn: Callable[..., Any]) -> Any:
    """The function that runs when a partial, a bound method or a callable object is called."""
    if type(fn) is FunctionType:
        return fn
    while isinstance(fn, partial):
        fn = fn.func
    if not isinstance(fn, FunctionType | MethodType | type) and not inspect.isroutine(fn):
        fn = type(fn).__call__
    return getattr(fn, "__func__", fn)


def resolve(annotation: Any, fn: Callable[..., Any]) -> Any:
    """One annotation, evaluated. The others are left alone: a context's type may exist only for type checkers."""
    if annotation is inspect.Parameter.empty:
        return Any
    if isinstance(annotation, type) and not get_args(annotation):
        return annotation
    holder = SimpleNamespace(__annotations__={"it": annotation})
    function = inspect.unwrap(function_behind(inspect.unwrap(fn)))
    names = getattr(function, "__globals__", None) or getattr(inspect.getmodule(function), "__dict__", {})
    try:
        hints = get_type_hints(holder, names, _locals_of(function), include_extras=True)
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
