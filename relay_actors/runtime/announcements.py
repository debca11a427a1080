"""What a worker tells the namespace about each definition, and how it takes an action back."""

import asyncio
from typing import Any

import msgspec

from ..model.actor import Actor
from ..model.app import Definition
from ..model.catalog import ActionInfo, AgentInfo
from ..model.definitions import ActionDefinition, AgentDefinition, ListenerDefinition
from ..model.errors import InvalidSchema
from ..model.payloads import JsonSchema, Schema
from ..model.settings import admit_name
from ..store import keys
from ..store.commands.base import pairs
from ..store.commands.workers import Announce, Claim, Withdraw
from ..store.shard import BATCH_COMMANDS, Shard
from ..store.store import accepted
from .actions import report_on
from .site import Site


def queue_of(definition: Definition) -> str:
    if isinstance(definition, ActionDefinition):
        return keys.mailbox(definition.name)
    if isinstance(definition, ListenerDefinition):
        return keys.listener(definition.group)
    return keys.ready(definition.kind)


def announcement(site: Site, definition: Definition) -> Announce:
    queue = queue_of(definition)
    admit_name(site.settings, queue.partition(":")[2], "a name")
    start = {"oldest": "0", "latest": "$"}[definition.start] if isinstance(definition, ListenerDefinition) else None
    return Announce(
        queue=queue, worker=site.worker, description=msgspec.json.encode(_describe(definition)).decode(), start=start
    )


def _describe(definition: Definition) -> object:
    if isinstance(definition, ListenerDefinition):
        return {"predicate": repr(definition.predicate)}
    if isinstance(definition, Actor):
        return {"actor": definition.kind, "actions": [_describe(each) for each in definition._actions.values()]}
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
    )


def _json_schema(schema: Schema[Any]) -> JsonSchema:
    """Only a description: the worker validates by the type itself, so one that has no JSON Schema still works."""
    try:
        return schema.json_schema
    except InvalidSchema:
        return True


async def withdraw(site: Site, shard: Shard, action: str) -> None:
    """Unless another live worker serves the action, refuse its new calls and fail those in its mailbox."""
    if not accepted(await shard.submit(Withdraw(action=action, worker=site.worker)))[1]:
        return
    outcome = {"code": "action_not_found", "error": f"the action {action!r} was unregistered"}
    claim = Claim(queue=keys.mailbox(action), worker=site.worker, count=BATCH_COMMANDS)
    while entries := accepted(await shard.submit(claim))[1]:
        reports = [report_on(site, action, pairs(flat), entry) for entry, flat in entries]
        for report in reports:
            report.outcome = outcome
        await asyncio.gather(*map(shard.submit, reports))
