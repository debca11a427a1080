"""What action and listener handlers get."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Generic

from typing_extensions import TypeVar

from ...client.relay import Relay
from ...model.errors import InvalidOutput
from ...model.events.entries import Entry
from ...model.instruments import Work, headers_in
from ...model.marks import Marks, labels_in
from ...model.results import Caller
from ...model.settings import JSON, write_payload
from ...store.commands.calls import Report
from ..worker.state import WorkerState
from .portal import current_portal

T = TypeVar("T")
Deps = TypeVar("Deps", covariant=True, default=Any)


class _HandlerContext(ABC, Generic[Deps]):
    __slots__ = ("_deps", "_relay", "_worker")

    _worker: WorkerState
    _deps: Deps
    _relay: Relay | None

    @property
    def deps(self) -> Deps:
        return self._deps

    @property
    def relay(self) -> Relay:
        """The worker's connection, with this handler as the caller."""
        if self._relay is None:
            self._relay = self._new_relay()
        return self._relay

    @property
    def tenant(self) -> str | None:
        """That of the call or the event. What `relay` starts inherits it, and the labels."""
        return self._marks().tenant

    @property
    def labels(self) -> dict[str, str]:
        return labels_in(self._marks().labels)

    def from_thread(self, work: Coroutine[Any, Any, T]) -> T:
        """What `await` is to an `async def` handler, for a plain `def`: `ctx.from_thread(ctx.progress(0.5))`.

        Once the attempt has timed out or been cancelled, it raises `concurrent.futures.CancelledError`.
        """
        if (portal := current_portal.get()) is None:
            work.close()
            raise RuntimeError("from_thread is for a plain `def` handler's own thread. In `async def`, use await.")
        return portal.run(work)

    @abstractmethod
    def _marks(self) -> Marks: ...

    @abstractmethod
    def _new_relay(self) -> Relay: ...


class ActionContext(_HandlerContext[Deps]):
    """`id` is the same in every attempt, redrive and retry of a call: use it as the key for outside effects.

    Build the keys of nested calls from it too. `attempt` is 1, then one more at each retry; a crash or a deploy does
    not raise it. `deps` is what the app's lifespan yielded.
    """

    __slots__ = ("_call", "_report", "attempt", "id")

    def __init__(self, worker: WorkerState, call: Report, deps: Any, report: Callable[[str], Awaitable[None]]) -> None:
        self._worker, self._call, self._deps, self._report = worker, call, deps, report
        self._relay = None
        self.id = call.origin or call.call
        self.attempt = int(call.attempt)

    @property
    def caller(self) -> Caller:
        return Caller(self._call.caller, self._call.caller_type or "client", self._call.caller_kind)

    async def progress(self, value: object) -> None:
        """Publish an `action.progress` event."""
        await self._report(
            write_payload(self._worker.settings, JSON, value, f"{self._call.action}: progress", InvalidOutput)
        )

    def _work(self) -> Work:
        headers = headers_in(self._call.headers)
        return Work(type="action", name=self._call.action, id=self._call.call, attempt=self.attempt, headers=headers)

    def _marks(self) -> Marks:
        return Marks(self._call.tenant, self._call.labels, self._call.priority)

    def _new_relay(self) -> Relay:
        return self._worker.relay_for(*self._acting_as(), marks=self._marks())

    def _acting_as(self) -> tuple[Caller, tuple[str, ...]]:
        return Caller(self._call.action, "action"), self._chain()

    def _chain(self) -> tuple[str, ...]:
        return tuple(self._call.chain.split("\n")) if self._call.chain else ()


class ListenerContext(_HandlerContext[Deps]):
    """What `relay` invokes, spawns or sends is keyed by the group and the event, so a redelivery doubles nothing."""

    __slots__ = ("_event", "attempt", "group")

    def __init__(self, worker: WorkerState, group: str, event: Entry, attempt: int, deps: Any) -> None:
        self._worker, self._event, self._deps = worker, event, deps
        self._relay = None
        self.group = group
        self.attempt = attempt

    def _marks(self) -> Marks:
        return Marks(self._event.fields.get("tenant"), self._event.fields.get("labels"))

    def _new_relay(self) -> Relay:
        occasion = f"{self.group}\0{self._event.id}"
        return self._worker.relay_for(Caller(self.group, "listener"), occasion=occasion, marks=self._marks())

    def _work(self) -> Work:
        headers = headers_in(self._event.fields.get("headers"))
        return Work(type="listener", name=self.group, id=self._event.id, attempt=self.attempt, headers=headers)
