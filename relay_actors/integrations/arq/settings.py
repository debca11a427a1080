"""Reading an arq worker's settings as arq reads them."""

from collections.abc import Mapping
from inspect import signature
from typing import Any

import arq
from arq.worker import get_kwargs

WorkerSettings = type | Mapping[str, Any]
Context = dict[Any, Any]

_DEFAULTS = {name: parameter.default for name, parameter in signature(arq.Worker).parameters.items()}


def read_settings(settings: WorkerSettings) -> dict[str, Any]:
    """Every argument of `arq.Worker`, with arq's default for those that are not given."""
    if not isinstance(settings, type | Mapping):
        raise TypeError(f"expected an arq worker's settings, as a class or a dict, got {settings!r}")
    return _DEFAULTS | get_kwargs(dict(settings) if isinstance(settings, Mapping) else settings)


async def run_hook(settings: Mapping[str, Any], name: str, ctx: Context) -> None:
    if hook := settings[name]:
        await hook(ctx)
