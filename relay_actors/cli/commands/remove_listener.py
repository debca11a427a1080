"""`relay-actors remove-listener`: retire a durable listener whose code is gone."""

import click

from relay_actors import Conflict, NotFound, Relay

from ..common.operator import Done, for_each, operator_command
from ..display.output import Output
from ..display.wording import alternatives, count


@operator_command("remove-listener", "remove-listener hot-leads")
@click.argument("groups", nargs=-1, required=True, metavar="GROUP...")
@click.option("--yes", is_flag=True, help="Remove it even though live workers run it. They stop doing so.")
async def command(relay: Relay, out: Output, groups: tuple[str, ...], yes: bool) -> int:
    """Delete durable listeners' positions, so that they no longer hold the feed in memory.

    It is for a listener whose code is gone. A worker that starts with that code begins the listener anew, at its
    `start`, and so repeats or misses events.
    """
    workers = {listener.group: listener.workers for listener in (await relay.overview()).listeners}

    async def remove(group: str) -> Done:
        if workers.get(group) and not yes:
            raise Conflict(f"{group!r} is run by {count(workers[group], 'live worker')}. Add --yes if you mean it.")
        if not await relay.remove_listener(group):
            others = workers.keys() - {group}
            raise NotFound(f"there is no listener {group!r}. {alternatives(group, others) if others else ''}".rstrip())
        return {}, f"Removed {group}."

    return await for_each(out, "group", groups, remove)
