"""A call that has been accepted."""

from copy import copy
from typing import Any, Generic, Protocol

import msgspec
from typing_extensions import TypeVar

from ...model.durations import Duration, optional_seconds
from ...model.errors import Conflict, InvalidOutput
from ...model.failures import Outcome, error_from
from ...model.payloads import Schema
from ...model.settings import read_payload
from ...store.commands.calls import AcknowledgeFailure, CallState, Cancel, Invoke, ReadCall
from ...store.store import Store
from ...store.transport.waiters import call_topic
from ..scope import Awaited
from ..waiting import BaseWait

Out = TypeVar("Out", covariant=True, default=Any)

_decode = msgspec.json.Decoder().decode


class CallPort(Protocol):
    """How an invocation reaches its call: directly, or through the log of the agent that made it."""

    async def outcome(self, timeout: float | None) -> Outcome: ...

    async def cancel(self) -> bool: ...


class Invocation(Generic[Out]):
    """`created` is False if an idempotency key attached this to an earlier call."""

    def __init__(self, id: str, created: bool, output: Schema[Any], port: CallPort) -> None:
        self.id = id
        self.created = created
        self._output = output
        self._port = port

    async def result(self, timeout: Duration | None = None) -> Out:
        """The output, or the call's error. A `TimeoutError` stops the wait, not the call."""
        output: Out = output_of(await self._port.outcome(optional_seconds(timeout, "timeout")), self._output)
        return output

    async def cancel(self) -> bool:
        """End the call as `cancelled`, and cancel its handler if that runs. False if it had ended otherwise."""
        return await self._port.cancel()

    def __repr__(self) -> str:
        return f"Invocation({self.id!r})"


def output_of(outcome: Outcome, schema: Schema[Any]) -> Any:
    if "value" not in outcome:
        raise error_from(outcome)
    return read_payload(schema, outcome["value"], outcome.get("action", "the output"), InvalidOutput)


class CallWait(BaseWait):
    __slots__ = ("_id", "_is_own", "_saw_it_open")

    async def outcome(self, first: Invoke | ReadCall, timeout: float | None, is_own: bool) -> Outcome:
        """With an `Invoke`, one round trip both makes the call and registers the wait. `is_own`: its waiter made it."""
        self._id, self._is_own, first.waiter = first.call, is_own, self._store.id
        self._saw_it_open = False
        try:
            record = await self.run(first, call_topic(first.call), timeout)
        except Conflict:  # It is part of a cycle. Its caller is told that it failed, so it must not run later.
            if is_own and isinstance(first, Invoke):
                self._store.tell(first.taken_back(Cancel))
            raise
        if record is None:
            raise TimeoutError(f"the call {first.call} did not end within {timeout:g} s; it goes on")
        outcome: Outcome = _decode(record)
        if "letter" in outcome and self._saw_it_open:  # This process had no subscription just then, and seemed gone.
            await self._store.submit(AcknowledgeFailure(call=self._id))
        return outcome

    def _awaited(self) -> Awaited:
        return Awaited(call=self._id, foreign=not self._is_own, fail=self.set_exception)

    def _read_again(self) -> ReadCall:
        return ReadCall(call=self._id, waiter=self._store.id)

    def _leaving(self) -> ReadCall:
        """If the call now fails, nobody hears of it, so it is to be a dead letter."""
        return ReadCall(call=self._id, waiter=self._store.id, leaving=True)

    def _answer_in(self, result: CallState) -> str | None:
        self._saw_it_open |= result.record is None
        return result.record


class DirectCall:
    """A call as a client reaches it."""

    def __init__(self, store: Store, id: str, *, started_here: bool = False, created: bool = False) -> None:
        self._store, self._id, self._started_here, self._created = store, id, started_here, created

    async def outcome(self, timeout: float | None) -> Outcome:
        outcome = await CallWait(self._store).outcome(ReadCall(call=self._id), timeout, self._created)
        if self._started_here and "letter" in outcome:  # It failed before anyone waited.
            await self._store.submit(AcknowledgeFailure(call=self._id))
        return outcome

    def through(self, store: Store) -> "DirectCall":
        """The same call over another connection."""
        again = copy(self)
        again._store = store
        return again

    async def cancel(self) -> bool:
        call = await self._store.submit(ReadCall(call=self._id))
        return await self._store.submit(Cancel.of(self._id, call.record or ""))
