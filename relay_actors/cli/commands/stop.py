"""`relay-actors stop`: end the turn that a chat is in."""

import click

from relay_actors import Relay

from ..common.operator import Done, for_each, operator_command
from ..display.output import Output


@operator_command("stop", "stop support-7")
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
async def command(relay: Relay, out: Output, names: tuple[str, ...]) -> int:
    """End a chat's running turn, or else that of its oldest waiting message. The chat goes on; `release` ends it."""

    async def stop(name: str) -> Done:
        stopped = await (await relay.attach(name)).stop_turn()
        return {"stopped": stopped}, f"Stopped the turn of {name}." if stopped else f"{name} has no turn to stop."

    return await for_each(out, "agent", names, stop)
