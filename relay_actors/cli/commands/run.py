"""`relay-actors run`: start an agent, and talk to it."""

from contextlib import AsyncExitStack
from typing import Any

import click

from relay_actors import AgentHandle, Relay, Worker

from ..chat.session import session_command
from ..common.apps import find_kind, load_app
from ..common.arguments import read_payload
from ..common.options import mark_options, refuse_memory


@session_command("run")
@click.argument("kind")
@click.argument("input", required=False)
@click.option("--name", metavar="NAME", help="The agent's name. The same name and input again attaches to it.")
@click.option("--app", metavar="MODULE:APP", help="Run this app's worker here. Without it, use running ones.")
@mark_options
async def command(
    opened: AsyncExitStack,
    kind: str,
    input: str | None,
    app: str | None,
    url: str | None,
    namespace: str,
    **options: Any,
) -> tuple[Relay, AgentHandle[Any]]:
    """Spawn an agent and talk to it. INPUT is JSON, or text.

    With --json or --json-io, stdout carries nothing else: logs, and anything that the app prints, go to stderr.

    It exits with 0 when the agent completes, or when stdin has ended and the agent waits for a message. It exits with
    1 when the agent is aborted, is released or fails; while stdin is being read, a failure first waits for a retry, an
    abort or the end of stdin. Ctrl-C leaves the agent running.

    An open question does not end the command when stdin ends, since it can be answered from elsewhere.
    """
    if app is None:
        refuse_memory(url)
    relay = await opened.enter_async_context(Relay(url, namespace=namespace, name="cli"))
    if app:
        await opened.enter_async_context(Worker(load_app(app), relay, drain=0))
    info = find_kind(kind, (await relay.catalog()).agents, app)
    return relay, await relay.spawn(kind, read_payload(input, info.input), **options)
