"""An app with some of its handlers replaced. The app itself, which other tests share, is left as it is."""

from collections.abc import Callable, Collection, Iterable
from copy import copy
from typing import Any, NamedTuple

from msgspec.structs import replace

from ...model.app.actor import Actor
from ...model.app.app import App, Definition, _key
from ...model.app.definitions import ActionDefinition, AgentDefinition, Handler
from ...model.app.handles import Action, ActorAction, Agent


class Substitute(NamedTuple):
    """`handler` makes the function of `(ctx, input)` that is to run, given the `Schema` of what it must return."""

    target: Action[Any, Any] | Agent[Any, Any]
    handler: Callable[[Any], Callable[..., Any]]


class Overlay(App):
    """A substitute keeps all of the app's definition but its function. Without one, it has its handle's types."""

    def __init__(self, app: App, substitutes: Iterable[Substitute]) -> None:
        if not isinstance(app, App):
            raise TypeError(f"expected an App, got {app!r}")
        super().__init__()
        self._app = app
        self._replaced: set[tuple[str, str]] = set()
        targets: set[tuple[bool, str]] = set()
        for substitute in substitutes:
            target = substitute.target
            if (isinstance(target, Action), target.name) in targets:
                raise ValueError(f"{target!r} has two stand-ins")
            targets.add((isinstance(target, Action), target.name))
            if isinstance(target, ActorAction):
                actions = self._own_actor(target.actor)._actions
                actions[target.name] = _action(target, substitute.handler, actions.get(target.name))
            else:
                self._replace(_definition_of(substitute, app))
        self.include(app)

    def _replace(self, definition: Definition) -> None:
        self._define(definition)
        self._replaced.add(_key(definition))

    def _own_actor(self, kind: str) -> Actor[Any]:
        """A copy of the app's, whose actions can be replaced. If the app has none, one with an empty state."""
        key = ("agent or actor", kind)
        actor = self._definitions.get(key) or self._app._definitions.get(key) or Actor(kind, state=dict)
        if not isinstance(actor, Actor):
            raise TypeError(f"{kind!r} is a kind of agent, and not a stateful actor")
        if key not in self._replaced:
            actor = copy(actor)
            actor._actions = dict(actor._actions)
            self._replace(actor)
        return actor

    def detach(self) -> None:
        self._app._observers.remove(self)

    def _admit(self, definitions: Collection[Definition], apps: Collection[App] = ()) -> None:
        super()._admit([each for each in definitions if _key(each) not in self._replaced], apps)

    def _added(self, definition: Definition) -> None:
        if _key(definition) not in self._replaced:
            super()._added(definition)


def _action(target: Action[Any, Any], handler: Callable[[Any], Callable[..., Any]], real: object) -> ActionDefinition:
    if isinstance(real, ActionDefinition):
        return replace(real, handler=Handler.of(handler(real.output)))
    return ActionDefinition.of(
        target.name, handler(target.output), input=target.input, output=target.output, description=target.description
    )


def _definition_of(substitute: Substitute, app: App) -> Definition:
    target, handler = substitute
    if isinstance(target, Action):
        return _action(target, handler, app._definitions.get(("action", target.name)))
    real = app._definitions.get(("agent or actor", target.kind))
    if isinstance(real, AgentDefinition):
        return replace(real, handler=Handler.of(handler(real.result)))
    if real:
        raise TypeError(f"{target.kind!r} is a stateful actor: give stand-ins for its actions")
    return AgentDefinition.of(
        target.kind, handler(target.result), input=target.input, result=target.result, description=target.description
    )
