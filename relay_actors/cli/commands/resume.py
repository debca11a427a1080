"""`relay-actors resume`: let paused or blocked agents go on."""

import click

from relay_actors import Relay

from ..common.operator import Done, for_each, operator_command
from ..common.paging import every
from ..display.output import Output


@operator_command("resume", "resume lead-17", "resume lead-17 --keep", "resume --all")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--all", "everyone", is_flag=True, help="Every blocked agent.")
@click.option(
    "--keep/--no-keep", default=None, help="Give a changed or renamed operation its old record, or run it as new."
)
async def command(relay: Relay, out: Output, names: tuple[str, ...], everyone: bool, keep: bool | None) -> int:
    """Lift agents' pauses, or let blocked ones try again once their code fits their logs or their failure is mended.

    An agent whose log still does not fit blocks again, and runs nothing. One that failed is retried in place.
    """
    if bool(names) == everyone:
        raise click.UsageError("give either names or --all.")
    if everyone and not (names := tuple([status.name async for status in every(relay.agents, status="blocked")])):
        out.remark("No agent is blocked.")

    async def resume(name: str) -> Done:
        resumed = await relay.resume(name, keep=keep)
        return {
            "resumed": resumed
        }, f"Resumed {name}." if resumed else f"{name} is not blocked, and has no pause of its own."

    return await for_each(out, "agent", names, resume)
