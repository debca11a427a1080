"""The `ctx` dict that an arq worker gives its functions, for a worker that is not arq's."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
from typing import Any

from arq import create_pool

from .settings import Context, run_hook

_WHAT_MAKES_A_CONTEXT = ("on_startup", "ctx", "redis_settings", "redis_pool", "queue_name")

hosted_in: ContextVar[tuple[Mapping[str, Any], Context]] = ContextVar("hosted_in")
"""The settings and the `ctx` of the arq worker in which a `Worker` is starting."""


class ExplainingContext(Context):
    def __missing__(self, key: object) -> Any:
        if key == "redis":
            raise KeyError("ctx has no 'redis', since the arq settings have neither redis_settings nor redis_pool")
        raise KeyError(key)


@asynccontextmanager
async def open_context(settings: Mapping[str, Any]) -> AsyncIterator[Context]:
    """A lifespan. Inside an arq worker that has run the same `on_startup`, it shares what that opened."""
    host_settings, host_ctx = hosted_in.get((None, {}))
    if host_settings and all(host_settings[key] == settings[key] for key in _WHAT_MAKES_A_CONTEXT):
        yield host_ctx
        return
    ctx = ExplainingContext(settings["ctx"] or {})
    async with AsyncExitStack() as cleanup:
        if settings["redis_pool"] is not None:
            ctx["redis"] = settings["redis_pool"]
        # With no settings arq would try localhost:6379, and this library connects to no port that it was not given.
        elif settings["redis_settings"] is not None:
            ctx["redis"] = await create_pool(
                settings["redis_settings"],
                job_serializer=settings["job_serializer"],
                job_deserializer=settings["job_deserializer"],
                default_queue_name=settings["queue_name"],
                expires_extra_ms=settings["expires_extra_ms"],
            )
            cleanup.push_async_callback(ctx["redis"].aclose, close_connection_pool=True)
        await run_hook(settings, "on_startup", ctx)
        cleanup.push_async_callback(run_hook, settings, "on_shutdown", ctx)
        yield ctx
