"""`ActorContext`: what one turn of an actor gets."""

from collections.abc import Awaitable, Callable
from typing import Any, Generic, Unpack

from typing_extensions import TypeVar

from ...client import requests
from ...client.requests import CallOptions, InvokeOptions, Recipient, SendOptions, SpawnOptions
from ...model.app.actor import Actor
from ...model.app.handles import Action, Agent
from ...model.errors import LimitExceeded
from ...model.events.entries import Fields
from ...model.instruments import Work
from ...model.results import Caller
from ...model.settings import write_payload
from ...store.commands.agents import Spawn
from ...store.commands.base import Effect
from ...store.commands.calls import Invoke, Report
from ...store.commands.messaging import Send
from ..execution.contexts import ActionContext, Deps
from ..worker.state import WorkerState
from .copies import WorkingCopy

S = TypeVar("S", default=Any)
In = TypeVar("In")
T = TypeVar("T")

_PAYLOADS_A_TURN = 8


class ActorContext(ActionContext[Deps], Generic[S, Deps]):
    """What `record`, `invoke`, `send` and `spawn` do is committed with the turn's answer, or not at all.

    A worker delivers what `invoke`, `spawn` and `send` started just after the commit, so the turn's caller can hold an
    id that `relay.invocation` does not know yet. Wait for its event, or give it an `idempotency_key` and call with the
    same one. A delivery that is refused, or a call that fails, becomes a dead letter.

    A handler also runs again when a call that was to be committed with its own is cancelled. A policy can read
    `state`.
    """

    def __init__(
        self,
        worker: WorkerState,
        actor: Actor[S],
        name: str,
        copy: WorkingCopy,
        call: Report,
        deps: Any,
        report: Callable[[str], Awaitable[None]],
    ) -> None:
        super().__init__(worker, call, deps, report)
        self.name, self.key = name, name.partition("/")[2]
        self._actor, self._copy = actor, copy
        self._events: list[Fields] = []
        self._effects: list[Effect[Any]] = []
        self._ended, self._bytes = False, 0

    @property
    def state(self) -> S:
        """This turn's own copy of the state, with what it has recorded applied."""
        self._copy.seen = True
        state: S = self._copy.value
        return state

    def record(self, event: object) -> None:
        """Add an event to the actor's log, and apply it to `state` at once."""
        self._check_in_turn()
        definition = self._actor._event_for(type(event))
        data = write_payload(self._worker.settings, definition.schema, event, f"the event {definition.name!r}")
        self._count(data)
        fields = {"type": definition.name, "version": str(definition.version), "data": data}
        try:
            self._copy.value = self._actor._fold(self._copy.value, fields)
        except BaseException:
            self._copy.seen = True  # It may be half changed, and the handler may go on.
            raise
        self._events.append(fields)

    async def progress(self, value: object) -> None:
        """Publish an `action.progress` event now, whether or not the turn goes on to commit."""
        self._check_in_turn()
        await super().progress(value)

    async def call(self, action: Action[In, T] | str, input: In | None = None, **options: Unpack[CallOptions]) -> T:
        """Call now, and wait with the turn held. This is not undone if the turn fails.

        A call to a key whose turn waits for that call is a `Conflict` at once, also through other actors and plain
        actions. Any other cycle ends within a few seconds, anywhere in the fleet: two calls that cross, a to b and b
        to a, or a turn that waits for an agent or an `invoke` that needs its key. One wait of the cycle raises
        `Conflict`, which names the others. If that was a `call` with no idempotency key, the call is cancelled too. A
        wait counts whatever its `timeout`.

        A cycle is not found if it passes through a wait for an event or a message, or through an agent's `invoke` or
        keyed call.
        """
        call: Callable[..., Awaitable[T]] = self.relay.call
        return await call(action, input, **options)

    async def invoke(
        self, action: Action[In, Any] | str, input: In | None = None, **options: Unpack[InvokeOptions]
    ) -> str:
        """Start a call when the turn commits, and give its id."""
        command = requests.invoke_command(
            self._worker.settings, self.relay._scope, action, input, options, awaited=False
        )
        self._add(command)
        return command.call

    async def spawn(
        self,
        agent: Agent[In, Any] | str,
        input: In | None = None,
        *,
        result_schema: Any = None,
        **options: Unpack[SpawnOptions],
    ) -> str:
        """Start an agent when the turn commits, and give its name."""
        command = requests.spawn_command(
            self._worker.settings, self.relay._scope, agent, input, result_schema=result_schema, **options
        )
        command.parent = self.name
        self._add(command)
        return command.agent

    async def send(self, to: Recipient, data: object, **options: Unpack[SendOptions]) -> str:
        """Send a message when the turn commits, and give its id."""
        command = requests.send_command(self._worker.settings, self.relay._scope, to, data, **options)
        self._add(command)
        return command.message_id

    def _add(self, effect: Invoke | Spawn | Send) -> None:
        self._check_in_turn()
        self._count(effect.data if isinstance(effect, Send) else effect.input)
        self._effects.append(effect)

    def _count(self, payload: str) -> None:
        """A turn is one commit, which Redis must take whole."""
        most = _PAYLOADS_A_TURN * self._worker.settings.max_payload_bytes
        if self._bytes + len(payload) > most:
            raise LimitExceeded(f"one turn of {self.name!r} may record and send {most} bytes: do the rest in another")
        self._bytes += len(payload)

    def _check_in_turn(self) -> None:
        if self._ended:
            raise RuntimeError(f"this turn of {self.name!r} has ended, so nothing more can be committed with it")

    def _work(self) -> Work:
        work = super()._work()
        work.agent, work.kind = self.name, self._actor.kind
        return work

    def _acting_as(self) -> tuple[Caller, tuple[str, ...]]:
        return Caller(self.name, "agent", self._actor.kind), (*self._chain(), self.name)
