"""Commands on calls."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self, TypeVar

import msgspec
from msgspec.structs import replace

from ...model.events.entries import Fields
from ...model.failures import Outcome
from .. import keys
from ..ids import Dependant, route_of_id
from ..queues import Queue
from .base import Command, Effect, R, encode, yes_or_no


class CallState(NamedTuple):
    """`created` is False if the call was there already. `record` is JSON: an `Outcome`, once the call has ended."""

    created: bool
    record: str | None = None


A = TypeVar("A", bound="OnOwnCall[Any]")

_NEW = CallState(created=True)
_REPEATED_INPUT = 1024


class OnCall(Effect[R], kw_only=True):
    """`actor` and `kind` are set if the call is to a stateful actor."""

    call: str
    action: str
    actor: str | None = None
    kind: str | None = None

    @property
    def queue(self) -> Queue:
        return Queue.of_kind(self.kind) if self.kind else Queue.of_action(self.action)

    def keys(self) -> Sequence[str]:
        if self.actor and self.kind:
            return keys.call(self.call), *keys.lanes(keys.ready(self.kind)), *keys.agent(self.actor)
        return keys.call(self.call), *keys.lanes(keys.mailbox(self.action))

    def route(self) -> int:
        return route_of_id(self.call)


class Envelope(OnCall[R], kw_only=True):
    """A call's input, with all that travels with it, from its caller to a queue, a worker, its events and dead letter.

    client/requests.py fills it in, and Lua copies it whole: see `ENVELOPE` in lua/lib/calls.lua. `chain` lists the
    actors whose turns wait on this call, one on each line. `origin` is the id of the call that this one repeats, by a
    redrive or an agent's retry. `raw` marks input that its sender had no type for. `named_by` is the remote caller
    that chose the name of the calling agent.
    """

    input: str
    caller: str
    caller_type: str | None = None
    caller_kind: str | None = None
    headers: str | None = None
    tenant: str | None = None
    labels: str | None = None
    priority: str | None = None
    chain: str | None = None
    origin: str | None = None
    raw: str | None = None
    named_by: str | None = None


class Invoke(Envelope[CallState], tag="invoke", kw_only=True):
    """`waiter` is told the outcome. `token` tells a resend of this command from another with its idempotency key.

    If one of the `earlier` calls is open or has succeeded, this attaches to that.
    """

    digest: str | None = None
    token: str | None = None
    delay: int | None = None
    bare: bool = False
    waiter: str | None = None
    earlier: tuple[str, ...] = ()
    redriven: bool = False

    def keys(self) -> Sequence[str]:
        if self.actor or self.earlier or self.nested or self.tenant or self.priority:
            return self.all_keys()
        return keys.call(self.call), keys.mailbox(self.action)

    def all_keys(self) -> list[str]:
        return [*OnCall.keys(self), *map(keys.call, self.earlier)]

    @property
    def script(self) -> str:  # type: ignore[override]
        return "calls/invoke_actor" if self.actor else "calls/invoke"

    def parts(self) -> tuple[bytes, Sequence[str]]:
        return encode(replace(self, call="", input="")), (self.call, self.input)

    def result(self, created: int = 1, record: str | None = None) -> CallState:
        return _NEW if created and not record else CallState(bool(created), record)

    def taken_back(self, how: type[A]) -> A:
        return how(call=self.call, action=self.action, actor=self.actor, kind=self.kind, earlier=self.earlier)

    def as_dependant(self) -> Dependant:
        return encode(self.taken_back(CancelIfUnstarted)).decode(), ""

    def recorded_result(self, text: str) -> CallState:
        """It also takes the id of the recorded call, which in a retry is that of an earlier generation's."""
        _, created, self.call = msgspec.json.decode(text)
        return CallState(bool(created))


class Report(Envelope[None], tag=False, kw_only=True):
    """What became of an attempt at a call: one of `outcome`, `progress` and `retry_in`."""

    script = "calls/finish"

    entry: str
    worker: str
    attempt: str = "1"
    outcome: Outcome | None = None
    retention: int | None = None
    dead: bool = False
    progress: str | None = None
    retry_in: int | None = None
    offer: int | None = None  # See lua/lib/offers.lua.

    @classmethod
    def on(cls, action: str, entry: str, fields: Fields, worker: str) -> Self:
        """A blank one for the call in an entry of a mailbox or an inbox. `call` is empty if the entry is no call."""
        call = {"call": "", "caller": "", "input": "null", **fields, "action": action, "entry": entry, "worker": worker}
        return msgspec.convert(call, cls)

    def keys(self) -> Sequence[str]:
        if self.retry_in is not None or ":" in self.entry:  # An entry of another lane begins with its name and a colon.
            return OnCall.keys(self)
        return keys.call(self.call), keys.mailbox(self.action)

    def of_progress(self, text: str) -> Self:
        """A large input is left out, and Redis takes it from the call's entry."""
        return replace(self, progress=text, outcome=None, input="" if len(self.input) > _REPEATED_INPUT else self.input)

    def parts(self) -> tuple[bytes, Sequence[str]]:
        value = self.outcome.get("value", "") if self.outcome else ""
        shared = replace(self, call="", entry="", input="", outcome=None if value else self.outcome)
        return encode(shared), (self.call, self.entry, self.input, value)


class OnOwnCall(OnCall[R], kw_only=True):
    """From the agent that made the call, which may have attached to one of the `earlier` ones."""

    earlier: tuple[str, ...] = ()

    def keys(self) -> Sequence[str]:
        return *OnCall.keys(self), *map(keys.call, self.earlier)


class Cancel(OnOwnCall[bool], tag="cancel"):
    """Gives whether the call has ended as cancelled."""

    script = "calls/cancel"
    result = yes_or_no

    @classmethod
    def of(cls, call: str, record: str) -> Self:
        return msgspec.convert(msgspec.json.decode(record) | {"call": call}, cls)


class Abandon(OnOwnCall[None], tag="abandon"):
    """The agent that made a call no longer waits for it."""


class CancelIfUnstarted(OnOwnCall[None], tag="cancel_unstarted"):
    """For the call of an agent that has been stopped."""


class AcknowledgeFailure(Effect[None], tag="acknowledge", kw_only=True):
    """Whoever started the call has been told that it failed, so it need not be a dead letter."""

    script = "calls/acknowledge"

    call: str

    def keys(self) -> Sequence[str]:
        return (keys.call(self.call),)

    def route(self) -> int:
        return route_of_id(self.call)


class RequeueCall(OnCall[None], kw_only=True):
    script = "calls/requeue_call"

    entry: str
    crashed: bool = False


class ReadCall(Command[CallState], kw_only=True):
    """With a `waiter`, an open call gives no record, and the waiter is told when it ends, unless it is `leaving`."""

    script = "calls/read_call"

    call: str
    waiter: str | None = None
    leaving: bool = False

    def keys(self) -> Sequence[str]:
        return (keys.call(self.call),)

    def route(self) -> int:
        return route_of_id(self.call)

    def result(self, record: str | None = None) -> CallState:
        return CallState(False, record)


class ForgetCall(Command[None], kw_only=True):
    script = "calls/forget_call"

    call: str

    def keys(self) -> Sequence[str]:
        return (keys.call(self.call),)
