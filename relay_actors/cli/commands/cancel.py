"""`relay-actors cancel`: end calls."""

import click

from relay_actors import Relay

from ..common.operator import Done, for_each, operator_command
from ..display.output import Output


@operator_command("cancel", "cancel ID")
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
async def command(relay: Relay, out: Output, ids: tuple[str, ...]) -> int:
    """End calls as `cancelled`, whether they are delayed, waiting or running. To end an agent, use `release`.

    `call --no-wait` prints a call's id, and `tail action.invoked --no-follow --full` lists those of past calls.
    """

    async def cancel(id: str) -> Done:
        cancelled = await relay.invocation(id).cancel()
        return {"cancelled": cancelled}, f"Cancelled {id}." if cancelled else f"{id} had ended already."

    return await for_each(out, "invocation_id", ids, cancel)
