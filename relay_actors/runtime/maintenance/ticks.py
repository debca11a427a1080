"""What a worker does when a schedule's timer is due.

The runs go into the shard's outbox in the script that moves the schedule on, and that script refuses a worker which
read an earlier revision. So a tick starts one run, however many workers try and wherever they die.
"""

import logging
from datetime import datetime, timedelta

from msgspec.structs import replace

from ...client.requests import add_headers
from ...client.schedules import write_command
from ...model.instruments import installed
from ...model.timetable import tick_name
from ...store.commands.agents import Spawn
from ...store.commands.base import BUDGET, PAGE, encode
from ...store.commands.calls import Invoke
from ...store.commands.schedules import Plan, ReadSchedule, RemoveSchedule, ending_address
from ...store.ids import derived_id, new_id
from ...store.store import FOREVER
from ...store.transport.shard import Shard

log = logging.getLogger("relay_actors")

_LEFT_TO_OTHERS = timedelta(seconds=5)


async def fire_ticks(shard: Shard, name: str) -> None:
    """If the schedule changes meanwhile, this writes nothing, and its timer brings another try."""
    stored, now = await shard.submit(ReadSchedule(schedule=name), FOREVER)
    if stored is None:
        await shard.submit(RemoveSchedule(schedule=name, if_absent=True), FOREVER)
        return
    plan, progress, skipped = stored.plan, stored.progress, stored.progress.skipped
    most = min(PAGE, 1 + BUDGET // len(plan.run.input))
    try:
        ticks = progress.advance(now, plan.rules, running=bool(stored.running), most=most)
    except ValueError as error:  # This machine may lack its time zone. Left due, it would hold up other timers.
        log.error("This worker cannot fire the schedule %r: %s", name, error)
        await shard.submit(write_command(name, stored, now, due=now + _LEFT_TO_OTHERS), FOREVER)
        return
    runs = [_run_of(name, plan, tick) for tick in ticks]
    if runs:
        progress.last_run = runs[-1].agent if isinstance(runs[-1], Spawn) else runs[-1].call
        stored = stored._replace(running=tick_name("", ticks[-1]))
    command = write_command(name, stored, now)
    command.runs = [encode(run).decode() for run in runs]
    if await shard.submit(command, FOREVER) and progress.skipped > skipped:
        log.info("The schedule %r skipped %d of its ticks", name, progress.skipped - skipped)


def _run_of(name: str, plan: Plan, tick: datetime) -> Spawn | Invoke:
    """If a failover has a tick fired again, its second run attaches to the first, and hears how that ended."""
    run, address = plan.run, ending_address(name, tick_name("", tick))
    if isinstance(run, Spawn):
        run = replace(run, agent=tick_name(name, tick), generation=new_id()[:16], ending_to=address)
    else:
        call = derived_id(run.action, tick_name(plan.key or name, tick), run.actor or "", near=run.actor)
        run = replace(run, call=call, token=new_id()[:12], waiter=address)
    if installed:
        add_headers(run)
    return run
