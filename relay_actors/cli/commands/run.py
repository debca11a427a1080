"""`relay-actors run`"""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import click

from relay_actors import AgentHandle, Conflict, Relay, Worker

from ..chat.session import format_options, run_session
from ..common.apps import load_app
from ..common.arguments import read_payload
from ..common.exits import CommandError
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
            kinds = (await relay.catalog()).agents
            if kind not in kinds:
                known = ", ".join(kinds) or "none. Start a worker, or pass --app MODULE:APP"
                raise CommandError(f"there is no kind of agent {kind!r}. Workers have announced: {known}.")
            try:
                agent = await relay.spawn(kind, read_payload(input, kinds[kind].input), name=name)
            except Conflict as error:  # Its advice is an option that this command lacks.
                raise Conflict(str(error).replace('name or if_exists="replace"', "--name")) from None
            yield relay, agent

    run_session(open_agent, json_out, json_io)
