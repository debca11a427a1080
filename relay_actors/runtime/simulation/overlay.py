"""An app with some of its handlers replaced. The app itself, which other tests share, is left as it is."""

from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

from msgspec.structs import replace

from ...model.app.app import App, Definition, _key
from ...model.app.definitions import ActionDefinition, AgentDefinition, Handler
from ...model.app.handles import Action, Agent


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
        for substitute in substitutes:
            definition = _definition_of(substitute, app)
            if _key(definition) in self._replaced:
                raise ValueError(f"{substitute.target!r} has two stand-ins")
            self._define(definition)
            self._replaced.add(_key(definition))
        self.include(app)

    def detach(self) -> None:
        self._app._observers.remove(self)

    def _admit(self, definitions: Collection[Definition], apps: Collection[App] = ()) -> None:
        super()._admit([each for each in definitions if _key(each) not in self._replaced], apps)

    def _added(self, definition: Definition) -> None:
        if _key(definition) not in self._replaced:
            super()._added(definition)


def _definition_of(substitute: Substitute, app: App) -> Definition:
    target, handler = substitute
    if isinstance(target, Action):
        real = app._definitions.get(("action", target.name))
        if isinstance(real, ActionDefinition):
            return replace(real, handler=Handler.of(handler(real.output)))
        return ActionDefinition.of(
            target.name,
            handler(target.output),
            input=target.input,
            output=target.output,
            description=target.description,
        )
    real = app._definitions.get(("agent or actor", target.kind))
    if isinstance(real, AgentDefinition):
        return replace(real, handler=Handler.of(handler(real.result)))
    if real:
        raise TypeError(f"{target.kind!r} is a stateful actor, which cannot have a stand-in")
    return AgentDefinition.of(
        target.kind, handler(target.result), input=target.input, result=target.result, description=target.description
    )
