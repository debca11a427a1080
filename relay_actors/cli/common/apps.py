"""Finds the user's code: an `App` from `MODULE:APP`, and a kind of agent by its name."""

import os
import sys
import traceback
from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import TypeVar

from relay_actors import App

from ..display.wording import alternatives
from .exits import CommandError

T = TypeVar("T")


def load_app(reference: str) -> App:
    """Imports `MODULE:APP`, looking in the current folder first. `APP` is `app` if it is left out."""
    module_name, _, attribute = reference.partition(":")
    attribute = attribute or "app"
    if module_name.endswith(".py") or not all(module_name.split(".")) or "/" in module_name:
        raise CommandError(f"{reference!r} is not MODULE:APP. For `app` in the file crew/main.py, write crew.main:app.")
    module = import_here(module_name)
    app = getattr(module, attribute, None)
    if isinstance(app, App):
        return app
    fault = f"{reference} is of the type {type(app).__name__}, not an App"
    if app is None:
        fault = f"{module_name} has no {attribute!r}"
    others = [f"{module_name}:{name}" for name, value in vars(module).items() if isinstance(value, App)]
    raise CommandError(f"{fault}. " + (f"Try {' or '.join(others)}." if others else "Define one: `app = App()`."))


def find_kind(kind: str, known: Mapping[str, T], app: str | None = None) -> T:
    """Looks among the kinds of agent that `app` defines, or else that workers have announced."""
    if kind not in known:
        hint = f"{app} defines: {', '.join(sorted(known)) or 'none'}." if app else alternatives(kind, known)
        raise CommandError(f"there is no kind of agent {kind!r}. {hint}")
    return known[kind]


def import_here(name: str) -> ModuleType:
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    try:
        return import_module(name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise CommandError(f"there is no module {name} in {os.getcwd()} or among installed packages.") from error
        message = f"importing {name} failed: {type(error).__name__}: {error}"
        raise CommandError(message, traceback=_own_traceback(error)) from error


def _own_traceback(error: Exception) -> str:
    """Starts in the user's module, without the frames that imported it."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_name != "<module>":
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))
