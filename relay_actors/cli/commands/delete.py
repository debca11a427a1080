"""`relay-actors delete`: erase agents that have exited."""

import click

from relay_actors import Relay

from ..common.operator import Done, for_each, operator_command
from ..display.output import Output


@operator_command("delete", "delete lead-17", "ps --tenant acme --state exited -q | xargs -r relay-actors delete --")
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
async def command(relay: Relay, out: Output, names: tuple[str, ...]) -> int:
    """Erase for good agents that have exited, or idle actors, with their exited descendants and their dead letters."""

    async def delete(name: str) -> Done:
        await relay.delete(name)
        return {}, f"Deleted {name}."

    return await for_each(out, "agent", names, delete)
