"""What a worker tells the namespace about each definition, and how it takes an action back."""

import asyncio
from typing import Any

import msgspec
from msgspec.structs import replace

from ...model.app.actor import Actor
from ...model.app.app import Definition
from ...model.app.definitions import ActionDefinition, AgentDefinition, ListenerDefinition
from ...model.errors import InvalidSchema
from ...model.info import ActionInfo, AgentInfo
from ...model.payloads import JsonSchema, Schema
from ...model.settings import Settings, admit_name
from ...store import keys
from ...store.commands.base import Command, pairs
from ...store.commands.workers import Announce, Claim, LeaveQueue, Withdraw
from ...store.store import FOREVER, accepted
from ...store.transport.shard import BATCH_COMMANDS, Shard
from ..actions import report_on
from ..maintenance.reaper import requeue_command
from .lease import owned
from .state import Site


def queue_of(definition: Definition) -> str:
    if isinstance(definition, ActionDefinition):
        return keys.mailbox(definition.name)
    if isinstance(definition, ListenerDefinition):
        return keys.listener(definition.group)
    return keys.ready(definition.kind)


def description_of(settings: Settings, definition: Definition) -> str:
    """Its entry in the catalog. Raises if it cannot have one."""
    admit_name(settings, queue_of(definition).partition(":")[2], "a name")
    return msgspec.json.encode(_describe(definition)).decode()


async def announce(site: Site, definition: Definition, patience: float | None) -> None:
    start = {"oldest": "0", "latest": "$"}[definition.start] if isinstance(definition, ListenerDefinition) else None
    description = description_of(site.settings, definition)
    command = Announce(queue=queue_of(definition), worker=site.worker, description=description, start=start)
    for reply in await asyncio.gather(*(shard.submit(command, patience) for shard in site.store.shards)):
        owned(reply)


def _describe(definition: Definition, actor: str | None = None) -> object:
    if isinstance(definition, ListenerDefinition):
        return {"predicate": repr(definition.predicate)}
    if isinstance(definition, Actor):
        actions = [_describe(each, definition.kind) for each in definition._actions.values()]
        return {"actor": definition.kind, "actions": actions}
    description, input = definition.description, _json_schema(definition.input)
    if isinstance(definition, AgentDefinition):
        result = _json_schema(definition.result)
        return AgentInfo(kind=definition.kind, description=description, input=input, result=result)
    audience = definition.audience
    return ActionInfo(
        name=definition.name,
        description=description,
        input=input,
        output=_json_schema(definition.output),
        callers=tuple(sorted(audience.names)) if audience else None,
        kinds=tuple(sorted(audience.kinds)) if audience else None,
        actor=actor,
    )


def _json_schema(schema: Schema[Any]) -> JsonSchema:
    """Only a description: the worker validates by the type itself, so one that has no JSON Schema still works."""
    try:
        return schema.json_schema
    except InvalidSchema:
        return True


async def withdraw(site: Site, shard: Shard, action: str) -> None:
    """Unless another live worker serves the action, refuse its new calls and fail those in its mailbox."""
    queue = keys.mailbox(action)
    outcome = {"code": "action_not_found", "error": f"the action {action!r} was unregistered"}

    async def ask(command: Command) -> Any:
        return owned(await shard.submit(command, FOREVER))[1]

    withdrawal = Withdraw(action=action, worker=site.worker)
    withdrawn = await ask(withdrawal)
    while withdrawn and (entries := await ask(Claim(queue=queue, worker=site.worker, count=BATCH_COMMANDS))):
        # Another worker may have announced it since, and then these calls are for that one.
        withdrawn = await ask(withdrawal)
        reports = [replace(report_on(site, action, pairs(flat), entry), outcome=outcome) for entry, flat in entries]
        commands = (each if withdrawn else requeue_command(queue, each.entry, each.call) for each in reports)
        await asyncio.gather(*(shard.submit(command, FOREVER) for command in commands))
    accepted(await shard.submit(LeaveQueue(queue=queue, worker=site.worker), FOREVER))
