"""`relay-actors inbox`: list the messages that wait for an agent."""

import click

from relay_actors import Relay

from ..common.operator import operator_command
from ..display.lines import line, paint
from ..display.output import Output
from ..display.wording import age, payload


@operator_command("inbox", "inbox lead-17")
@click.argument("name")
@click.option("--limit", type=click.IntRange(1), default=100, show_default=True, help="The most to list.")
async def command(relay: Relay, out: Output, name: str, limit: int) -> None:
    """List the messages that an agent has not taken yet, oldest first."""
    messages = await relay.inbox(name, limit=limit)
    lines = (
        line(paint(f"{age(each.at)} ago", "faint"), "  ", paint(each.sender.name, "strong"), "  ", payload(each.data))
        for each in messages
    )
    out.show_all(messages, lines)
    if not messages:
        out.remark("No message waits.")
