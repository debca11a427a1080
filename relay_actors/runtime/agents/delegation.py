"""An agent's calls and children: the commands of `Relay`, committed with the log and given ids that replay."""

from typing import Any

from ...client import requests
from ...client.handles.agent import AgentHandle
from ...client.handles.invocation import Invocation, output_of, queue_of
from ...client.scope import Scope
from ...model.durations import Duration, optional_milliseconds
from ...model.results import Wait
from ...model.settings import admit_name
from ...store import keys
from ...store.commands.calls import Invoke
from ...store.commands.messaging import Join
from ...store.logs import Identity, read_head
from .recorded import RecordedAgent, RecordedCall, issue_effect, recorded_read, run_effect, value_of
from .replay.journal import Journal
from .replay.operation import TIMED_OUT, Operation, Role


def _call_operation(journal: Journal, kind: str, role: Role, command: Invoke, input: Any, key: str | None) -> Operation:
    operation = journal.operation(kind, command.action, _arguments(input, command.actor, key), role)
    operation.wait = Wait("call", command.action)
    _note_callee(journal, queue_of(command))
    if key is None:
        command.call = keys.derived_id(journal.generation, operation.key, near=command.actor)
    return operation


def _note_callee(journal: Journal, queue: str) -> None:
    journal.tenure.site.slots.note_caller(keys.ready(journal.tenure.kind), queue)


def _arguments(input: Any, *rest: object) -> list[Any]:
    return [input, *filter(None, rest)]


async def call(
    journal: Journal, scope: Scope, action: Any, input: Any, key: str | None, timeout: Duration | None
) -> Any:
    site = journal.tenure.site
    command = requests.invoke_command(site.settings, scope, action, input, idempotency_key=key)
    timeout_ms = optional_milliseconds(timeout, "timeout")
    operation = _call_operation(journal, "call", "work", command, input, key)
    operation.timeout_ms, command.waiter = timeout_ms, journal.address(operation)
    future = issue_effect(journal, operation, command)
    if operation.step and scope.lend:
        with scope.lend(queue_of(command)):
            await future
    outcome = await future
    if outcome.get("code") == TIMED_OUT:
        raise TimeoutError(f"the call of {command.action} did not end in time; it goes on")
    return output_of(outcome, requests.as_action(action).output)


async def invoke(
    journal: Journal, scope: Scope, action: Any, input: Any, key: str | None, delay: Duration | None
) -> Invocation[Any]:
    command = requests.invoke_command(
        journal.tenure.site.settings, scope, action, input, idempotency_key=key, delay=delay
    )
    operation = _call_operation(journal, "invoke", "receipt", command, input, key)
    filed = journal.companion(operation)
    filed.wait, command.reply_to = operation.wait, journal.address(operation)
    accepted = issue_effect(journal, operation, command)
    if not operation.step:
        command.waiter = journal.address(filed)
        journal.issue(filed)
    try:
        _, created, command.call = value_of(await accepted)
    except BaseException:
        filed.future.cancel()
        raise
    port = RecordedCall(journal, scope, command, filed)
    return Invocation(command.call, bool(created), requests.as_action(action).output, port)


async def spawn(
    journal: Journal,
    scope: Scope,
    agent: Any,
    input: Any,
    result_schema: Any,
    detach: bool,
    options: requests.SpawnOptions,
) -> AgentHandle[Any]:
    tenure = journal.tenure
    command = requests.spawn_command(tenure.site.settings, scope, agent, input, result_schema=result_schema, **options)
    operation = journal.operation("spawn", command.kind, _arguments(input, options.get("name")), "receipt")
    command.generation = keys.derived_id(journal.generation, operation.key)[:16]
    command.agent = options.get("name") or requests.own_name(
        command.kind, keys.derived_id(journal.lineage, operation.key)
    )
    if journal.lineage != journal.generation and command.if_exists == "attach":
        command.if_exists = "retry"  # A retried parent gets back its finished children, and the others go on.
    ending = journal.companion(operation)
    command.parent, command.parent_lineage = tenure.name, journal.lineage
    command.reply_to, command.ending_to = journal.address(operation), journal.address(ending)
    operation.wait = Wait("agent", command.agent)
    _note_callee(journal, keys.ready(command.kind))
    accepted = issue_effect(journal, operation, command, None if detach else f"{command.agent}\t{command.generation}")
    if not operation.step:
        journal.issue(ending)
    _, generation, kind, parent, created = value_of(await accepted)
    for channel in command.channels:
        await run_effect(
            journal, Join(channel=channel, agent=command.agent, generation=generation), channel, command.agent
        )
    who = Identity(command.agent, generation, kind, parent or None)
    port = RecordedAgent(journal, scope, who, None if operation.step else ending)
    return AgentHandle(
        who, bool(created), requests.result_type(agent, result_schema), port, tenure.site.settings, scope
    )


async def attach(journal: Journal, scope: Scope, name: str, agent: Any) -> AgentHandle[Any]:
    site = journal.tenure.site
    admit_name(site.settings, name, "an agent's name")

    async def read() -> Any:
        head = await read_head(site.store, name)
        return {field: head[field] for field in ("generation", "kind", "parent") if field in head}

    who = Identity.in_head(
        name, await (read() if journal.current_step() else recorded_read(journal, "attach", name, [], read))
    )
    port = RecordedAgent(journal, scope, who, None)
    return AgentHandle(who, False, requests.checked_kind(name, who.kind, agent), port, site.settings, scope)
