"""An agent's calls and children: the commands of `Relay`, committed with the log and given ids that replay."""

import asyncio
from typing import Any

from ...client import requests
from ...client.handles.agent import AgentHandle
from ...client.handles.invocation import Invocation, output_of
from ...client.requests import CallOptions, InvokeOptions, SpawnOptions
from ...client.scope import Awaited, waiting_on
from ...model.app.handles import Action, ActorAction, Agent
from ...model.durations import optional_milliseconds
from ...model.events.entries import Fields
from ...model.results import Wait
from ...model.settings import admit_name
from ...store.commands.agents import Spawned, Unwatch
from ...store.commands.calls import Abandon, Cancel, Invoke
from ...store.commands.messaging import Join
from ...store.ids import derived_id, repeat_id
from .host import Host
from .recorded import RecordedAgent, RecordedCall, fitted, issue_effect, recorded_head, run_effect, value_of
from .replay.journal import Journal
from .replay.operation import TIMED_OUT, Operation, Role
from .spending import enclosing


def _call_operation(host: Host, kind: str, role: Role, command: Invoke, input: Any, key: str | None) -> Operation:
    operation = host.journal.operation(kind, command.action, _arguments(input, command.actor, key), role)
    operation.wait = Wait("call", command.action)
    return operation


def _derive_id(journal: Journal, operation: Operation, command: Invoke) -> None:
    """A retry attaches to an earlier try unless that failed. If it runs again, its handler has the first one's id."""
    if command.token:
        return
    tries, bases = journal.tries(operation), [journal.lineage]
    if journal.head.format == "1":  # It derived a call's id from the generation that began it.
        begun_in = journal.earlier.begun_in.get(operation.key) if journal.earlier else None
        bases = begun_in or [journal.lineage if tries else journal.generation]
    first, *others = (derived_id(base, operation.key, near=command.actor) for base in bases)
    command.call = repeat_id(first, tries)
    if tries:
        command.origin, command.earlier = first, (*(repeat_id(first, number) for number in range(tries)), *others)


def _arguments(input: Any, *rest: object) -> list[Any]:
    return [input, *filter(None, rest)]


def ways_to_start(
    host: Host, target: Action[Any, Any] | Agent[Any, Any], input: Any, id: str | None
) -> list[tuple[str, str, list[Any]]]:
    """The kind, the name and the arguments of each operation that would start it. `id` is its key or its name."""
    if isinstance(target, Agent):
        return [("spawn", target.kind, _arguments(input, id))]
    actor = None
    if isinstance(target, ActorAction) and target._key is not None:
        actor = requests.actor_name(host.settings, target.actor, target._key)
    return [(kind, target.name, _arguments(input, actor, id)) for kind in ("call", "invoke")]


async def call(host: Host, action: Any, input: Any, options: CallOptions) -> Any:
    journal = host.journal
    command = requests.invoke_command(host.settings, host.scope, action, input, options, awaited=True)
    timeout_ms = optional_milliseconds(options.get("timeout"), "timeout")
    operation = _call_operation(host, "call", "work", command, input, options.get("idempotency_key"))

    def derive() -> None:
        _derive_id(journal, operation, command)
        operation.dependant = (
            None if command.token else command.as_dependant()
        )  # One with a key may have other callers.
        command.waiter = journal.address(operation, operation.dependant)

    operation.timeout_ms, operation.derive = timeout_ms, derive
    operation.undo = lambda: journal.draft.emit(command.taken_back(Abandon))
    future = issue_effect(journal, operation, command)
    if operation.step:
        await _wait_in_step(host, command, future)
    outcome = await future
    if outcome.get("code") == TIMED_OUT:
        raise TimeoutError(f"the call of {command.action} did not end in time; it goes on")
    return await fitted(journal, outcome, lambda: output_of(outcome, requests.as_action(action).output))


async def _wait_in_step(host: Host, command: Invoke, outcome: asyncio.Future[Fields]) -> None:
    def fail(error: Exception) -> None:
        if not outcome.done():
            outcome.set_exception(error)
            if not command.token:
                host.journal.draft.emit(command.taken_back(Cancel))

    with waiting_on(Awaited(call=command.call, foreign=bool(command.token), fail=fail), host.store):
        await outcome


async def invoke(host: Host, action: Any, input: Any, options: InvokeOptions) -> Invocation[Any]:
    journal = host.journal
    command = requests.invoke_command(host.settings, host.scope, action, input, options, awaited=False)
    operation = _call_operation(host, "invoke", "receipt", command, input, options.get("idempotency_key"))
    filed = journal.companion(operation)

    def derive() -> None:
        _derive_id(journal, operation, command)
        command.reply_to, command.waiter = (
            journal.address(operation),
            None if operation.step else journal.address(filed),
        )

    filed.wait, operation.derive = operation.wait, derive
    receipt = issue_effect(journal, operation, command)
    if not operation.step:
        journal.issue(filed)
    try:
        accepted = command.recorded_result(value_of(await receipt))
    except BaseException:
        filed.future.cancel()
        raise
    port = RecordedCall(host, command, filed)
    return Invocation(command.call, accepted.created, requests.as_action(action).output, port)


async def spawn(
    host: Host, agent: Any, input: Any, result_schema: Any, detach: bool, options: SpawnOptions
) -> AgentHandle[Any]:
    journal = host.journal
    command = requests.spawn_command(host.settings, host.scope, agent, input, result_schema=result_schema, **options)
    operation = journal.operation("spawn", command.kind, _arguments(input, options.get("name")), "receipt")
    ending, name, fork = journal.companion(operation), options.get("name"), journal.head.fork

    def derive() -> None:
        command.generation = derived_id(journal.run_id, operation.key)[:16]
        lineage = derived_id(journal.lineage, operation.key)[:16]
        command.agent = (f"{name}~{fork}" if fork else name) if name else requests.own_name(command.kind, lineage)
        if journal.lineage != journal.run_id:
            # The children of a retry go on from where they were. One that has expired keeps its steps' and calls' ids.
            command.lineage = lineage
            if command.if_exists == "attach":
                command.if_exists = "retry"
        command.reply_to, command.ending_to = journal.address(operation), journal.address(ending)
        operation.wait = Wait("agent", command.agent)
        operation.dependant = None if detach else (command.agent, command.generation)

    command.attached = "no" if detach else journal.head.continuation
    command.above_tokens, command.above_nano_usd = journal.head.caps()
    if budgets := journal.head.budgets(journal.name):
        command.above, command.within = "\n".join(budgets), "\n".join(enclosing(journal, operation.step)) or None
    command.parent, command.parent_lineage, command.fork = journal.name, journal.lineage, fork
    operation.derive = derive
    receipt = issue_effect(journal, operation, command)
    if not operation.step:
        journal.issue(ending)
    outcome = await receipt
    command.agent = outcome.get("child") or command.agent  # One that is kept has the name that it had.
    if name and name != command.agent:
        host.renamed[name] = command.agent
    spawned = command.recorded_result(value_of(outcome))
    if not spawned.created and not journal.replaying:
        # The agent that it attached to may outlive any number of those that do.
        waiter = journal.address(ending, (command.agent, command.generation))
        journal.draft.undo_at_exit(ending.key, Unwatch(agent=command.agent, what="ending", waiter=waiter))
    for channel in command.channels:
        join = Join(channel=channel, agent=command.agent, generation=spawned.who.generation)
        await run_effect(journal, join, channel, command.agent)
    port = RecordedAgent(host, spawned.who, None if operation.step else ending)
    return AgentHandle(spawned, requests.result_type(agent, result_schema), port, host.settings, host.scope)


async def attach(host: Host, name: str, agent: Any) -> AgentHandle[Any]:
    name = host.alias(admit_name(host.settings, name, "an agent's name"))
    who = (await recorded_head(host, "attach", name)).identity(name)
    result = requests.checked_kind(name, who.kind, agent)
    return AgentHandle(Spawned(who, created=False), result, RecordedAgent(host, who, None), host.settings, host.scope)
