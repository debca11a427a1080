"""`relay-actors worker`: run an app's actions, agents and listeners."""

import asyncio
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from relay_actors import Relay

from ..common.apps import load_app
from ..common.loop import run
from ..common.options import connection_options, refuse_memory
from ..display.terminal import show_logs
from ..workers.config import WorkerConfig
from ..workers.monitoring import announce_monitor, monitor_children
from ..workers.options import monitoring_options
from ..workers.process import work
from ..workers.signals import stop_on_signals
from ..workers.supervisor import Supervisor

_DEFAULT = WorkerConfig(app="", url=None, namespace="")
_TIME_TO_KILL = 5.0  # for the children that have not stopped in theirs
_DRAIN_TO_RELOAD = 1.0


@click.command("worker", context_settings={"show_default": True})
@click.argument("app", metavar="MODULE:APP")
@click.option(
    "--processes",
    type=click.IntRange(1),
    metavar="N",
    help="Run N child processes, and replace any that dies. Without it, work in this process.",
)
@click.option(
    "--concurrency",
    type=click.IntRange(1),
    default=_DEFAULT.concurrency,
    metavar="N",
    help="Calls and agents that each process runs at once.",
)
@click.option(
    "--lease",
    type=click.FloatRange(0.1),
    default=_DEFAULT.lease,
    metavar="SECONDS",
    help="How long a process may be silent before its work is taken over.",
)
@click.option(
    "--drain",
    type=click.FloatRange(0),
    default=_DEFAULT.drain,
    metavar="SECONDS",
    help="How long running work may go on after SIGTERM or Ctrl-C.",
)
@click.option(
    "--reload",
    is_flag=True,
    help="For development: start again when a Python file under this folder changes. --drain is then 1 by default.",
)
@monitoring_options
@connection_options
def command(processes: int | None, reload: bool, **settings: Any) -> None:
    """Run an app's actions, agents and listeners until SIGTERM or Ctrl-C.

    Limits and retention come from variables, such as RELAY_CALL_RETENTION. Once the app has started, the command calls
    `gc.freeze()` and `gc.set_threshold(50_000)`, as a script of your own can.

    A stopping worker does not wait for a thread that is stuck, and exits with 1 if it is still alive 15 s after its
    drain. A second Ctrl-C ends the command at once; child processes finish their drain by themselves.

    With --processes, a child that ends is replaced after 0.25 s, by one that imports the code then on disk. The pause
    doubles up to 30 s while children keep dying. If the app cannot start at first, the command exits with its error.
    If the parent dies, even by `kill -9`, its children drain and exit.

    With --reload, an app that cannot be imported is reported, and the command waits for the next change. An edit to a
    step that an agent has recorded can block that agent. Where files send no notifications, as on some mounted
    volumes, set WATCHFILES_FORCE_POLLING=1.
    """
    refuse_memory(settings["url"])
    show_logs(timestamps=True)
    ctx = click.get_current_context()
    if ctx.meta.get("log_level") is None:
        logging.getLogger().setLevel(logging.INFO)
    if reload and ctx.get_parameter_source("drain") is ParameterSource.DEFAULT:
        settings["drain"] = _DRAIN_TO_RELOAD
    config = WorkerConfig(**settings)
    if processes or reload:
        run(_supervise(config, processes or 1, reload))
    else:
        run(work(load_app(config.app), config, lambda _, port: announce_monitor(config.monitor, port)))


async def _supervise(config: WorkerConfig, processes: int, reload: bool) -> None:
    async def supervise() -> None:
        # This connection finds a bad URL once and not N times, and keeps an embedded server up between children.
        async with (
            Relay(config.url, namespace=config.namespace, name="supervisor") as relay,
            monitor_children(config.monitor, relay, processes) as ports,
        ):
            if reload:
                from ..workers.reloading import reload_on_change

                await reload_on_change(config, processes, Path.cwd(), ports)
            else:
                async with Supervisor(config, processes, ports):
                    await asyncio.Future()

    stop = asyncio.create_task(stop_on_signals(config.time_to_stop + _TIME_TO_KILL).wait())
    supervising = asyncio.create_task(supervise())
    stop.add_done_callback(lambda _: supervising.cancel())
    with suppress(asyncio.CancelledError):
        await supervising
