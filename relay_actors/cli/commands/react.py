"""`relay-actors react`: add a reaction to a channel's message, or remove it."""

import click

from relay_actors import Relay

from ..common.operator import operator_command
from ..display.output import Output


@operator_command("react", "react '#sales' ID +1")
@click.argument("channel")
@click.argument("id")
@click.argument("emoji")
@click.option("--remove", is_flag=True, help="Take it back.")
@click.option("--as", "caller", default="cli", show_default=True, metavar="NAME", help="Who reacts.")
async def command(relay: Relay, out: Output, channel: str, id: str, emoji: str, remove: bool) -> None:
    """Add a reaction to a channel's message, or remove it. `search` gives the ids."""
    await relay.channel(channel).react(id, emoji, remove=remove)
    out.show({"message_id": id, "emoji": emoji, "reacted": not remove}, f"{'Removed' if remove else 'Added'} {emoji}.")
