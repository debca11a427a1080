"""`relay-actors attach`: follow an agent, and talk to it."""

from contextlib import AsyncExitStack
from typing import Any

import click

from relay_actors import AgentHandle, Relay

from ..chat.session import session_command
from ..common.options import refuse_memory


@session_command("attach")
@click.argument("name")
async def command(opened: AsyncExitStack, name: str, url: str | None, namespace: str) -> tuple[Relay, AgentHandle[Any]]:
    """Show what an agent has done so far, then follow it and talk to it."""
    refuse_memory(url)
    relay = await opened.enter_async_context(Relay(url, namespace=namespace, name="cli", create=False))
    return relay, await relay.attach(name)
