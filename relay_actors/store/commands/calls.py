"""Commands on calls."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...model.failures import Outcome
from .. import keys
from .base import Command, Effect, encode


class OnCall(Effect, kw_only=True):
    """`actor` and `kind` are set if the call is to a stateful actor."""

    call: str
    action: str
    actor: str | None = None
    kind: str | None = None

    def keys(self) -> Sequence[str]:
        if self.actor and self.kind:
            return keys.call(self.call), keys.ready(self.kind), *keys.agent(self.actor)
        return keys.call(self.call), keys.mailbox(self.action)

    def route(self) -> int:
        return keys.route_of_id(self.call)


class Invoke(OnCall, tag="invoke", kw_only=True):
    """`waiter` is told the outcome. `chain` lists the actors whose turns wait on this call, one on each line."""

    input: str
    caller: str
    caller_type: str | None = None
    caller_kind: str | None = None
    chain: str | None = None
    digest: str | None = None
    token: str | None = None
    delay: int | None = None
    bare: bool = False
    waiter: str | None = None
    headers: str | None = None

    @property
    def script(self) -> str:  # type: ignore[override]
        return "calls/invoke_actor" if self.actor else "calls/invoke"

    def parts(self) -> tuple[bytes, Sequence[str]]:
        return encode(replace(self, call="", input="")), (self.call, self.input)


class Cancel(OnCall, tag="cancel"):
    script = "calls/cancel"


class Report(Command, kw_only=True):
    """One of `outcome`, `progress` and `retry_in`, with the fields that the call's events repeat."""

    script = "calls/finish"

    call: str
    action: str
    entry: str
    worker: str
    input: str
    caller: str
    caller_type: str | None = None
    caller_kind: str | None = None
    outcome: Outcome | None = None
    retention: int | None = None
    dead: bool = False
    progress: str | None = None
    retry_in: int | None = None
    attempt: str | None = None
    chain: str | None = None
    headers: str | None = None

    def keys(self) -> Sequence[str]:
        return keys.call(self.call), keys.mailbox(self.action)

    def parts(self) -> tuple[bytes, Sequence[str]]:
        value = self.outcome.get("value", "") if self.outcome else ""
        shared = replace(self, call="", entry="", input="", outcome=None if value else self.outcome)
        return encode(shared), (self.call, self.entry, self.input, value)


class RequeueCall(OnCall, kw_only=True):
    script = "calls/requeue_call"

    entry: str
    crashed: bool = False


class ReadCall(Command, kw_only=True):
    script = "calls/read_call"

    call: str
    waiter: str | None = None

    def keys(self) -> Sequence[str]:
        return (keys.call(self.call),)

    def route(self) -> int:
        return keys.route_of_id(self.call)


class ForgetCall(ReadCall):
    script = "calls/forget_call"
