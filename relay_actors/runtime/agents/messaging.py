"""An agent's messages and questions."""

import asyncio
from contextvars import copy_context
from typing import Any

import msgspec

from ...client import requests
from ...client.handles.agent import REQUEST_MARK
from ...client.handles.channel import Reaction
from ...client.queries.history import Found, Search, find
from ...client.requests import SendOptions
from ...model.durations import Duration, optional_milliseconds
from ...model.errors import InvalidInput
from ...model.events.entries import Fields, message_in
from ...model.events.message_types import admits, record_names
from ...model.payloads import Schema
from ...model.results import Message, Wait
from ...model.settings import JSON, read_payload, write_payload
from ...store.ids import derived_id
from .host import Host
from .recorded import fitted, recorded_read, run_effect
from .replay.digests import question_digests
from .replay.journal import Journal
from .replay.operation import TIMED_OUT


async def receive(journal: Journal, wanted: Any, timeout: Duration | None) -> Message[Any]:
    schema, tagged = (JSON if wanted is None else Schema.of(wanted)), admits(wanted)
    timeout_ms = optional_milliseconds(timeout, "timeout")

    def accepts(message: Fields) -> bool:
        # Plain JSON with a key that the type lacks is not of that type: the key would be dropped.
        is_raw = "data_type" not in message and not operation.recorded and journal.head.format != "1"
        if not tagged(message):
            return False
        try:
            value = (schema.strict if is_raw else schema).decode(message["data"])
        except Exception:  # Whatever a validator raises, the message is not of this type.
            return False
        # Recorded with the message: a record of its own would let a race be lost after the message was taken.
        if not operation.recorded and (whole := schema._with_defaults(message["data"], value)):
            message[f"data:{operation.key}"] = whole  # Receives of other types may look at the same message.
        return True

    # Matched by its count: the type may be widened or renamed, so long as the recorded message still fits it.
    # One that only looks into the inbox does not make the agent idle.
    operation = journal.operation("receive", "", None, "receipt" if timeout_ms == 0 else "rest")
    operation.wait = Wait("message", getattr(wanted, "__name__", "any" if wanted is None else str(wanted)[:80]))
    operation.accepts, operation.timeout_ms = accepts, timeout_ms
    operation.wants = schema, record_names(wanted)
    if timeout_ms is not None:
        operation.begin = lambda: journal.log_start(operation)
    try:
        outcome = await journal.issue(operation)
    except asyncio.CancelledError:
        if operation.step:  # It runs in real time, so a message may have been on its way to it.
            journal.abandon(operation)
            journal.inbox.give_back(operation.step, [operation])
        raise
    if outcome.get("code") == TIMED_OUT:
        raise TimeoutError("no message came in time")
    if not operation.step:
        journal.next_turn = None
    if operation.recorded and not accepts(outcome):
        journal.block(
            f"The log has the message {outcome['data'][:200]}, but the code now receives {operation.wait.subject}."
        )
        await journal.stop()
    journal.message_headers = outcome.get("headers")
    return message_in(outcome, schema.decode(outcome.get(f"data:{operation.key}", outcome["data"])))


def wait_for_stop(journal: Journal, after_message: bool) -> asyncio.Future[Any]:
    if step := journal.current_step():
        raise RuntimeError(f"wait for a stop in the agent's own function, not in the step {step.name!r}")
    operation = journal.operation("stop", "", None, "rest")
    journal.is_chat, journal.next_turn = True, operation if after_message else None

    def undo() -> None:
        journal.draft.set_chat_turn(None)
        if journal.next_turn is operation:
            journal.next_turn = None

    operation.begin = lambda: journal.draft.set_chat_turn(None if journal.next_turn is operation else operation.key)
    operation.undo = undo
    return journal.issue(operation)


def unreceive(journal: Journal, losers: list[asyncio.Future[Any]]) -> None:
    """A step runs in real time, so a `receive` there can get its message in the moment that it loses a race."""
    if step := journal.current_step():
        values = [loser.result() for loser in losers if loser.done() and not (loser.cancelled() or loser.exception())]
        if ids := {value.id for value in values if isinstance(value, Message)}:
            lost = (receive for receive, (_, message) in step.borrowed.items() if message["message_id"] in ids)
            journal.inbox.give_back(step, lost)


async def send(host: Host, to: requests.Recipient, data: object, options: SendOptions) -> str:
    command = requests.send_command(host.settings, host.scope, to, data, **options)
    written_to, command.to = command.to, host.alias(command.to)
    await run_effect(host.journal, host.scope.in_order(command), written_to, [data])
    return command.message_id


async def reply(host: Host, message: Message[Any], data: object) -> None:
    """A requester reads the reply in the log. Otherwise it is also sent, to the channel or the agent it came from."""
    if not isinstance(message, Message):
        raise TypeError(f"reply takes the Message that receive gave, got {message!r}")
    journal = host.journal
    command = requests.send_command(host.settings, host.scope, message.channel or message.sender, data, thread=message)
    host.scope.in_order(command)
    operation, context = journal.operation("reply", "", [message.id, data], "instant"), copy_context()

    def with_the_record() -> None:
        command.message_id, command.remember = derived_id(journal.lineage, operation.key), None
        command.spares = journal.head.forked_from
        if message.channel or (message.sender.type == "agent" and not message.id.endswith(REQUEST_MARK)):
            context.run(requests.add_headers, command)
            journal.draft.emit(command)

    sender = {"sender": journal.name, "sender_type": "agent", "sender_kind": journal.head.kind}
    entry = {"type": "message.replied", "message_id": message.id, **sender, "data": command.data}
    await journal.record(operation, entry, along=with_the_record)


async def react(host: Host, reaction: Reaction) -> None:
    """It needs no outbox: if a takeover sends it again, that changes nothing."""

    async def send() -> None:
        await reaction.send(host.store, host.scope)

    if host.journal.current_step():
        await send()
    else:
        await recorded_read(host, "react", reaction.channel, [reaction.message, reaction.emoji, reaction.remove], send)


async def search(host: Host, channel: str, wanted: Search) -> list[Message[Any]]:
    async def read() -> list[Found]:
        return await find(host.store, channel, wanted, host.settings.max_payload_bytes)

    if host.journal.current_step():
        found = await read()
    else:
        found = msgspec.json.decode(await recorded_read(host, "search", channel, list(wanted), read), type=list[Found])
    return [each.message() for each in found]


async def ask(
    host: Host, question: str, wanted: Any, details: object, timeout: Duration | None, edit: Any = None
) -> Any:
    journal, settings = host.journal, host.settings
    if not isinstance(question, str) or not question.strip():
        raise ValueError(f"a question must be text, got {question!r}")
    write_payload(settings, JSON, question, "the question")
    schema = Schema.of(wanted)
    asked = {
        "question": question,
        "schema": write_payload(settings, JSON, schema.strict.portable(), "the answer's type"),
    }
    if details is not None:
        asked["details"] = write_payload(settings, JSON, details, "the question's details")
    if edit is not None and wanted is not bool:
        raise TypeError("only a yes-or-no question takes edit=; give any other a type that has room for the edit")
    edited = None if edit is None else Schema.of(edit)
    offered = {"edit_schema": write_payload(settings, JSON, edited.strict.portable(), "edit")} if edited else {}
    timeout_ms = optional_milliseconds(timeout, "timeout")
    operation = journal.operation("ask", "", question, "rest")
    operation.digests = question_digests(asked)
    operation.wait, operation.timeout_ms = Wait("question", question[:200]), timeout_ms

    def id() -> str:
        return derived_id(journal.run_id, operation.key, near=journal.name)

    def begin() -> None:
        journal.draft.append(operation.mark({"type": "question.asked", "question_id": id(), **asked}), public=True)
        journal.draft.open_question(id(), operation.key, asked | offered, timeout_ms)

    operation.begin, operation.undo = begin, lambda: journal.draft.close_question(id())
    outcome = await journal.issue(operation)
    if outcome.get("code") == TIMED_OUT:
        raise TimeoutError(f"nobody answered {question!r} in time")
    subject = f"the answer to {question!r}"
    schema = edited if edited and outcome["value"].startswith("{") else schema
    answer = await fitted(journal, outcome, lambda: read_payload(schema, outcome["value"], subject, InvalidInput))
    return await with_recorded_defaults(journal, schema, outcome["value"], answer, operation.key)


async def with_recorded_defaults(journal: Journal, schema: Schema[Any], text: str, value: Any, source: str) -> Any:
    """`value`, which was read from `text`, with the defaults that its factories made when it was first read."""
    if journal.head.format == "1" or not (whole := schema._with_defaults(text, value)):
        return value
    # It is an id in all but form: made once, kept by a retry, and never to be dropped.
    operation = journal.operation("uuid", "defaults", None, "instant", id=derived_id(source, text))
    recorded = (await journal.record(operation, operation.entry("completed", {"value": whole})))["value"]
    return read_payload(schema, recorded, "the recorded defaults", InvalidInput)
