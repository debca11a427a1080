"""`relay-actors mcp`: serve the actions and agents to an MCP client."""

import click

from relay_actors import Relay

from ..common.exits import CommandError
from ..common.loop import run
from ..common.options import connection_options, refuse_memory


@click.command("mcp")
@click.option(
    "--name", default="mcp", show_default=True, metavar="NAME", help="The caller's name, as `available_to` sees it."
)
@click.option("--tenant", metavar="NAME", help="Start and see only this tenant's work.")
@connection_options
def command(name: str, tenant: str | None, url: str | None, namespace: str) -> None:
    """Serve the actions and agents to an MCP client, on stdin and stdout.

    There is a tool for each available action, and `spawn_KIND` for every kind. An actor's action takes `key` and
    `input`. `wait_for_result`, `release_agent`, `agent_status`, `send_message`, `search_messages` and
    `react_to_message` reach any agent or channel.

    `list_actions` and `call_action` reach actions that were announced after the client listed the tools, since the
    server sends no notice of changes. A call waits until a worker serves it, and goes on if the client gives up.
    """
    refuse_memory(url)
    try:
        from relay_actors.protocols.mcp.desktop import serve_stdio
    except ImportError as error:
        raise CommandError(str(error)) from error

    async def serve() -> None:
        async with Relay(url, namespace=namespace, name=name) as relay:
            await serve_stdio(relay if tenant is None else relay.for_tenant(tenant))

    run(serve())
