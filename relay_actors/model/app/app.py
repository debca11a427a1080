"""`App`: a set of definitions."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from functools import partial
from inspect import isfunction
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar, Unpack, overload

from ..annotations import describe
from ..durations import Duration
from ..errors import Unavailable
from ..events.events import Event
from ..events.predicates import Predicate, as_predicate
from ..names import check_name
from ..payloads import JsonSchema
from .actor import Actor
from .decorators import (
    ActionDecorator,
    ActionGiving,
    ActionOptions,
    AgentDecorator,
    AgentGiving,
    AgentOptions,
    Returned,
)
from .definitions import BACKOFF, ActionDefinition, AgentDefinition, Handler, ListenerDefinition, Retries
from .handles import Action, Agent
from .lifespans import Lifespan, check_lifespan
from .options import check_options
from .schedules import ScheduleDefinition, ScheduleOptions

if TYPE_CHECKING:
    from typing_extensions import TypeForm

In = TypeVar("In")
Out = TypeVar("Out")
S = TypeVar("S")
E = TypeVar("E", bound=Event)

Definition = ActionDefinition | AgentDefinition | Actor[Any] | ListenerDefinition | ScheduleDefinition


class Observer(Protocol):
    """A running worker, or an app that includes this one: each follows later changes."""

    def _admit(self, definitions: Collection[Definition], apps: Collection["App"] = ()) -> None:
        """Raise if these cannot be added. Every observer is asked before any is told."""

    def _added(self, definition: Definition) -> None: ...

    def _removed(self, definition: ActionDefinition) -> list[Awaitable[bool]]:
        """For each worker, whether Redis heard of it."""


class App:
    """Actions, agent kinds, actors, listeners and schedules. It does no I/O; a `Worker` runs it.

    `lifespan` is entered once in each worker, and what it yields is `ctx.deps`. It is an async context manager, or a
    function that makes one from no argument or from the app. With `record_arguments`, its agents' logs hold the start
    of each step's arguments, for anyone who may read them, beside the digests that they always hold.
    """

    def __init__(self, *, lifespan: Lifespan | None = None, record_arguments: bool = False) -> None:
        self._record_arguments = record_arguments
        self._lifespan = check_lifespan(lifespan)
        self._definitions: dict[tuple[str, str], Definition] = {}
        self._included: list[App] = []
        self._observers: list[Observer] = []

    @property
    def action_names(self) -> frozenset[str]:
        """The names of its actions, with those of included apps. Those of actors are not among them."""
        return frozenset(each.name for each in self._definitions.values() if isinstance(each, ActionDefinition))

    @property
    def agents(self) -> Mapping[str, Agent[Any, Any]]:
        """The handles of its agent kinds, by kind, with those of included apps."""
        return {each.kind: _agent_of(each) for each in self._definitions.values() if isinstance(each, AgentDefinition)}

    @overload
    def action(
        self, name: str, *, output: JsonSchema | None = None, **options: Unpack[ActionOptions]
    ) -> ActionDecorator: ...
    @overload
    def action(self, name: str, *, output: "TypeForm[Out]", **options: Unpack[ActionOptions]) -> ActionGiving[Out]: ...
    def action(self, name: str, *, output: Any = None, **options: Unpack[ActionOptions]) -> Any:
        """Define an action from a function of `(ctx)` or `(ctx, input)`.

        docs/build/actions.md has the usual options. `input` and `output` take a type or a JSON Schema in place of the
        annotations. A call with no input passes `None`, whatever the parameter's default; input for a handler of
        `(ctx)` is refused.

        An async generator's last value is the output, and the earlier ones are progress. A value is published only
        when the next one comes, so use `ctx.progress` where that delay matters.

        A plain `def` cannot be interrupted. At a timeout, a cancel or the end of a drain the call moves on; the thread
        runs to its end, and its value is dropped.

        `policy(ctx, input)` allows only by returning `True`. Any other value denies; a string, or the message of an
        `ActionDenied` that it raises, is the reason. Any other exception fails the call. It runs on the worker's loop,
        so one that does I/O should be `async`. It sees only the caller's name, so it should go by `ctx.caller.kind` or
        `type`.

        Stopping a worker leaves its actions announced, so calls queue through a deploy.
        """
        _refuse_bare("action", name)
        check_name(name, "an action's name")
        return partial(self.register_action, name, output=output, **options)

    @overload
    def register_action(
        self, name: str, handler: Callable[[Any, In], Returned[Out]], **options: Unpack[ActionOptions]
    ) -> Action[In, Out]: ...
    @overload
    def register_action(
        self, name: str, handler: Callable[[Any], Returned[Out]], **options: Unpack[ActionOptions]
    ) -> Action[None, Out]: ...
    @overload
    def register_action(
        self, name: str, handler: Callable[..., object], *, output: Any, **options: Unpack[ActionOptions]
    ) -> Action[Any, Any]: ...
    def register_action(
        self, name: str, handler: Callable[..., object], *, output: Any = None, **options: Unpack[ActionOptions]
    ) -> Action[Any, Any]:
        """`action` as a plain call. Running workers serve it at once."""
        check_options("an action", options, {"output", *ActionOptions.__optional_keys__})
        definition = ActionDefinition.of(name, handler, output=output, **options)
        self._define(definition)
        action: Action[Any, Any] = Action(
            name, input=definition.input, output=definition.output, description=definition.description
        )
        action.streams = definition.handler.style == "generator"
        action._withdraw = partial(self._unregister, definition)
        return action

    @overload
    def agent(
        self, kind: str, *, input: Any = None, result: JsonSchema | None = None, **options: Unpack[AgentOptions]
    ) -> AgentDecorator: ...
    @overload
    def agent(
        self, kind: str, *, input: Any = None, result: "TypeForm[Out]", **options: Unpack[AgentOptions]
    ) -> AgentGiving[Out]: ...
    def agent(self, kind: str, *, input: Any = None, result: Any = None, **options: Unpack[AgentOptions]) -> Any:
        """Define a kind of agent from an async function of `(ctx)` or `(ctx, input)`.

        - `input`, `result`: A payload type or a JSON Schema, in place of the annotation.
        - `description`: Defaults to the docstring.
        - `deadline`: The default for its spawns.
        - `concurrency`, `rate`, `limit`: Caps across all workers. A parked agent holds no permit.
        - `on_failure`: `"block"` makes an agent that would fail wait to be mended. The default for its spawns.
        - `retention`: How long the log is kept after the exit; `Settings.agent_retention` (7 days) by default.

        A service that does not import the function writes `Agent("scorer", input=str, result=Score)`, or uses the bare
        name and gets JSON. A returned value is submitted as the final result, unless there is one already. Returning
        `None` gives no result, unless the return annotation promises a value, as `str | None` does.
        """
        _refuse_bare("agent", kind)
        check_name(kind, "an agent's kind")
        check_options("an agent", options, {"input", "result", *AgentOptions.__optional_keys__})

        def define(fn: Callable[..., Any]) -> Agent[Any, Any]:
            definition = AgentDefinition.of(kind, fn, input=input, result=result, **options)
            self._define(definition)
            return _agent_of(definition)

        return define

    def actor(self, kind: str, *, state: type[S], version: int = 1) -> Actor[S]:
        """Define a kind of stateful actor. Raising `version` rebuilds every key's state from its log."""
        actor = Actor(kind, state=state, version=version)
        self._define(actor)
        return actor

    @overload
    def listener(
        self,
        predicate: Predicate[E],
        *,
        group: str,
        start: Literal["oldest", "latest"] = "oldest",
        retries: int = 3,
        backoff: Duration = ...,
        timeout: Duration | None = None,
    ) -> Callable[[Callable[[Any, E], Out]], Callable[[Any, E], Out]]: ...
    @overload
    def listener(
        self,
        predicate: str,
        *,
        group: str,
        start: Literal["oldest", "latest"] = "oldest",
        retries: int = 3,
        backoff: Duration = ...,
        timeout: Duration | None = None,
    ) -> Callable[[Callable[[Any, Any], Out]], Callable[[Any, Any], Out]]: ...
    def listener(
        self,
        predicate: Predicate[Any] | str,
        *,
        group: str,
        start: Literal["oldest", "latest"] = "oldest",
        retries: int = 3,
        backoff: Duration = BACKOFF,
        timeout: Duration | None = None,
    ) -> Callable[[Any], Any]:
        """Define a durable listener from a function of `(ctx, event)`. `group` names its position in the feed.

        A plain `def` runs in a thread. An event whose worker died comes again, as may the last few that it handled,
        since quick handlers share an acknowledgement. What the handler starts through `ctx.relay` is keyed by the
        group, the event, the target and its count. A retry therefore gets the first outcome of a call, a failure too:
        put `retries` on that action.

        An event that makes `where` raise is a dead letter. A changed predicate applies from the group's position on;
        use a new group to read the past again.
        """
        if start not in ("oldest", "latest"):
            raise ValueError(f'start must be "oldest" or "latest", got {start!r}')
        check_name(group, "a listener's group")
        selected, policy = as_predicate(predicate), Retries.of(retries, backoff, timeout)

        def define(fn: Callable[..., Any]) -> Callable[..., Any]:
            handler = Handler.of(fn)
            if not handler.takes_input or handler.style == "generator":
                raise TypeError(f"the listener {describe(fn)} must be a function of (ctx, event)")
            self._define(ListenerDefinition(group, handler, selected, start, policy))
            return fn

        return define

    def schedule(
        self,
        name: str,
        when: str,
        target: Action[In, Any] | Agent[In, Any],
        input: In | None = None,
        **options: Unpack[ScheduleOptions],
    ) -> None:
        """Declare a schedule, as `Relay.schedule` takes it. A starting worker writes it if it has changed."""
        self._define(ScheduleDefinition.of(name, when, target, input, **options))

    def include(self, other: "App") -> None:
        """Take in all of `other`, now and later. If it has a lifespan, its handlers get that one's `deps`.

        Otherwise they get this app's. An app with a lifespan must be included before the worker starts.
        """
        if not isinstance(other, App):
            raise TypeError(f"include takes an App, got {other!r}")
        if any(app is self for app in other._family()):
            raise ValueError("an app cannot include itself")
        if other in self._included:
            return
        self._admit(other._definitions.values(), list(other._family()))
        self._included.append(other)
        other._observers.append(self)
        for definition in other._definitions.values():
            self._added(definition)

    def _family(self) -> Iterator["App"]:
        yield self
        for app in self._included:
            yield from app._family()

    def _define(self, definition: Definition) -> None:
        self._admit([definition])
        self._added(definition)

    async def _unregister(self, definition: ActionDefinition) -> None:
        if not all(await asyncio.gather(*self._removed(definition))):
            raise Unavailable(
                f"the action {definition.name!r} is out of its app, but a worker could not reach Redis to withdraw it, "
                "so its calls may still queue"
            )

    def _holds(self, definition: Definition) -> bool:
        # By identity, so that a stale handle does not remove a later action of the same name.
        return self._definitions.get(_key(definition)) is definition

    def _admit(self, definitions: Collection[Definition], apps: Collection["App"] = ()) -> None:
        for definition in definitions:
            key = _key(definition)
            if key in self._definitions and not self._holds(definition):
                raise ValueError(f"the {key[0]} {key[1]!r} is already defined")
        for observer in self._observers:
            observer._admit(definitions, apps)

    def _added(self, definition: Definition) -> None:
        if not self._holds(definition):
            self._definitions[_key(definition)] = definition
            if self._record_arguments and isinstance(definition, AgentDefinition):
                definition.records_arguments = True
            for observer in self._observers:
                observer._added(definition)

    def _removed(self, definition: ActionDefinition) -> list[Awaitable[bool]]:
        if not self._holds(definition):
            return []
        del self._definitions[_key(definition)]
        return [withdrawal for observer in self._observers for withdrawal in observer._removed(definition)]


def _agent_of(definition: AgentDefinition) -> Agent[Any, Any]:
    agent: Agent[Any, Any] = Agent(
        definition.kind, input=definition.input, result=definition.result, description=definition.description
    )
    agent._deadline_ms, agent._retention_ms = definition.deadline_ms, definition.retention_ms
    return agent


def _key(definition: Definition) -> tuple[str, str]:
    if isinstance(definition, ActionDefinition):
        return "action", definition.name
    if isinstance(definition, ListenerDefinition):
        return "listener", definition.group
    if isinstance(definition, ScheduleDefinition):
        return "schedule", definition.name
    return "agent or actor", definition.kind


def _refuse_bare(decorator: str, name: object) -> None:
    if isfunction(name):
        raise TypeError(f'@app.{decorator} needs a name, as in @app.{decorator}("{name.__name__}")')
