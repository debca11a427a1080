"""An app's lifespan: an async context manager, or a function that makes one from no argument or from the app."""

import inspect
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

Lifespan = Callable[..., AbstractAsyncContextManager[Any]] | AbstractAsyncContextManager[Any]


def check_lifespan(lifespan: Lifespan | None) -> Lifespan | None:
    undecorated = inspect.isasyncgenfunction(lifespan) or inspect.iscoroutinefunction(lifespan)
    if undecorated or not (lifespan is None or callable(lifespan) or isinstance(lifespan, AbstractAsyncContextManager)):
        raise TypeError(
            "lifespan must be an async context manager or a function that makes one, "
            f"such as a generator under @contextlib.asynccontextmanager, got {lifespan!r}"
        )
    return lifespan


def open_lifespan(lifespan: Any, app: object) -> Any:
    if isinstance(lifespan, AbstractAsyncContextManager):
        return lifespan
    try:
        inspect.signature(lifespan).bind()
    except TypeError:
        return lifespan(app)
    return lifespan()
