"""What a worker tells the namespace about each definition, and how it takes an action back."""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from ...model.app.actor import Actor
from ...model.app.app import Definition
from ...model.app.definitions import ActionDefinition, AgentDefinition, ListenerDefinition
from ...model.app.schedules import ScheduleDefinition
from ...model.errors import InvalidSchema
from ...model.info import ActionInfo, AgentInfo
from ...model.payloads import JsonSchema, Schema
from ...model.settings import Settings, admit_name
from ...store.commands.base import LeaseLost
from ...store.commands.calls import Report
from ...store.commands.workers import Announce, Claim, LeaveQueue, Withdraw, requeue_command
from ...store.queues import Queue
from ...store.store import FOREVER
from ...store.transport.shard import BATCH_COMMANDS, Shard
from .state import WorkerState


def queue_of(definition: Definition) -> Queue:
    if isinstance(definition, ActionDefinition):
        return Queue.of_action(definition.name)
    if isinstance(definition, ListenerDefinition):
        return Queue.of_listener(definition.group)
    if isinstance(definition, ScheduleDefinition):
        return Queue.of_schedule(definition.name)
    return Queue.of_kind(definition.kind)


def description_of(settings: Settings, definition: Definition) -> str:
    """Its entry in the catalog. Raises if it cannot have one."""
    admit_name(settings, queue_of(definition).name, "a name")
    return msgspec.json.encode(_describe(definition)).decode()


def announcement(worker: WorkerState, definition: Definition) -> Announce:
    start = definition.start if isinstance(definition, ListenerDefinition) else None
    description = description_of(worker.settings, definition)
    command = Announce(queue=queue_of(definition), worker=worker.id, description=description, start=start)
    if limits := [each.name for each in getattr(definition, "limits", ())]:
        command.limits = msgspec.json.encode(limits).decode()
    return command


def _describe(definition: Definition, actor: str | None = None) -> object:
    if isinstance(definition, ListenerDefinition):
        return {"predicate": repr(definition.predicate)}
    if isinstance(definition, ScheduleDefinition):
        return None
    if isinstance(definition, Actor):
        actions = [_describe(each, definition.kind) for each in definition._actions.values()]
        return {"actor": definition.kind, "actions": actions}
    description, input = definition.description, _json_schema(definition.input.strict)
    if isinstance(definition, AgentDefinition):
        result = _json_schema(definition.result)
        if not definition.handler.takes_input and input in (True, {}):
            input = {"type": "null"}  # It would refuse any other, so a chat must put its first message in the inbox.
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


async def withdraw(worker: WorkerState, shard: Shard, action: str) -> None:
    """Unless another live worker serves the action, refuse its new calls and fail those in its mailbox."""
    queue = Queue.of_action(action)
    outcome = {"code": "action_not_found", "error": f"the action {action!r} was unregistered"}
    withdrawal, claim = (
        Withdraw(action=action, worker=worker.id),
        Claim(queue=queue, worker=worker.id, count=BATCH_COMMANDS),
    )
    withdrawn = await shard.submit(withdrawal, FOREVER)
    more = True
    while withdrawn and more:
        entries, more, *_ = await shard.submit(claim, FOREVER)
        # Another worker may have announced it since, and then these calls are for that one.
        withdrawn = await shard.submit(withdrawal, FOREVER)
        commands = (
            replace(Report.on(action, entry.id, entry.fields, worker.id), outcome=outcome)
            if withdrawn
            else requeue_command(queue, entry)
            for entry in entries
        )
        for sent in [shard.submit(command, FOREVER) for command in commands]:
            with suppress(LeaseLost):  # It was cancelled meanwhile.
                await sent
    await shard.submit(LeaveQueue(queue=queue, worker=worker.id), FOREVER)
