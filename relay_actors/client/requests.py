"""From a user's arguments to a checked command. `Relay` sends these itself; contexts commit them to an outbox."""

import logging
from collections.abc import Iterable, Mapping
from hashlib import blake2b
from typing import Any, Literal, TypedDict, TypeVar, cast

import msgspec

from ..model.app.actor import Actor
from ..model.app.handles import Action, ActorAction, Agent
from ..model.app.options import OnFailure, check_on_failure, check_options
from ..model.durations import Duration, milliseconds
from ..model.errors import ActionDenied, Conflict, InvalidPayload
from ..model.events.events import Event
from ..model.events.message_types import mentions_in, type_tag
from ..model.events.predicates import Named, name_of, name_of_one
from ..model.instruments import Work, installed
from ..model.marks import UNMARKED, MarkOptions, Marks
from ..model.names import channel_name, check_name
from ..model.payloads import Schema, canonical
from ..model.results import Caller, Message
from ..model.settings import JSON, Settings, admit_name, write_payload
from ..model.usage import Budget
from ..store.commands.agents import Spawn
from ..store.commands.base import Effect
from ..store.commands.calls import Invoke
from ..store.commands.messaging import Send
from ..store.ids import derived_id, new_id
from .scope import Scope

S = TypeVar("S")

Recipient = str | Caller | Named

# A message with no key comes twice only if its sender resends it, and senders give up long before this.
_RESEND_MARGIN_MS = 60_000


# Every public event of the work repeats its headers.
_MOST_HEADER_BYTES = 16_384

log = logging.getLogger("relay_actors")


class CallOptions(MarkOptions, total=False):
    """What `call` takes, on a `Relay` and on the contexts."""

    idempotency_key: str | None
    timeout: Duration | None


class InvokeOptions(MarkOptions, total=False):
    """What `invoke` takes, on a `Relay` and on the contexts."""

    idempotency_key: str | None
    delay: Duration | None


class SendOptions(TypedDict, total=False):
    """What `send` takes, on a `Relay`, a handle and the contexts."""

    idempotency_key: str | None
    thread: str | Message[Any] | None
    mentions: Iterable[str | Named]
    metadata: dict[str, Any] | None


class SpawnOptions(MarkOptions, total=False):
    """What `spawn` takes, on a `Relay` and on the contexts."""

    name: str | None
    deadline: Duration | None
    budget: Budget | None
    if_exists: Literal["attach", "replace", "retry"]
    channels: Iterable[str]
    on_failure: Literal["exit", "block"]
    memo: object


class MapOptions(MarkOptions, total=False):
    """What `map` takes."""

    name: str | None
    concurrency: int
    ordered: bool
    retry_failed: bool
    on_failure: Literal["exit", "block"]


class RetryOptions(TypedDict, total=False):
    """What `retry` takes."""

    at: Event | str | None
    deadline: Duration | None
    budget: Budget | None


_CALL_OPTIONS, _INVOKE_OPTIONS = CallOptions.__optional_keys__, InvokeOptions.__optional_keys__


def digest_of(value: object, text: str) -> str:
    """Two fingerprints, so that the same input is known whether it comes typed or as JSON, and across new defaults."""
    as_json = canonical(JSON.decode(text))
    try:
        as_typed = canonical(value)
    except InvalidPayload:
        as_typed = as_json
    return "".join(blake2b(form, digest_size=8).hexdigest() for form in (as_json, as_typed))


def as_action(action: Action[Any, Any] | str) -> Action[Any, Any]:
    if isinstance(action, Action):
        return action
    if isinstance(action, str):
        return Action(action)
    raise TypeError(f"expected an action's handle or name, got {action!r}")


def as_agent(agent: Agent[Any, Any] | str) -> Agent[Any, Any]:
    if isinstance(agent, Agent):
        return agent
    if isinstance(agent, str):
        return Agent(agent)
    raise TypeError(f"expected an agent's handle or kind, got {agent!r}")


def as_actor(actor: Actor[S]) -> Actor[S]:
    if not isinstance(actor, Actor):
        raise TypeError(f"expected what app.actor(...) gave, whose `apply` functions make the state, got {actor!r}")
    return actor


def result_type(agent: Agent[Any, Any] | str, result_schema: Any) -> Schema[Any]:
    """What a handle decodes results as: a type given to this spawn, or else the kind's."""
    if result_schema is None or isinstance(result_schema, bool | Mapping):
        return as_agent(agent).result
    return Schema.of(result_schema)


def checked_kind(name: str, kind: str, agent: Agent[Any, Any] | str | None) -> Schema[Any]:
    """The result type of `agent`, which must be the kind that the name has."""
    if agent is None:
        return JSON
    if as_agent(agent).kind != kind:
        raise Conflict(f"the agent {name!r} is of the kind {kind!r}, not {as_agent(agent).kind!r}")
    return as_agent(agent).result


def actor_name(settings: Settings, kind: str, key: str) -> str:
    return admit_name(settings, f"{kind}/{check_name(key, 'an actor key')}", "an actor's kind and key")


def invoke_command(
    settings: Settings,
    scope: Scope,
    action: Action[Any, Any] | str,
    input: object,
    options: CallOptions | InvokeOptions,
    awaited: bool,
) -> Invoke:
    idempotency_key = delay = None
    marks = scope.marks
    if options:
        marks = marks_for(scope, options)
        check_options(*(("call", options, _CALL_OPTIONS) if awaited else ("invoke", options, _INVOKE_OPTIONS)))
        idempotency_key, delay = options.get("idempotency_key"), cast(InvokeOptions, options).get("delay")
    handle = action if isinstance(action, Action) else as_action(action)
    if len(name := handle.name) > settings.max_name_length:  # The handle has checked the rest.
        admit_name(settings, name, "an action's name")
    caller, caller_type, caller_kind = scope.stored()
    command = Invoke(
        call="",
        action=name,
        input=(text := write_payload(settings, handle.input, input, name)),
        caller=caller,
        caller_type=caller_type,
        caller_kind=caller_kind,
        delay=None if delay is None else milliseconds(delay, "delay"),
        bare=handle is not action,
        raw=_raw_mark(handle.input, text),
        named_by=scope.named_by,
    )
    if marks is not UNMARKED:
        command.tenant, command.labels, command.priority = marks.tenant, marks.labels, marks.priority
    if isinstance(handle, ActorAction):
        if handle._key is None:
            raise TypeError(f"{name} belongs to a stateful actor: say which one, with .key(...)")
        command.kind, command.actor = handle.actor, actor_name(settings, handle.actor, handle._key)
    if awaited and scope.chain:
        if command.actor in scope.chain:
            cycle = " -> ".join([*scope.chain, command.actor])
            raise Conflict(f"{name} would wait for a turn that waits for it: {cycle}. Use invoke, which does not wait.")
        command.chain = "\n".join(scope.chain)
    if idempotency_key is not None:
        command.digest = digest_of(input, command.input)
    has_key = idempotency_key is not None or scope.occasion is not None
    if not has_key or (key := _key(settings, scope, marks.tenant, idempotency_key, f"invoke {name}")) is None:
        command.call = new_id(command.actor)
    else:
        command.call = derived_id(name, key, command.actor or "", near=command.actor)
        command.token = new_id()[:12]
    if installed and not scope.replayed:
        add_headers(command)
    return command


def spawn_command(
    settings: Settings,
    scope: Scope,
    agent: Agent[Any, Any] | str,
    input: object,
    *,
    name: str | None = None,
    result_schema: Any = None,
    deadline: Duration | None = None,
    budget: Budget | None = None,
    if_exists: str = "attach",
    channels: Iterable[str] = (),
    on_failure: OnFailure | None = None,
    memo: object = None,
    **others: object,
) -> Spawn:
    marks = scope.marks
    if others:
        check_options("spawn", others, {"result_schema", *SpawnOptions.__optional_keys__})
        marks = marks_for(scope, cast(MarkOptions, others))
    if if_exists not in ("attach", "replace", "retry"):
        raise ValueError(f'if_exists must be "attach", "replace" or "retry", got {if_exists!r}')
    if isinstance(channels, str):
        raise TypeError(f"channels must be a list, such as [{channels!r}]")
    handle = as_agent(agent)
    kind = admit_name(settings, handle.kind, "an agent's kind")
    text = write_payload(settings, handle.input, input, kind)
    key = scope.derived_key(f"spawn {kind}")
    generation = (new_id() if key is None else derived_id(key))[:16]
    if name is not None and admit_name(settings, name, "an agent's name").startswith("#"):
        raise ValueError(f"an agent's name may not begin with '#', which marks a channel, got {name!r}")
    command = Spawn(
        agent=name or own_name(kind, generation),
        kind=kind,
        generation=generation,
        input=text,
        digest=digest_of(input, text),
        if_exists=if_exists,
        on_failure=None if on_failure is None else check_on_failure(on_failure),
        deadline=handle._deadline_ms if deadline is None else milliseconds(deadline, "deadline"),
        retention=handle._retention_ms,
        channels=tuple(admit_name(settings, channel_name(each), "a channel's name") for each in channels),
        bare=handle is not agent,
        raw=_raw_mark(handle.input, text),
        named_by=scope.caller.name if scope.remote and name else None,
        tenant=marks.tenant,
        labels=marks.labels,
        priority=marks.priority,
    )
    if memo is not None:
        command.memo = write_payload(settings, JSON, memo, "the memo")
    if result_schema is not None:
        command.result_schema = write_payload(settings, JSON, Schema.of(result_schema).portable(), "result_schema")
    if budget is not None:
        command.set_budget(budget)
    if installed and not scope.replayed:
        add_headers(command)
    return command


def marks_for(scope: Scope, options: MarkOptions) -> Marks:
    if scope.confined and scope.remote and options.get("priority") == "high":
        raise ActionDenied(f"the tenant {scope.marks.tenant!r} cannot ask for a high priority")
    return scope.marks.given(options)


def own_name(kind: str, token: str) -> str:
    """The name of an agent that was given none."""
    return f"{kind.lstrip('#')[:64]}-{token[:16]}"


def send_command(
    settings: Settings,
    scope: Scope,
    to: Recipient,
    data: object,
    *,
    idempotency_key: str | None = None,
    thread: str | Message[Any] | None = None,
    mentions: Iterable[str | Named] = (),
    metadata: dict[str, Any] | None = None,
    **unknown: object,
) -> Send:
    check_options("send", unknown, SendOptions.__optional_keys__)
    target = admit_name(settings, name_of(to), "a recipient's name")
    if isinstance(mentions, str):
        raise TypeError(f"mentions must be a list, such as [{mentions!r}]")
    tag = type_tag(data)
    # An instance is written by its own type, so that a receiver of that type reads it back equal.
    text = write_payload(settings, Schema.of(type(data)) if tag else JSON, data, f"the message to {target}")
    mentioned = dict.fromkeys(
        [*mentions_in(data), *(name_of_one(who, "mentions=").removeprefix("@") for who in mentions)]
    )
    sender, sender_type, sender_kind = scope.stored()
    key = _key(settings, scope, scope.marks.tenant, idempotency_key, f"send {target}")
    resend = 2 * milliseconds(settings.unavailable_after, "unavailable_after") + _RESEND_MARGIN_MS
    command = Send(
        message_id=new_id() if key is None else derived_id(target, key),
        to=target,
        data=text,
        sender=sender,
        sender_type=sender_type,
        sender_kind=sender_kind,
        thread=thread_of(thread),
        mentions=msgspec.json.encode(list(mentioned)).decode() if mentioned else None,
        data_type=tag,
        metadata=write_payload(settings, Schema.of(dict[str, Any]), metadata, "metadata") if metadata else None,
        digest=None if idempotency_key is None else digest_of(data, text),
        remember=resend,
        keyed=key is not None,
    )
    if installed and not scope.replayed:
        add_headers(command)
    return command


def thread_of(thread: str | Message[Any] | None) -> str | None:
    if isinstance(thread, Message):
        return thread.thread or thread.id
    return thread and check_name(thread, "a thread's id")


def _raw_mark(schema: Schema[Any], text: str) -> str | None:
    """A type has refused unknown keys already. Where the sender has none, the worker must."""
    return "1" if (schema.strict is schema or not schema._codec.is_typed) and text != "null" else None


def _key(settings: Settings, scope: Scope, tenant: str | None, given: str | None, target: str) -> str | None:
    if given is None:
        return scope.derived_key(target)
    admit_name(settings, given, "an idempotency key")
    # Remote callers and tenants do not know each other, so one must never get the outcome of another's key.
    key = f"{scope.caller.name}\0{given}" if scope.remote else given
    return f"\0{tenant}\0{key}" if tenant else key


def add_headers(command: Effect[Any]) -> None:
    """Ask the installed instruments for them. They come last, so that they are part of no id and no digest."""
    if isinstance(command, Invoke):
        work = Work(type="action", name=command.action, id=command.call, agent=command.actor, kind=command.kind)
        command.headers = headers_for(work)
    elif isinstance(command, Spawn):
        work = Work(type="agent", name=command.kind, id=command.generation, agent=command.agent, kind=command.kind)
        command.headers = headers_for(work)
    elif isinstance(command, Send):
        command.headers = headers_for(Work(type="message", name=command.to, id=command.message_id))


def headers_for(work: Work) -> str | None:
    """As they are stored. They are also left in `work`."""
    stored = None
    for instrument in tuple(installed):
        try:
            if given := instrument.sending(work):
                headers = {**work.headers, **msgspec.convert(given, dict[str, str])}
                if len(text := msgspec.json.encode(headers)) > _MOST_HEADER_BYTES:
                    raise ValueError(f"headers may take {_MOST_HEADER_BYTES} bytes in all, got {len(text)}")
                work.headers, stored = headers, text.decode()
        except Exception:
            log.exception(
                "The instrument %r failed; the %s %r goes without its headers", instrument, work.type, work.name
            )
    return stored
