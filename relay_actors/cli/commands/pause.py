"""`relay-actors pause`: have agents start nothing new."""

import click

from relay_actors import Relay

from ..common.arguments import duration
from ..common.operator import Done, for_each, operator_command
from ..display.output import Output


@operator_command("pause", "pause lead-17", "ps --tenant acme --quiet | xargs -r relay-actors pause --timeout 0 --")
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
@click.option("--timeout", type=duration, default="30s", show_default=True, help="How long to wait for running steps.")
async def command(relay: Relay, out: Output, names: tuple[str, ...], timeout: float) -> int:
    """Have agents and their attached descendants start nothing new, until `resume`. Running steps finish."""

    async def pause(name: str) -> Done:
        quiet = await (await relay.attach(name)).pause(timeout)
        return {"quiet": quiet}, f"Paused {name}." + " Its running steps have not all finished yet." * (not quiet)

    return await for_each(out, "agent", names, pause)
