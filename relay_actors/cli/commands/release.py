"""`relay-actors release`: end agents."""

import click

from relay_actors import Relay

from ..common.operator import Done, for_each, operator_command
from ..display.output import Output


@operator_command("release", "release lead-17 --reason 'a duplicate'")
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
@click.option("--reason", metavar="TEXT", help="Recorded with the exit, and given to whoever waits for it.")
async def command(relay: Relay, out: Output, names: tuple[str, ...], reason: str | None) -> int:
    """End agents, and their descendants that are not detached. `retry` starts one again.

    With --json, each line has `agent` and `ok`, then `released`; or `code` and `error`. `stop`, `retry` and `resume`
    give `stopped`, `generation` and `resumed` in the same way.
    """

    async def release(name: str) -> Done:
        released = await (await relay.attach(name)).release(reason)
        return {"released": released}, f"Released {name}." if released else f"{name} had exited already."

    return await for_each(out, "agent", names, release)
