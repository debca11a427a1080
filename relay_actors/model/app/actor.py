"""The definition of a stateful actor: its state, its events and its actions."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, Generic, Unpack

from msgspec import Struct
from msgspec.structs import replace
from typing_extensions import TypeVar

from ..annotations import describe, resolve
from ..errors import InvalidPayload, InvalidSchema
from ..events.entries import Entry, check_own_type
from ..events.events import Emitted
from ..events.predicates import Clause, Matcher, Predicate, matching
from ..names import check_name
from ..payloads import Schema
from ..settings import JSON, read_payload
from .decorators import ActorActionDecorator, TurnOptions
from .definitions import ActionDefinition
from .handles import ActorAction
from .options import check_options
from .snapshots import fingerprint, is_same_state

S = TypeVar("S", default=Any)
Ev = TypeVar("Ev")
Upcaster = TypeVar("Upcaster", bound=Callable[[Any], Any])


class EventDefinition(Struct, frozen=True):
    name: str
    version: int
    schema: Schema[Any]
    apply: Callable[[Any, Any], Any]


def _checked_version(version: int, what: str) -> int:
    if type(version) is not int or version < 1:
        raise ValueError(f"{what} must be a whole number, 1 or more, got {version!r}")
    return version


class Actor(Generic[S]):
    """A kind of stateful actor; `App.actor` gives one. Each key has its own log, and takes one turn at a time.

    A snapshot is saved after 100 events, and when the actor leaves a worker's memory. It is only a cache. Each key is
    rebuilt from its log after any change to the app's source (the packages of the `apply` functions and upcasters, and
    all that those import but installed libraries), to the state's type, or to a constant that those functions name. If
    an `apply` function changes meaning in another way, as with a new release of a library, raise the actor's
    `version`.

    A state that would not come back the same gets no snapshot, and a warning: one with an attribute that is no field,
    a `Counter` in a `dict` field, or a time with a named zone. That actor is right, but wakes more slowly as its log
    grows.

    A turn that reads `state` costs a deep copy of it. Turns that only `record` share one copy. Actors take no
    `concurrency`, `rate` or `limit`: call a limited action from the turn.
    """

    def __init__(self, kind: str, *, state: type[S], version: int = 1) -> None:
        if "/" in check_name(kind, "an actor's kind"):
            raise ValueError(f"an actor's kind may not hold '/', which parts it from the key, got {kind!r}")
        self.kind = self._every_of_kind = kind
        self.version = _checked_version(version, "version")
        self._state = Schema.of(state)
        self._first_state: Callable[[], S] = state
        try:
            state()
        except Exception as error:
            raise TypeError(f"{describe(state)}() is the first state of {kind!r}, but it failed: {error}") from error
        self._actions: dict[str, ActionDefinition] = {}
        self._by_name: dict[str, EventDefinition] = {}
        self._by_class: dict[type, EventDefinition] = {}
        self._upcasters: dict[tuple[str, int], Callable[[Any], Any]] = {}

    @property
    def name(self) -> str:
        return self.kind

    def apply(self, name: str, *, version: int = 1) -> Callable[[Callable[[S, Ev], S]], Callable[[S, Ev], S]]:
        """Define an event: its stored name, and the pure function of `(state, event)` that gives the next state."""
        check_own_type(name)
        _checked_version(version, "version")

        def define(fn: Callable[[S, Ev], S]) -> Callable[[S, Ev], S]:
            parameters = list(inspect.signature(fn).parameters.values())
            cls = resolve(parameters[1].annotation, fn) if len(parameters) == 2 else None
            if cls is Any or not isinstance(cls, type) or inspect.iscoroutinefunction(fn):
                raise TypeError(f"{describe(fn)} must be a plain function of (state, event: ItsClass)")
            if name in self._by_name or cls in self._by_class:
                raise ValueError(f"the actor {self.kind!r} already applies {name!r} or {cls.__name__}")
            self._by_name[name] = self._by_class[cls] = EventDefinition(name, version, Schema.of(cls), fn)
            return fn

        return define

    def upcast(self, name: str, *, from_version: int) -> Callable[[Upcaster], Upcaster]:
        """Define how a stored event's JSON becomes that of the next version."""
        check_own_type(name)
        _checked_version(from_version, "from_version")

        def define(fn: Upcaster) -> Upcaster:
            if self._upcasters.setdefault((name, from_version), fn) is not fn:
                raise ValueError(f"the actor {self.kind!r} already upcasts {name!r} from version {from_version}")
            return fn

        return define

    def action(self, name: str, *, output: Any = None, **options: Unpack[TurnOptions]) -> ActorActionDecorator:
        """Define the action `KIND.NAME`, whose handler gets an `ActorContext`."""
        check_name(name, "an action's name")
        check_options("an actor's action", options, {"output", *TurnOptions.__optional_keys__})

        def define(fn: Callable[..., Any]) -> ActorAction[Any, Any]:
            definition = ActionDefinition.of(f"{self.kind}.{name}", fn, output=output, **options)
            if self._actions.setdefault(definition.name, definition) is not definition:
                raise ValueError(f"the action {definition.name!r} is already defined")
            return ActorAction(
                self.kind, name, input=definition.input, output=definition.output, description=definition.description
            )

        return define

    def recorded(self, event: type[Ev]) -> Predicate[Emitted[Ev]]:
        """The events of that class, from all keys. Those of an earlier version come upcast."""
        definition = self._event_for(event)
        stored = matching(Clause(definition.name, "kind", self.kind))

        def match(entry: Entry) -> Emitted[Ev] | None:
            found: Emitted[Any] | None = stored.match(entry)
            return found and replace(found, data=self._read(entry.fields)[1], version=definition.version)

        return Predicate(Matcher(stored.clauses, match), f"{self!r}.recorded({event.__name__})")

    @cached_property
    def _snapshot_version(self) -> str:
        """It changes with the state's type and with the code that applies events, so no older snapshot is used."""
        events = [self._by_name[name] for name in sorted(self._by_name)]
        schemas: list[object] = []
        for schema in (self._state, *(each.schema for each in events)):
            with suppress(InvalidSchema):
                schemas.append(schema.json_schema)
        code = [*(each.apply for each in events), *(self._upcasters[key] for key in sorted(self._upcasters))]
        names = [(each.name, each.version) for each in events]
        types = [self._first_state, *sorted(self._by_class, key=describe)]
        return f"{self.version}:{fingerprint([*code, *types, names, schemas, self._first_state()])}"

    def _snapshot_of(self, state: S) -> str:
        """Raises `InvalidPayload` if it would not give back the same state."""
        text = self._state.encode(state)
        if not is_same_state(state, self._state.decode(text)):
            raise InvalidPayload(
                "its state would not come back the same. Keep all of it in fields, of the types that they declare"
            )
        return text.decode()

    def _event_for(self, cls: type) -> EventDefinition:
        if cls not in self._by_class:
            raise TypeError(f"the actor {self.kind!r} has no @apply function for {getattr(cls, '__name__', repr(cls))}")
        return self._by_class[cls]

    def _read(self, fields: Mapping[str, str]) -> tuple[EventDefinition, Any]:
        """A stored event, as today's code has it."""
        name, data = fields["type"], fields["data"]
        definition = self._by_name.get(name)
        stored = int(fields["version"])
        if definition is None or stored > definition.version:
            raise InvalidSchema(f"{self.kind} has stored {name!r} at version {stored}, which this code does not apply")
        for version in range(stored, definition.version):
            if (name, version) not in self._upcasters:
                raise InvalidSchema(f"{self.kind} needs @upcast({name!r}, from_version={version}) to read its log")
            data = JSON.encode(self._upcasters[name, version](JSON.decode(data))).decode()
        subject = f"{self.kind}: the stored event {name!r}"
        return definition, read_payload(definition.schema, data, subject, InvalidPayload)

    def _fold(self, state: S, fields: Mapping[str, str]) -> S:
        """The state after one stored event."""
        definition, event = self._read(fields)
        after: S = definition.apply(state, event)
        if after is None:
            raise TypeError(f"{describe(definition.apply)} must return the next state")
        return after

    def __repr__(self) -> str:
        return f"Actor({self.kind!r})"
