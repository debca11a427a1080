"""`relay-actors attach`: follow an agent, and talk to it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import click

from relay_actors import AgentHandle, Relay

from ..chat.session import format_options, run_session
from ..common.options import connection_options, refuse_memory


@click.command("attach")
@click.argument("name")
@format_options
@connection_options
def command(name: str, json_out: bool, json_io: bool, url: str | None, namespace: str) -> None:
    """Show what an agent has done so far, then follow it and talk to it."""

    @asynccontextmanager
    async def open_agent() -> AsyncIterator[tuple[Relay, AgentHandle[Any]]]:
        refuse_memory(url)
        async with Relay(url, namespace=namespace, name="cli", create=False) as relay:
            yield relay, await relay.attach(name)

    run_session(open_agent, json_out, json_io)
