"""arq functions, served as actions."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar, overload

from arq.worker import Function, JobExecutionFailed, Retry, RetryJob, func

from relay_actors import Action, ActionContext, App, TryAgain

from .arguments import Arguments, output_type
from .context import ExplainingContext, open_context
from .settings import Context, WorkerSettings, read_settings, run_hook

Out = TypeVar("Out")


class ArqFunctions:
    """Adds functions that were written for the arq worker with these `settings` to `app`.

    Each worker of the app runs `on_startup` and `on_shutdown` once, for all the functions that are served.

    What arq's settings and `ctx` become:

    - `on_startup`, `on_shutdown`, `ctx`: Once in each worker, for all the functions of one `ArqFunctions`. In a test,
      `Worker(deps={...})` replaces them.
    - `on_job_start`, `on_job_end`, `after_job_end`: Around each try. All three run before the outcome is recorded, and
      an error in one fails the call.
    - `Retry`, `max_tries`, `retry_jobs`: As in arq. The pause is kept in Redis and holds no slot. Other errors are not
      retried, unless you pass `retries=`.
    - `job_timeout`, `func(timeout=)`: The action's `timeout`; arq's 300 s by default.
    - `ctx["job_id"]`, `ctx["job_try"]`: The invocation's id, and its attempt. A crash or a deploy does not count as a
      try.
    - `ctx["enqueue_time"]`, `ctx["score"]`: When this try began, not when the call was made.
    - `ctx["redis"]`: arq's own pool, if the settings have `redis_settings` or `redis_pool`. `enqueue_job` queues an
      arq job, so keep an arq worker running.
    - `max_jobs`, `keep_result`, `cron_jobs`: Ignored. A worker runs 256 calls at once by default: pass `concurrency=`
      if a function relied on arq's 10.

    `ctx["relay"]` is added, to call actions and spawn agents.
    """

    def __init__(self, app: App, settings: WorkerSettings) -> None:
        if not isinstance(app, App):
            raise TypeError(f"ArqFunctions takes an App and an arq worker's settings, got {app!r} first")
        self._settings = read_settings(settings)
        self._listed = [func(each) for each in self._settings["functions"]]
        self._app = App(lifespan=partial(open_context, self._settings))
        app.include(self._app)

    @overload
    def serve(
        self, function: Callable[..., Awaitable[Out]], *, name: str | None = None, **options: Any
    ) -> Action[Any, Out]: ...
    @overload
    def serve(self, function: Function | str, *, name: str | None = None, **options: Any) -> Action[Any, Any]: ...
    def serve(self, function: Any, *, name: str | None = None, **options: Any) -> Action[Any, Any]:
        """Define an action whose input is an object of the function's arguments. `options` are those of any action.

        `function` is a coroutine function, what `arq.func` gave, or the name of one in the settings.

        The input is an object with a field for each parameter after `ctx`, checked against its annotation when the
        program runs; a type checker sees only the output's type. A field with a default may be left out, and an
        unknown one is `InvalidInput`. `*args` is a list under its own name and `**kwargs` an object. A parameter with
        no annotation takes any JSON. Values that only pickle can carry are refused.

        `name` is by default arq's. `input` is not an option.
        """
        if "input" in options:
            raise TypeError("an arq function's input comes from its parameters: annotate those, and leave out input=")
        served = self._find(function)
        arguments = Arguments(served.coroutine, served.name)

        async def handler(ctx: ActionContext[Context], input: Any) -> Any:
            return await self._run(served, arguments.bind(input), ctx)

        from_arq: dict[str, Any] = {
            "description": inspect.getdoc(served.coroutine),
            "timeout": self._settings["job_timeout"] if served.timeout_s is None else served.timeout_s,
        }
        output = options.pop("output") if "output" in options else output_type(served.coroutine)
        name = served.name if name is None else name
        return self._app.register_action(name, handler, input=arguments.schema, output=output, **from_arq | options)

    def _find(self, function: Any) -> Function:
        """The settings' own entry, if there is one, since it may set a name, a timeout and `max_tries`."""
        for each in self._listed:
            if function in (each.name, each.coroutine):
                return each
        if isinstance(function, str):
            names = ", ".join(each.name for each in self._listed) or "none"
            raise ValueError(f"the arq settings have no function {function!r}. They have: {names}")
        if not isinstance(function, Function) and not inspect.iscoroutinefunction(function):
            raise TypeError(f"an arq function must be an `async def`, got {function!r}")
        return func(function)

    async def _run(self, function: Function, arguments: inspect.BoundArguments, call: ActionContext[Context]) -> Any:
        ctx = _job_context(call)
        await run_hook(self._settings, "on_job_start", ctx)
        try:
            return await function.coroutine(ctx, *arguments.args, **arguments.kwargs)
        except (Retry, RetryJob) as retry:
            if not self._settings["retry_jobs"]:
                raise
            max_tries = self._settings["max_tries"] if function.max_tries is None else function.max_tries
            if call.attempt >= max_tries:
                raise JobExecutionFailed(f"max {max_tries} retries exceeded") from retry
            defer_ms = getattr(retry, "defer_score", None) or 0
            raise TryAgain(after=max(defer_ms, 0) / 1000) from retry
        finally:
            await run_hook(self._settings, "on_job_end", ctx)
            await run_hook(self._settings, "after_job_end", ctx)


def _job_context(call: ActionContext[Context]) -> Context:
    if not isinstance(call.deps, Mapping):
        raise TypeError(f"Worker(deps=) stands in for an arq function's ctx, so it must be a dict, got {call.deps!r}")
    ctx, now = ExplainingContext(call.deps), datetime.now(UTC)
    ctx.update(job_id=call.id, job_try=call.attempt, enqueue_time=now, score=int(now.timestamp() * 1000))
    ctx.update(relay=call.relay)
    return ctx
