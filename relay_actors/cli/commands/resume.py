"""`relay-actors resume`: let paused or blocked agents go on."""

from typing import Any

import click

from relay_actors import Relay

from ..common.operator import Done, for_each, operator_command
from ..common.options import budget_options, with_budget
from ..common.paging import every
from ..display.output import Output


@operator_command("resume", "resume lead-17", "resume lead-17 --max-usd 5", "resume lead-17 --keep", "resume --all")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--all", "everyone", is_flag=True, help="Every blocked agent.")
@click.option(
    "--keep/--no-keep", default=None, help="Give a changed or renamed operation its old record, or run it as new."
)
@budget_options
async def command(relay: Relay, out: Output, names: tuple[str, ...], everyone: bool, **options: Any) -> int:
    """Lift agents' pauses, or let blocked ones try again once their code fits their logs or their failure is mended.

    An agent whose log still does not fit blocks again, and runs nothing. One that failed is retried in place.
    """
    if bool(names) == everyone:
        raise click.UsageError("give either names or --all.")
    if (options := with_budget(**options))["budget"] and everyone:
        raise click.UsageError("--all is for blocked agents. To give a budget, name the agents.")
    if everyone and not (names := tuple([status.name async for status in every(relay.agents, status="blocked")])):
        out.remark("No agent is blocked.")

    async def resume(name: str) -> Done:
        resumed = await relay.resume(name, **options)
        otherwise = "has its new budget." if options["budget"] else "is not blocked, and has no pause of its own."
        return {"resumed": resumed}, f"Resumed {name}." if resumed else f"{name} {otherwise}"

    return await for_each(out, "agent", names, resume)
