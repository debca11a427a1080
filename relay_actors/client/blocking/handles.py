"""The blocking forms of `Invocation`, `AgentHandle` and `Channel`. Each works in any thread, and after a fork."""

from collections.abc import Generator
from typing import Any, Generic, cast

from typing_extensions import TypeVar

from ...model.app.handles import AgentPredicates
from ...model.durations import Duration
from ...model.events.events import AgentEvent, Event
from ...model.results import Exited, Result, TimedOut
from ..handles.agent import AgentHandle
from ..handles.channel import Channel
from ..handles.invocation import DirectCall, Invocation
from ..relay import Relay
from .bridge import Bridge, blocking

R = TypeVar("R", covariant=True, default=Any)


class BlockingInvocation(Generic[R]):
    """`created` is False if an idempotency key attached this to an earlier call."""

    def __init__(self, relay: Bridge[Relay], twin: Invocation[R]) -> None:
        self.id, self.created = twin.id, twin.created
        self._bridge = relay.to(lambda relay: _invocation_on(relay, twin))

    def result(self, timeout: Duration | None = None) -> R:
        """The output, or the call's error. A `TimeoutError` stops the wait, not the call."""
        return self._bridge.run(lambda call: call.result(timeout))

    cancel = blocking(Invocation.cancel)

    def __repr__(self) -> str:
        return f"BlockingInvocation({self.id!r})"


class BlockingAgentHandle(AgentPredicates[R], Generic[R]):
    """One generation of an agent. `created` is False if `spawn` attached this to one that was already there."""

    def __init__(self, relay: Bridge[Relay], twin: AgentHandle[R]) -> None:
        self.name, self.kind, self.generation, self.parent = twin.name, twin.kind, twin.generation, twin.parent
        self.created = twin.created
        self._result, self._subject = twin._result, twin._subject
        self._bridge: Bridge[AgentHandle[R]] = relay.to(lambda relay: relay._handle(twin._spawned, twin._result))

    def wait_for_result(self, timeout: Duration | None = None, *, final: bool = False) -> Result[R] | Exited | TimedOut:
        """The first result, or the first final one; `Exited` if the agent ended without it."""
        return self._bridge.run(lambda agent: agent.wait_for_result(timeout, final=final))

    def result(self, timeout: Duration | None = None) -> R:
        """The final result's data. Raises `AgentExited` or `TimeoutError`."""
        return self._bridge.run(lambda agent: agent.result(timeout))

    def results(self) -> Generator[Result[R]]:
        """Every result, past and to come, until the exit."""
        return self._bridge.iterate(lambda agent: agent.results())

    def events(
        self, after: str | Event | None = None, follow: bool = True, children: bool = False
    ) -> Generator[AgentEvent]:
        """What the log holds, then with `follow` what comes, until the exit. `children` weaves in all descendants."""
        return self._bridge.iterate(lambda agent: agent.events(after, follow, children))

    wait_for_exit = blocking(AgentHandle.wait_for_exit)
    wait_for_ready = blocking(AgentHandle.wait_for_ready)
    wait_for_idle = blocking(AgentHandle.wait_for_idle)
    send = blocking(AgentHandle.send)
    request = blocking(AgentHandle.request)
    stop_turn = blocking(AgentHandle.stop_turn)
    release = blocking(AgentHandle.release)
    pause = blocking(AgentHandle.pause)
    cancel = blocking(AgentHandle.cancel)
    status = blocking(AgentHandle.status)

    def __repr__(self) -> str:
        return f"BlockingAgentHandle({self.name!r})"


class BlockingChannel:
    """Each member gets every message that others send to the channel after it joined."""

    def __init__(self, relay: Bridge[Relay], name: str) -> None:
        self.name = name
        self._bridge = relay.to(lambda relay: relay.channel(name))

    join = blocking(Channel.join)
    leave = blocking(Channel.leave)
    members = blocking(Channel.members)
    history = blocking(Channel.history)
    search = blocking(Channel.search)
    react = blocking(Channel.react)

    def __repr__(self) -> str:
        return f"BlockingChannel({self.name!r})"


def _invocation_on(relay: Relay, call: Invocation[R]) -> Invocation[R]:
    return Invocation(call.id, call.created, call._output, cast(DirectCall, call._port).through(relay._store))
