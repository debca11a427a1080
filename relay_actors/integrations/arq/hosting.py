"""A `Relay`, and a `Worker` on it, that live as long as an arq worker does."""

import json
from collections import Counter
from contextlib import AsyncExitStack
from copy import copy
from typing import Any

from relay_actors import App, Relay, Worker

from ..forks import reset_signals_in_forks
from .context import hosted_in
from .schedules import PREFIX, Schedule
from .settings import Context, WorkerSettings, read_settings, run_hook


def host(
    settings: WorkerSettings, app: App | None = None, *, relay: Relay | None = None, **worker_options: Any
) -> dict[str, Any]:
    """New settings for arq, whose worker also opens `relay` as `ctx["relay"]`, and runs `app` if there is one.

    `relay` is one that is not open yet, by default `Relay()`. `worker_options` go to the `Worker`.

    - The default connection goes to `RELAY_URL`, not to `redis_settings`.
    - The `Worker` starts after your `on_startup`, and drains before your `on_shutdown`. Functions that are served from
      the same settings share the arq worker's `ctx`, so `on_startup` runs once.
    - Set arq's `job_completion_wait`. Without it a signal cancels running jobs, and if that catches one outside its
      function, arq skips `on_shutdown`, and so the drain.
    - An arq worker exits when it loses Redis, and then does not drain. Run it under a supervisor; other workers take
      over its calls and agents.
    """
    given = read_settings(settings)
    schedules = [job for job in given["cron_jobs"] or () if isinstance(job, Schedule)]
    _refuse_twins(schedules)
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
        for schedule in schedules:
            await schedule.resume(ctx)
        if worker:
            if given["handle_signals"]:
                reset_signals_in_forks()
            token = hosted_in.set((given, ctx))
            try:
                await running.enter_async_context(worker)
            finally:
                hosted_in.reset(token)

    async def on_shutdown(ctx: Context) -> None:
        await running.aclose()

    hosted = given | {"on_startup": on_startup, "on_shutdown": on_shutdown}
    # Other jobs are queued by other programs, in a format that is not ours to change.
    only_schedules = schedules and len(schedules) == len(given["cron_jobs"]) and not given["functions"]
    return hosted | _without_pickle(given) if only_schedules and not given["job_deserializer"] else hosted


def _without_pickle(settings: dict[str, Any]) -> dict[str, Any]:
    """With arq's default, whoever can write to its Redis can run any code in the scheduler."""

    def serialize(job: dict[str, Any]) -> bytes:
        return json.dumps(job, default=repr).encode()  # A failed job's result is its exception.

    if pool := copy(settings["redis_pool"]):  # The original may queue other jobs too.
        pool.job_serializer, pool.job_deserializer = serialize, json.loads
    return {"job_serializer": serialize, "job_deserializer": json.loads, "redis_pool": pool}


def _refuse_twins(schedules: list[Schedule]) -> None:
    """arq would quietly run the last one's function at the times of both."""
    for name, count in Counter(job.name for job in schedules).items():
        if count > 1:
            raise ValueError(f"{count} schedules are named {name.removeprefix(PREFIX)!r}: give each its own name")
