"""`relay-actors cancel`: end calls, or agents after their clean-up."""

import click

from relay_actors import Relay

from ..common.arguments import duration
from ..common.operator import Done, for_each, operator_command
from ..display.output import Output


@operator_command("cancel", "cancel ID", "cancel --agent lead-17 --reason 'a duplicate' --grace 1m")
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@click.option("--agent", "are_agents", is_flag=True, help="They are agents' names, and not calls' ids.")
@click.option("--reason", metavar="TEXT", help="For agents: recorded with the exit.")
@click.option("--grace", type=duration, help="For agents: how long their clean-up may take.  [default: 30s]")
async def command(
    relay: Relay, out: Output, ids: tuple[str, ...], are_agents: bool, reason: str | None, grace: float | None
) -> int:
    """End calls as `cancelled`, whether they are delayed, waiting or running. Or end agents, after their clean-up.

    `call --no-wait` prints a call's id, and `tail action.invoked --no-follow --full` lists those of past calls.

    With --json, a call's line has `invocation_id`, `ok` and `cancelled`, which is false if it had ended otherwise.
    """
    if not are_agents and (reason, grace) != (None, None):
        raise click.UsageError("--reason and --grace need --agent.")

    async def cancel(id: str) -> Done:
        if are_agents:
            cancelled = await (await relay.attach(id)).cancel(reason, grace=30 if grace is None else grace)
        else:
            cancelled = await relay.invocation(id).cancel()
        return {"cancelled": cancelled}, f"Cancelled {id}." if cancelled else f"{id} had ended already."

    return await for_each(out, "agent" if are_agents else "invocation_id", ids, cancel)
