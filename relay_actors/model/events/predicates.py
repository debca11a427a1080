"""Immutable, typed filters over events."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, NoReturn, Protocol, Self, overload

from typing_extensions import TypeVar

from ..app.signatures import accepts, style_of
from ..errors import InvalidPayload
from ..marks import check_labels, check_tenant
from ..names import channel_name, check_name
from ..payloads import JsonSchema, Schema
from ..results import Caller
from .entries import Entry, Fields, Schemas
from .events import EVENT_TYPES, FAMILIES, LOG_ONLY, Event, MessageCreated
from .message_types import admits

if TYPE_CHECKING:
    from typing_extensions import TypeForm

E_co = TypeVar("E_co", bound=Event, covariant=True, default=Event)
F = TypeVar("F", bound=Event)
T = TypeVar("T")

FieldTest = Callable[[Fields], bool]


class Clause(NamedTuple):
    """What Redis can test without decoding: a type (a prefix if it ends in `*`) and one plain field."""

    type: str
    field: str = ""
    value: str = ""


class Matcher(NamedTuple):
    """`match` gives an entry's event, or None. `clauses` is a coarse filter that lets through all that it accepts."""

    clauses: tuple[Clause, ...]
    match: Callable[[Entry], Any]

    def narrowed(self, test: Callable[[Any, Entry], object]) -> "Matcher":
        def match(entry: Entry) -> Any:
            event = self.match(entry)
            return event if event is not None and test(event, entry) else None

        return Matcher(self.clauses, match)

    def either(self, other: "Matcher") -> "Matcher":
        def match(entry: Entry) -> Any:
            event = self.match(entry)
            return other.match(entry) if event is None else event

        return Matcher(self.clauses + other.clauses, match)


def matching(
    clause: Clause, schemas: Schemas | None = None, unchecked: bool = False, test: FieldTest | None = None
) -> Matcher:
    """One type or family of events, narrowed by a `test` on plain fields.

    Inputs and messages are stored `unchecked`, before their type is known, so a misfit is not this predicate's event.
    """
    pattern, name, value = clause

    def match(entry: Entry) -> Any:
        if not (entry.type.startswith(pattern[:-1]) if pattern.endswith("*") else entry.type == pattern):
            return None
        if (name and entry.fields.get(name) != value) or (test and not test(entry.fields)):
            return None
        try:
            return entry.event(schemas)
        except InvalidPayload:
            if unchecked:
                return None
            raise

    return Matcher((clause,), match)


@dataclass(frozen=True, eq=False, repr=False)
class Predicate(Generic[E_co]):
    """Selects events and gives them their type. Every method returns a new predicate.

    `&`, `|` and `~` combine predicates, also with a string; the leftmost that matches types the event. A mistyped name
    in a built-in family, such as `"action.complete"`, is a `ValueError`.

    A typed predicate never gives a payload that breaks its type. A call with bad input is left out of `invoked()`, and
    shows in `failed()`. Any other misfit, as after a change of type, is a dead letter for a durable listener and a
    logged warning for the others.
    """

    _matcher: Matcher
    _text: str

    def where(self, fn: Callable[[E_co], object]) -> Self:
        """Only the events for which `fn(event)` is true."""
        # What an `async def` returns is always true.
        if not accepts(fn, 1) or style_of(fn) != "thread":
            raise TypeError(f"where takes a plain function of (event), got {fn!r}")
        return self._narrow(lambda event, _: fn(event), ".where(...)")

    def called_by(self, name: "str | Caller | Named") -> Self:
        """Only the calls of the caller with that name, or of any agent of that kind."""
        return self._by("caller", name, "called_by")

    def for_tenant(self, name: str) -> Self:
        """Only the events of that tenant's work."""
        return self._having("tenant", check_tenant(name), "for_tenant")

    def labelled(self, /, **pairs: str) -> Self:
        """Only the events of work that has all of these labels."""
        wanted = check_labels(pairs).items()
        return self._narrow(lambda event, _: wanted <= event.labels.items(), f".labelled(**{pairs!r})")

    def __and__(self, other: "Predicate[Event] | str") -> "Predicate[E_co]":
        right = as_predicate(other)
        both = self._matcher.narrowed(lambda _, entry: right._matcher.match(entry) is not None)
        return Predicate(both, f"({self!r} & {right!r})")

    @overload
    def __or__(self, other: "Predicate[F]") -> "Predicate[E_co | F]": ...
    @overload
    def __or__(self, other: str) -> "Predicate[Event]": ...
    def __or__(self, other: "Predicate[Any] | str") -> "Predicate[Any]":
        right = as_predicate(other)
        return Predicate(self._matcher.either(right._matcher), f"({self!r} | {right!r})")

    def __rand__(self, other: str) -> "Predicate[E_co]":
        return self & other

    def __ror__(self, other: str) -> "Predicate[Event]":
        return self | other

    def __invert__(self) -> "Predicate[Event]":
        others = matching(Clause("*")).narrowed(lambda _, entry: self._matcher.match(entry) is None)
        return Predicate(others, f"~{self!r}")

    def __bool__(self) -> NoReturn:
        raise TypeError("a predicate is not true or false: combine predicates with &, | and ~, not and, or and not")

    def __repr__(self) -> str:
        return self._text

    def _narrow(self, test: Callable[[Any, Entry], object], text: str) -> Self:
        return replace(self, _matcher=self._matcher.narrowed(test), _text=self._text + text)

    def _by(self, role: str, who: "str | Caller | Named", method: str) -> Self:
        kind = None if isinstance(who, Caller) else getattr(who, "_every_of_kind", None)
        name, value = (f"{role}_kind", kind) if kind else (role, name_of(who))
        return self._having(name, value, method)

    def _having(self, name: str, value: str, method: str) -> Self:
        """A clause that tests no field yet takes this one, so that other events do not wake the listener."""
        clauses, match = self._matcher.narrowed(lambda _, entry: entry.fields.get(name) == value)
        clauses = tuple(clause if clause.field else Clause(clause.type, name, value) for clause in clauses)
        return replace(self, _matcher=Matcher(clauses, match), _text=f"{self._text}.{method}({value!r})")


class MessagePredicate(Predicate[E_co]):
    """A predicate over `message.created`, as `messages()` gives it."""

    def in_channel(self, channel: str) -> Self:
        """Only those sent to that `#channel`."""
        return self._having("channel", channel_name(channel), "in_channel")

    def sent_by(self, sender: "str | Caller | Named") -> Self:
        """Only from the sender with that name, or from any agent of that kind."""
        return self._by("sender", sender, "sent_by")

    def sent_to(self, agent: "str | Named") -> Self:
        """Only those sent straight to the agent with that name."""
        return self._having("to", name_of_one(agent, "sent_to"), "sent_to")

    def mentions(self, agent: "str | Named") -> Self:
        """Only messages that mention the whole name: `@engineer` is no mention of `eng`."""
        name = name_of_one(agent, "mentions").removeprefix("@")
        return self._narrow(lambda event, _: name in event.mentions, f".mentions({name!r})")


class Named(Protocol):
    """Whatever can stand for a name: a handle, a kind or a caller."""

    @property
    def name(self) -> str: ...


def name_of(who: str | Named) -> str:
    return check_name(who if isinstance(who, str) else getattr(who, "name", who), "a name")  # type: ignore[arg-type]


def name_of_one(who: str | Named, what: str) -> str:
    """A kind has a `name` too, which would quietly match none of its agents."""
    if hasattr(who, "_every_of_kind"):
        raise TypeError(f"{what} takes one agent, by its name or its handle, and {who!r} is a whole kind")
    return name_of(who)


@overload
def messages(type: JsonSchema | None = None) -> MessagePredicate[MessageCreated[Any]]: ...
@overload
def messages(type: "TypeForm[T]") -> MessagePredicate[MessageCreated[T]]: ...
def messages(type: Any = None) -> MessagePredicate[MessageCreated[Any]]:
    """All `message.created` events, or those whose data is of `type`."""
    schemas: Mapping[str, Schema[Any]] = {} if type is None else {"data": Schema.of(type)}
    matcher = matching(Clause("message.created"), schemas, unchecked=True, test=admits(type))
    return MessagePredicate(matcher, "messages()")


def as_predicate(selector: Predicate[Any] | str) -> Predicate[Any]:
    """A predicate as it is, or the one that a string such as `"action.completed"`, `"agent.*"` or `"*"` stands for."""
    if isinstance(selector, Predicate):
        return selector
    if not isinstance(selector, str):
        raise TypeError(f"expected a predicate such as action.completed(), or a string, got {selector!r}")
    _check_selector(check_name(selector, "a selector"))
    return Predicate(matching(Clause(selector)), repr(selector))


def _check_selector(selector: str) -> None:
    if selector != "*" and "*" in selector.removesuffix(".*"):
        raise ValueError(f"a selector may hold '*' only alone or as its last part, as in 'agent.*', got {selector!r}")
    family = selector.partition(".")[0]
    if family not in FAMILIES:
        return
    named = {name for name in EVENT_TYPES if selector in (name, f"{name.partition('.')[0]}.*")}
    if not named:
        close = get_close_matches(selector, [*EVENT_TYPES, f"{family}.*"], 1, 0)[0]
        raise ValueError(f"there is no event {selector!r}. Did you mean {close!r}?")
    if named <= LOG_ONLY:
        raise ValueError(f"{selector!r} is in agents' logs only, and reaches no listener: read the agent's own events")
