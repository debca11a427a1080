"""A `Relay`, and a `Worker` on it, that live as long as an arq worker does."""

from collections import Counter
from contextlib import AsyncExitStack
from typing import Any

from relay_actors import App, Relay, Worker

from .context import hosted_in
from .schedules import PREFIX
from .settings import Context, WorkerSettings, read_settings, run_hook


def host(
    settings: WorkerSettings, app: App | None = None, *, relay: Relay | None = None, **worker_options: Any
) -> dict[str, Any]:
    """New settings for arq, whose worker also opens `relay` as `ctx["relay"]`, and runs `app` if there is one.

    `relay` is one that is not open yet, by default `Relay()`. `worker_options` go to the `Worker`.
    """
    given = read_settings(settings)
    _refuse_twins(given)
    if app is None and worker_options:
        raise TypeError(f"{', '.join(worker_options)} would go to a Worker, but host was given no app to run")
    if not isinstance(relay, Relay | None):
        raise TypeError(f"relay must be a Relay, such as Relay('redis://cache:6379'), got {relay!r}")
    connection = relay or Relay()
    worker = None if app is None else Worker(app, connection, **worker_options)
    running = AsyncExitStack()

    # arq calls on_shutdown even when on_startup fails, so that one unwinds whatever this one got to.
    async def on_startup(ctx: Context) -> None:
        ctx["relay"] = await running.enter_async_context(connection)
        running.push_async_callback(run_hook, given, "on_shutdown", ctx)
        await run_hook(given, "on_startup", ctx)
        if worker:
            token = hosted_in.set((given, ctx))
            try:
                await running.enter_async_context(worker)
            finally:
                hosted_in.reset(token)

    async def on_shutdown(ctx: Context) -> None:
        await running.aclose()

    return given | {"on_startup": on_startup, "on_shutdown": on_shutdown}


def _refuse_twins(settings: dict[str, Any]) -> None:
    """arq would quietly run the last one's function at the times of both."""
    for name, count in Counter(job.name for job in settings["cron_jobs"] or ()).items():
        if count > 1 and name.startswith(PREFIX):
            raise ValueError(f"{count} schedules are named {name.removeprefix(PREFIX)!r}: give each its own name")
