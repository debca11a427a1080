"""`relay-actors retry`: start failed agents again, keeping their successful steps."""

from typing import Any

import click

from relay_actors import Relay

from ..common.operator import Done, for_each, operator_command
from ..common.options import cap_options, with_budget
from ..display.output import Output


@operator_command("retry", "retry lead-17", "retry lead-17 --max-usd 5", "retry lead-17 --at draft")
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
@click.option("--at", metavar="PLACE", help="Keep only what came before this operation's name, or event's id.")
@cap_options
async def command(relay: Relay, out: Output, names: tuple[str, ...], **options: Any) -> int:
    """Start again agents that exited without completing. Their successful steps are kept, and do not run again."""
    options = with_budget(**options)

    async def retry(name: str) -> Done:
        agent = await relay.retry(name, **options)
        return {"generation": agent.generation}, f"Started {name} again."

    return await for_each(out, "agent", names, retry)
