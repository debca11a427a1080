"""Writing, pausing and listing schedules. runtime/maintenance/ticks.py fires them."""

import asyncio
from copy import copy
from datetime import UTC, datetime
from typing import Any, cast

from msgspec.structs import replace

from ..model.app.handles import Action, Agent
from ..model.app.schedules import ScheduleDefinition, ScheduleInfo
from ..model.errors import Conflict, NotFound
from ..model.events.entries import raw_json
from ..model.marks import Priority, labels_in
from ..model.settings import Settings, admit_name
from ..model.ticking import Progress, Rules
from ..model.timetable import tick_name
from ..store.commands.agents import Spawn
from ..store.commands.base import PAGE, encode
from ..store.commands.schedules import ListSchedules, Plan, ReadSchedule, StoredSchedule, WriteSchedule
from ..store.ids import derived_id, new_id
from ..store.store import Store
from ..store.transport.shard import Shard
from . import requests
from .queries.catalog import read_catalog
from .scope import Scope


def plan_of(settings: Settings, scope: Scope, definition: ScheduleDefinition) -> Plan:
    """The same definition gives the same plan, whenever and in whatever trace it is made."""
    name, target, input = definition.name, definition.target, definition.input
    admit_name(settings, tick_name(name, datetime.now(UTC)), "a schedule's name, with the time of a tick,")
    rules = Rules(definition.when, definition.timezone, definition.overlap, definition.catch_up)
    scope = copy(scope)
    scope.replayed, scope.occasion = True, None
    scope.marks = requests.marks_for(scope, definition.marks).labelled({"relay.schedule": name})
    if isinstance(target, Agent):
        return Plan(rules, replace(requests.spawn_command(settings, scope, target, input, name=name), generation=""))
    call = requests.invoke_command(settings, scope, target, input, {"idempotency_key": name}, awaited=False)
    return Plan(rules, replace(call, call="", token=None), requests._key(settings, scope, call.tenant, name, ""))


async def find_target(store: Store, name: str) -> Action[Any, Any] | Agent[Any, Any]:
    """The handle has the announced input, since what did not fit would fail at every tick, out of sight."""
    catalog = await read_catalog(store)
    action, agent = catalog.actions.get(name), catalog.agents.get(name)
    if action and agent:
        raise Conflict(f"{name!r} is both an action and a kind of agent: give Action({name!r}) or Agent({name!r})")
    if action:
        return Action(name, input=action.input)
    if agent:
        return Agent(name, input=agent.input)
    raise NotFound(f"no worker has ever announced an action or a kind of agent named {name!r}")


async def write(
    store: Store,
    name: str,
    plan: Plan | None,
    paused: bool | None,
    declared: str | None = None,
    timeout: float | None = None,
) -> None:
    """What is None stays as it is. A plan that is `declared` is written only if that digest is new."""
    await store.namespace.require_upgrade("A schedule")
    while True:
        old, now = await store.submit(ReadSchedule(schedule=name), timeout)
        if old and declared and old.declared == declared:
            return
        if old:
            new = old._replace(plan=plan or old.plan)
        elif plan:
            new = StoredSchedule(plan, Progress(), None, None, "")
        else:
            raise NotFound(f"there is no schedule named {name!r}")
        rules, progress = new.plan.rules, new.progress
        if paused or (paused is None and old and progress.next is None):
            progress.next = None
        elif not (old and progress.next and _same_times(old.plan.rules, rules)):
            progress.go_on_from(now, rules)
        command = write_command(name, new, now)
        command.plan, command.declared = encode(plan).decode() if plan else None, declared
        if await store.submit(command, timeout):
            return


async def declare(store: Store, scope: Scope, definition: ScheduleDefinition, timeout: float | None) -> None:
    """The digest leaves the caller out, since the workers of one app may have different names."""
    plan = plan_of(store.settings, scope, definition)
    anonymous = plan if isinstance(plan.run, Spawn) else replace(plan, run=replace(plan.run, caller=""))
    digest = derived_id(encode([anonymous, definition.paused]).decode())
    await write(store, definition.name, plan, definition.paused, digest, timeout)


def write_command(name: str, schedule: StoredSchedule, now: datetime, due: datetime | None = None) -> WriteSchedule:
    """Without `due`, its timer is for the next tick, or for now if a waiting one can start."""
    progress = schedule.progress
    waiting = bool(progress.next and progress.waiting)
    can_start = waiting and (not schedule.running or schedule.plan.rules.overlap == "allow")
    due = due or (now if can_start else progress.next)
    return WriteSchedule(
        schedule=name,
        replaces=schedule.revision or None,
        revision=new_id(),
        progress=encode(progress).decode(),
        running=schedule.running,
        waiting=waiting,
        due=round(due.timestamp() * 1000) if due else None,
    )


async def list_schedules(store: Store) -> list[ScheduleInfo]:
    parts = await asyncio.gather(*map(_list_shard, store.shards))
    return sorted((each for part in parts for each in part), key=lambda each: each.name)


async def _list_shard(shard: Shard) -> list[ScheduleInfo]:
    found: list[ScheduleInfo] = []
    names = [""]
    while True:
        names = await shard.submit(ListSchedules(after=names[-1]))
        read = await asyncio.gather(*(shard.submit(ReadSchedule(schedule=name)) for name in names))
        found += [_describe(name, each.schedule) for name, each in zip(names, read, strict=True) if each.schedule]
        if len(names) < PAGE:
            return found


def _describe(name: str, schedule: StoredSchedule) -> ScheduleInfo:
    rules, run, progress = schedule.plan.rules, schedule.plan.run, schedule.progress
    return ScheduleInfo(
        name=name,
        when=rules.when,
        timezone=rules.timezone,
        type="agent" if isinstance(run, Spawn) else "action",
        target=run.kind if isinstance(run, Spawn) else run.action,
        input=raw_json(run.input),
        overlap=rules.overlap,
        catch_up=rules.catch_up,
        paused=progress.next is None,
        declared=schedule.declared is not None,
        tenant=run.tenant,
        labels=labels_in(run.labels),
        priority=cast(Priority, run.priority or "normal"),
        next_tick=progress.next,
        last_tick=progress.last,
        last_run=progress.last_run,
        running=schedule.running is not None,
        waiting=progress.count_waiting(rules),
        skipped=progress.skipped,
    )


def _same_times(one: Rules, other: Rules) -> bool:
    return (one.when, one.timezone) == (other.when, other.timezone)
