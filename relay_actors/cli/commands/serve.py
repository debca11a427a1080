"""`relay-actors serve`: serve the HTTP API, AG-UI and the console."""

import logging
import resource
import secrets
import socket
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from typing import Any

import click

from relay_actors import App, Relay
from relay_actors.integrations.forks import close_in_forks

from ..common.apps import import_here, load_app
from ..common.exits import CommandError
from ..common.loop import run
from ..common.options import connection_options, refuse_memory
from ..display.terminal import show_logs
from ..workers.config import Address, WorkerConfig
from ..workers.monitoring import announce_monitor, monitor_process
from ..workers.options import monitoring_options
from ..workers.process import OnReady, serve, tune_garbage_collector
from ..workers.signals import stop_on_signals
from ..workers.tracing import export_traces

_EXTRA = ("fastapi", "uvicorn", "ag_ui")
_EVERYWHERE = ("0.0.0.0", "::")
_TIME_TO_STOP = 15.0
_OPEN_FILES = 65_536


@click.command("serve", context_settings={"show_default": True})
@click.argument("reference", metavar="[MODULE:APP]", required=False)
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Where to listen.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, metavar="PORT", help="0 takes a free one.")
@click.option(
    "--token",
    "tokens",
    multiple=True,
    envvar="RELAY_TOKEN",
    show_envvar=True,
    metavar="[NAME:]TOKEN",
    help="A bearer token, and its caller's name. May be repeated. Without any, one is made and printed.",
)
@click.option(
    "--read-only-token",
    "read_only_tokens",
    multiple=True,
    envvar="RELAY_READ_ONLY_TOKEN",
    show_envvar=True,
    metavar="[NAME:]TOKEN",
    help="The same, for a caller who may change nothing.",
)
@click.option(
    "--tenant-token",
    "tenant_tokens",
    multiple=True,
    envvar="RELAY_TENANT_TOKEN",
    show_envvar=True,
    metavar="TENANT:TOKEN",
    help="The same, for a caller who starts and sees only that tenant's work.",
)
@click.option("--allow-host", "hosts", multiple=True, metavar="NAME", help="Another name that it is reached by.")
@click.option("--allow-origin", "origins", multiple=True, metavar="ORIGIN", help="A site whose pages may use it.")
@click.option("--tool-behaviors", metavar="MODULE:NAME", help="A dict of ToolBehavior by tool, for AG-UI.")
@monitoring_options
@connection_options
def command(
    reference: str | None,
    host: str,
    port: int,
    tokens: tuple[str, ...],
    read_only_tokens: tuple[str, ...],
    tenant_tokens: tuple[str, ...],
    hosts: tuple[str, ...],
    origins: tuple[str, ...],
    tool_behaviors: str | None,
    **settings: Any,
) -> None:
    """Serve the HTTP API, AG-UI and the console. With MODULE:APP, also run that app's worker in this process.

    RELAY_TOKEN, RELAY_READ_ONLY_TOKEN and RELAY_TENANT_TOKEN hold the same as the flags, separated by spaces, and keep
    tokens out of `ps`.
    """
    if not all(map(find_spec, _EXTRA)):
        raise CommandError("serve needs the server extra: pip install 'relay-actors[server]'")
    # Imported late, so that `serve --help` works without the extra.
    from relay_actors.server import create_app
    from relay_actors.server.hosting import listen
    from relay_actors.server.perimeter import LOOPBACK

    config = WorkerConfig(app=reference or "", **settings)
    if reference is None:
        refuse_memory(config.url)
    show_logs(timestamps=True)
    logging.getLogger("uvicorn").setLevel(logging.WARNING)
    app = load_app(reference) if reference else None
    if config.otel:
        export_traces("relay-actors-gateway")
    made = None if tokens or read_only_tokens or tenant_tokens else secrets.token_urlsafe(24)
    shown_host = "localhost" if host in _EVERYWHERE else f"[{host}]" if ":" in host else host
    relay = Relay(config.url, namespace=config.namespace, name="gateway")
    try:
        gateway = create_app(
            relay,
            tokens=made or _accesses(tokens, read_only_tokens, tenant_tokens),
            allowed_hosts=[*LOOPBACK, shown_host, *hosts],
            allowed_origins=origins,
            tool_behaviors=_load(tool_behaviors) if tool_behaviors else None,
        )
    except TypeError as error:
        raise CommandError(str(error)) from error
    try:
        listener = close_in_forks(listen(host, port))
    except OSError as error:
        raise CommandError(f"cannot listen on {shown_host}:{port}: {_reason(error)}. Try another --port.") from error
    _allow_many_connections()
    with listener:
        announce = partial(_announce, f"http://{shown_host}:{listener.getsockname()[1]}", made, config.monitor)
        run(_serve(gateway, listener, relay, app, config, announce))


async def _serve(
    gateway: Any, listener: socket.socket, relay: Relay, app: App | None, config: WorkerConfig, on_ready: OnReady
) -> None:
    from relay_actors.server.hosting import hosting

    if config.monitor and find_spec("prometheus_client"):
        from relay_actors.server.metering import Metered

        gateway = Metered(gateway)
    async with relay, hosting(gateway, listener):
        if app:
            await serve(app, relay, config, on_ready)
        else:
            async with monitor_process(config.monitor, relay, None) as port:
                tune_garbage_collector()
                stop = stop_on_signals(_TIME_TO_STOP)
                on_ready(None, port)
                await stop.wait()


def _reason(error: OSError) -> str:
    return (error.strerror or str(error)).partition(" (while")[0]


def _announce(address: str, token: str | None, monitor: Address | None, _: object, monitor_port: int | None) -> None:
    announce_monitor(monitor, monitor_port)
    click.echo(f"Serving on {address}")
    if token:
        # A browser sends no fragment, so this link puts the token in no log.
        click.echo(f"Token: {token}\nConsole: {address}/#token={token}")


def _accesses(full: tuple[str, ...], read_only: tuple[str, ...], of_tenants: tuple[str, ...]) -> dict[str, Any]:
    from relay_actors.server.access import DEFAULT_CALLER, Access

    accesses = {}
    for given in (full, read_only, of_tenants):
        for name, _, token in (each.rpartition(":") for each in given):
            if given is not of_tenants:
                accesses[token] = Access(name or DEFAULT_CALLER, read_only=given is read_only)
            elif name:
                accesses[token] = Access(name, tenant=name)
            else:
                raise click.UsageError("--tenant-token takes TENANT:TOKEN.")
    return accesses


def _load(reference: str) -> Any:
    module, _, name = reference.partition(":")
    if not all(module.split(".")) or not name:
        raise CommandError(f"{reference!r} is not MODULE:NAME. For `behaviors` in crew/ui.py, write crew.ui:behaviors.")
    if (found := getattr(import_here(module), name, None)) is None:
        raise CommandError(f"{module} has no {name!r}.")
    return found


def _allow_many_connections() -> None:
    """Each reader takes a file descriptor, and the usual allowance is 1,024 or fewer."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
