"""Typed handles: a name and its payload types, with no connection."""

from collections.abc import Awaitable, Callable
from copy import copy
from typing import TYPE_CHECKING, Any, Generic, Self, overload

from typing_extensions import TypeVar

from ..events.entries import Schemas
from ..events.events import (
    ActionCompleted,
    ActionDeniedEvent,
    ActionFailedEvent,
    ActionInvoked,
    ActionProgress,
    AgentBlocked,
    AgentExitedEvent,
    AgentIdle,
    AgentResult,
    AgentSpawned,
)
from ..events.predicates import Clause, Predicate, matching
from ..names import check_name
from ..payloads import JsonSchema, Schema
from ..settings import JSON

if TYPE_CHECKING:
    from typing_extensions import TypeForm

In = TypeVar("In", default=Any)
Out = TypeVar("Out", default=Any)
A = TypeVar("A")
B = TypeVar("B")
R_co = TypeVar("R_co", covariant=True, default=Any)


def _schema(spec: Any) -> Schema[Any]:
    return JSON if spec is None else Schema.of(spec)


class Action(Generic[In, Out]):
    """An action's name and types. `App.action` gives one; a service that lacks the handler makes its own.

    With such a handle, bad input is `InvalidInput` in the caller, with no event, and a call waits for a worker even if
    none has announced the action. With a bare name, bad input fails on the worker, with `invoked` and `failed` events,
    and an action that was never announced is `ActionNotFound`. Idempotency keys belong to one action.
    """

    @overload
    def __init__(
        self: "Action[A, B]", name: str, *, input: "TypeForm[A]", output: "TypeForm[B]", description: str = ""
    ) -> None: ...
    @overload
    def __init__(
        self: "Action[A, Any]",
        name: str,
        *,
        input: "TypeForm[A]",
        output: JsonSchema | None = None,
        description: str = "",
    ) -> None: ...
    @overload
    def __init__(
        self: "Action[Any, B]",
        name: str,
        *,
        input: JsonSchema | None = None,
        output: "TypeForm[B]",
        description: str = "",
    ) -> None: ...
    @overload
    def __init__(
        self: "Action[Any, Any]", name: str, *, input: Any = None, output: Any = None, description: str = ""
    ) -> None: ...
    def __init__(self, name: str, *, input: Any = None, output: Any = None, description: str = "") -> None:
        self.name = check_name(name, "an action's name")
        self.description = description
        self.input: Schema[In] = _schema(input)
        self.output: Schema[Out] = _schema(output)
        self.streams = False
        """Whether its handler is known here to be an async generator."""
        self._withdraw: Callable[[], Awaitable[None]] | None = None

    def invoked(self) -> Predicate[ActionInvoked[In]]:
        """Accepted calls. One whose input breaks the type is left out; it shows in `failed()`."""
        return self._phase("invoked", {"input": self.input})

    def progress(self) -> Predicate[ActionProgress[In]]:
        """What its handler reported on the way."""
        return self._phase("progress", {"input": self.input})

    def completed(self) -> Predicate[ActionCompleted[In, Out]]:
        """Calls that gave an output."""
        return self._phase("completed", {"input": self.input, "output": self.output})

    def failed(self) -> Predicate[ActionFailedEvent]:
        """Calls that ended in an error, after any retries."""
        return self._phase("failed", {})

    def denied(self) -> Predicate[ActionDeniedEvent]:
        """Calls that `available_to` or the policy refused."""
        return self._phase("denied", {})

    async def unregister(self) -> None:
        """Take the action out of its app, and withdraw it unless another live worker serves it.

        Its queued and new calls then get `ActionNotFound` until it is announced again; delayed ones get it when they
        are due. Running calls finish. The withdrawal goes through a running worker: with none, only the app changes.
        """
        if self._withdraw is None:
            raise TypeError(f"only the handle that the App gave for {self.name!r} can unregister it")
        await self._withdraw()

    def _phase(self, phase: str, schemas: Schemas) -> Predicate[Any]:
        matcher = matching(Clause(f"action.{phase}", "action", self.name), schemas, unchecked=phase == "invoked")
        return Predicate(matcher, f"{self!r}.{phase}()")

    def __repr__(self) -> str:
        return f"Action({self.name!r})"


class ActorAction(Action[In, Out]):
    """An action of a stateful actor. Call `action.key(key)`.

    It goes wherever an action does, with an `idempotency_key` that is scoped to the key. Its predicates cover all
    keys. A service without the handler writes `ActorAction("account", "deposit", input=int, output=int)`; a bare name
    has no key, so it does not work.
    """

    def __init__(self, actor: str, name: str, *, input: Any = None, output: Any = None, description: str = "") -> None:
        super().__init__(
            f"{check_name(actor, 'an actor')}.{check_name(name, 'an action')}",
            input=input,
            output=output,
            description=description,
        )
        self.actor = actor
        self._key: str | None = None

    def key(self, key: str) -> Self:
        """This action on the actor with that key."""
        keyed = copy(self)
        keyed._key = check_name(key, "an actor's key")
        return keyed

    @property
    def is_keyed(self) -> bool:
        """Whether `key` has chosen an actor."""
        return self._key is not None

    async def unregister(self) -> None:
        raise TypeError(f"{self.name} belongs to a stateful actor, whose actions cannot be unregistered")


class AgentPredicates(Generic[R_co]):
    """The predicates of one agent, or of all the agents of a kind."""

    _subject: tuple[str, str]
    _result: Schema[Any]

    def submitted(self) -> Predicate[AgentResult[R_co]]:
        """Results, interim and final."""
        return self._lifecycle("result", {"data": self._result})

    def exited(self) -> Predicate[AgentExitedEvent]:
        """Exits, of any cause."""
        return self._lifecycle("exited", {})

    def idle(self) -> Predicate[AgentIdle]:
        """Each time it parks with nothing to take."""
        return self._lifecycle("idle", {})

    def blocked(self) -> Predicate[AgentBlocked]:
        """Each time its code does not fit its log."""
        return self._lifecycle("blocked", {})

    def _lifecycle(self, name: str, schemas: Schemas) -> Predicate[Any]:
        matcher = matching(Clause(f"agent.{name}", *self._subject), schemas, unchecked=name == "spawned")
        return Predicate(matcher, f"{self!r}.{'submitted' if name == 'result' else name}()")


class Agent(AgentPredicates[Out], Generic[In, Out]):
    """An agent kind and its types. `App.agent` gives one; a service that lacks the function makes its own."""

    @overload
    def __init__(
        self: "Agent[A, B]", kind: str, *, input: "TypeForm[A]", result: "TypeForm[B]", description: str = ""
    ) -> None: ...
    @overload
    def __init__(
        self: "Agent[A, Any]",
        kind: str,
        *,
        input: "TypeForm[A]",
        result: JsonSchema | None = None,
        description: str = "",
    ) -> None: ...
    @overload
    def __init__(
        self: "Agent[Any, B]",
        kind: str,
        *,
        input: JsonSchema | None = None,
        result: "TypeForm[B]",
        description: str = "",
    ) -> None: ...
    @overload
    def __init__(
        self: "Agent[Any, Any]", kind: str, *, input: Any = None, result: Any = None, description: str = ""
    ) -> None: ...
    def __init__(self, kind: str, *, input: Any = None, result: Any = None, description: str = "") -> None:
        self.kind = self._every_of_kind = check_name(kind, "an agent's kind")
        self.description = description
        self.input: Schema[In] = _schema(input)
        self.result: Schema[Out] = _schema(result)
        self._result = self.result
        self._subject = ("kind", kind)
        self._deadline_ms: int | None = None
        self._retention_ms: int | None = None

    @property
    def name(self) -> str:
        return self.kind

    def spawned(self) -> Predicate[AgentSpawned[In]]:
        """New agents of this kind."""
        return self._lifecycle("spawned", {"input": self.input})

    def __repr__(self) -> str:
        return f"Agent({self.kind!r})"
