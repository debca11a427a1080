"""`relay-actors run`: start an agent, and talk to it."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import click

from relay_actors import AgentHandle, Relay, Worker

from ..chat.session import format_options, run_session
from ..common.apps import find_kind, load_app
from ..common.arguments import read_payload
from ..common.options import connection_options, refuse_memory


@click.command("run")
@click.argument("kind")
@click.argument("input", required=False)
@click.option("--name", metavar="NAME", help="The agent's name. The same name and input again attaches to it.")
@click.option("--app", metavar="MODULE:APP", help="Run this app's worker here. Without it, use running ones.")
@format_options
@connection_options
def command(
    kind: str,
    input: str | None,
    name: str | None,
    app: str | None,
    json_out: bool,
    json_io: bool,
    url: str | None,
    namespace: str,
) -> None:
    """Spawn an agent and talk to it. INPUT is JSON, or text."""

    @asynccontextmanager
    async def open_agent() -> AsyncIterator[tuple[Relay, AgentHandle[Any]]]:
        if app is None:
            refuse_memory(url)
        async with AsyncExitStack() as opened:
            relay = await opened.enter_async_context(Relay(url, namespace=namespace, name="cli"))
            if app:
                await opened.enter_async_context(Worker(load_app(app), relay, drain=0))
            info = find_kind(kind, (await relay.catalog()).agents, app)
            yield relay, await relay.spawn(kind, read_payload(input, info.input), name=name)

    run_session(open_agent, json_out, json_io)
