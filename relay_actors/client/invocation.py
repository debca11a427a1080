"""A call that has been accepted."""

from collections.abc import Awaitable
from typing import Any, Generic, Protocol

import msgspec
from typing_extensions import TypeVar

from ..model.durations import Duration, optional_seconds
from ..model.errors import InvalidOutput
from ..model.failures import Outcome, error_from
from ..model.payloads import Schema
from ..model.settings import read_payload
from ..store import keys
from ..store.commands.calls import Cancel, Invoke, OnCall, ReadCall
from ..store.store import FOREVER, Store, accepted
from ..store.waiters import Hint
from .scope import Scope
from .waiting import wait_until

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


def queue_of(call: OnCall) -> str:
    return keys.ready(call.kind) if call.kind else keys.mailbox(call.action)


class DirectCall:
    """`queue` is where the call waits, if that is known."""

    def __init__(self, store: Store, scope: Scope, id: str, queue: str = "") -> None:
        self._store, self._scope, self._id, self._queue = store, scope, id, queue

    async def outcome(self, timeout: float | None) -> Outcome:
        return await self._wait(self._read(None), timeout)

    async def invoke_and_wait(self, command: Invoke, timeout: float | None) -> Outcome:
        """One round trip both makes the call and registers the wait."""
        return await self._wait(self._invoke(command), timeout)

    async def cancel(self) -> bool:
        record = _decode((await self._store.run(ReadCall(call=self._id)))[1])
        command = Cancel(call=self._id, action=record["action"], actor=record.get("actor"), kind=record.get("kind"))
        return bool((await self._store.run(command))[1])

    async def _wait(self, first: Awaitable[Outcome | None], timeout: float | None) -> Outcome:
        try:
            with self._scope.lend(self._queue):
                return await wait_until(Hint(self._store.waiters, "call\t" + self._id), first, self._hinted, timeout)
        except TimeoutError:
            raise TimeoutError(f"the call {self._id} did not end within {timeout:g} s; it goes on") from None

    async def _invoke(self, command: Invoke) -> Outcome | None:
        command.waiter = self._store.id
        reply = accepted(await self._store.submit(command))
        return _decode(reply[2]) if len(reply) > 2 else None

    async def _hinted(self, record: str) -> Outcome | None:
        return _decode(record) if record else await self._read(FOREVER)

    async def _read(self, patience: float | None) -> Outcome | None:
        record: Outcome = _decode((await self._store.run(ReadCall(call=self._id, waiter=self._store.id), patience))[1])
        return record if "value" in record or "code" in record else None
