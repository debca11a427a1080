"""`relay-actors search`: find messages in a channel's history."""

from typing import Any

import click

from relay_actors import Message, Relay

from ..common.operator import operator_command
from ..display.lines import table
from ..display.output import Output
from ..display.wording import age, cut, payload


@operator_command("search", "search '#sales' acme renewal", "search sales --sender lead-17 --json")
@click.argument("channel")
@click.argument("words", nargs=-1, metavar="[WORD]...")
@click.option("--sender", metavar="NAME", help="Only those from this agent or client.")
@click.option("--before", metavar="ID", help="Only those older than this message.")
@click.option("-n", "--limit", type=click.IntRange(1), default=20, show_default=True, metavar="N", help="At most.")
async def command(relay: Relay, out: Output, channel: str, words: tuple[str, ...], **options: Any) -> None:
    """List the latest messages of a channel that hold every WORD, with their reactions."""
    if not (found := await relay.channel(channel).search(" ".join(words), **options)):
        out.remark("No messages.")
        return
    rows = [(each.id, age(each.at), each.sender.name, payload(each.data, 80), _reactions(each)) for each in found]
    out.show_all(found, table(["ID", "AGE", "FROM", "DATA", "REACTIONS"], rows, numbers=["AGE"]))


def _reactions(message: Message[Any]) -> str:
    return cut(", ".join(f"{emoji} {len(names)}" for emoji, names in message.reactions.items()))
