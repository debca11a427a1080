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
    """Serve the actions and agents to an MCP client, on stdin and stdout."""
    refuse_memory(url)
    try:
        from relay_actors.protocols.mcp.desktop import serve_stdio
    except ImportError as error:
        raise CommandError(str(error)) from error

    async def serve() -> None:
        async with Relay(url, namespace=namespace, name=name) as relay:
            await serve_stdio(relay if tenant is None else relay.for_tenant(tenant))

    run(serve())
