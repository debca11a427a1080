"""What an `App` holds for each action, agent kind and listener, and what a `Worker` runs."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct

from ..annotations import describe, resolve
from ..durations import Duration, backoff, optional_milliseconds, optional_seconds, seconds
from ..errors import InvalidInput, Issue
from ..events.predicates import Named, Predicate, name_of
from ..failures import Outcome, is_retried
from ..limits import Limit, limits_of
from ..names import check_name
from ..payloads import Schema
from ..results import Caller
from ..settings import JSON, read_payload
from .options import OnFailure, check_on_failure
from .signatures import Style, accepts, input_parameter, return_type, style_of

BACKOFF = 0.25


class Handler(Struct, frozen=True):
    """A user's function, and how to call it."""

    fn: Callable[..., Any]
    style: Style
    takes_input: bool

    @classmethod
    def of(cls, fn: Callable[..., Any]) -> "Handler":
        if not callable(fn):
            raise TypeError(f"a handler must be a function, got {fn!r}")
        return cls(fn, style_of(fn), input_parameter(fn) is not None)

    def input_type(self, given: Any) -> Any:
        if given is not None:
            return given
        parameter = input_parameter(self.fn)
        return Any if parameter is None else resolve(parameter.annotation, self.fn)

    def read_raw(self, schema: Schema[Any], text: str, subject: str) -> Any:
        """Input that its sender had no type to check by. Nothing in it may go unread, as a misspelt option would."""
        input = read_payload(schema.strict, text, subject, InvalidInput)
        if not self.takes_input and schema is JSON and input not in (None, {}):
            raise InvalidInput(f"{subject} takes no input, but got {text[:80]}", [Issue("$", "must be left out")])
        return input

    def output_type(self, given: Any) -> Any:
        return return_type(self.fn) if given is None else given

    def description(self, given: str | None) -> str:
        return given or (inspect.getdoc(self.fn) if inspect.isroutine(self.fn) else None) or ""


class Retries(Struct, frozen=True):
    """How often to try again, the first pause, and the time allowed to each attempt."""

    count: int = 0
    backoff: float = BACKOFF
    timeout: float | None = None

    @classmethod
    def of(cls, retries: int, backoff: Duration, timeout: Duration | None) -> "Retries":
        if not isinstance(retries, int) or retries < 0:
            raise ValueError(f"retries must be a whole number, zero or more, got {retries!r}")
        if optional_seconds(timeout, "timeout") == 0:
            raise ValueError("timeout must be more than zero, or None for no limit")
        return cls(retries, seconds(backoff, "backoff"), optional_seconds(timeout, "timeout"))

    def pause_after(self, outcome: Outcome, attempt: int) -> float | None:
        """The seconds before the next attempt, or None if this one is the last."""
        if "final" in outcome:
            return None
        if "again_after" in outcome or (attempt <= self.count and is_retried(outcome)):
            return float(outcome.get("again_after") or backoff(self.backoff, attempt))
        return None


class Audience(Struct, frozen=True):
    """An action's `available_to`."""

    names: frozenset[str]
    kinds: frozenset[str]

    @classmethod
    def of(cls, available_to: Iterable[str | Named] | None) -> "Audience | None":
        if available_to is None:
            return None
        if isinstance(available_to, str) or not isinstance(available_to, Iterable):
            raise TypeError(f"available_to must be a list, such as [{available_to!r}]")
        kinds = {who: getattr(who, "_every_of_kind", None) for who in available_to}
        names = frozenset(name_of(who) for who, kind in kinds.items() if not kind)
        return cls(names, frozenset(filter(None, kinds.values())))

    def admits(self, caller: Caller, named_by: str | None) -> bool:
        """An agent that a remote caller named has the rights of that name only if that caller has them too."""
        return caller.kind in self.kinds or (caller.name in self.names and (named_by or caller.name) in self.names)


class ActionDefinition(Struct, frozen=True, eq=False):
    name: str
    handler: Handler
    description: str
    input: Schema[Any]
    output: Schema[Any]
    audience: Audience | None
    policy: Callable[..., Any] | None
    retries: Retries
    limits: tuple[Limit, ...]
    retention_ms: int | None

    @classmethod
    def of(
        cls,
        name: str,
        fn: Callable[..., Any],
        *,
        description: str | None = None,
        input: Any = None,
        output: Any = None,
        available_to: Iterable[str | Named] | None = None,
        policy: Callable[..., Any] | None = None,
        retries: int = 0,
        backoff: Duration = BACKOFF,
        timeout: Duration | None = None,
        concurrency: int | None = None,
        rate: str | None = None,
        limit: Limit | Iterable[Limit] | None = None,
        retention: Duration | None = None,
    ) -> "ActionDefinition":
        handler = Handler.of(fn)
        if policy is not None and not accepts(policy, 2):
            raise TypeError(f"policy must be a function of (ctx, input), got {policy!r}")
        limits = limits_of(f"action:{name}", concurrency, rate, limit)
        if counting := next((each.name for each in limits if each.tokens), None):
            raise ValueError(
                f"the action {name!r} reports no usage, so the tokens of the limit {counting!r} would not hold: "
                "put them in a Limit of their own, on an agent or a step"
            )
        return cls(
            check_name(name, "an action's name"),
            handler,
            handler.description(description),
            Schema.of(handler.input_type(input)),
            Schema.of(handler.output_type(output)),
            Audience.of(available_to),
            policy,
            Retries.of(retries, backoff, timeout),
            limits,
            optional_milliseconds(retention, "retention"),
        )


class AgentDefinition(Struct, eq=False):
    kind: str
    handler: Handler
    description: str
    input: Schema[Any]
    result: Schema[Any]
    returns: Any
    deadline_ms: int | None
    limits: tuple[Limit, ...]
    retention_ms: int | None
    on_failure: OnFailure = "exit"
    records_arguments: bool = False

    @classmethod
    def of(
        cls,
        kind: str,
        fn: Callable[..., Any],
        *,
        description: str | None = None,
        input: Any = None,
        result: Any = None,
        deadline: Duration | None = None,
        concurrency: int | None = None,
        rate: str | None = None,
        limit: Limit | Iterable[Limit] | None = None,
        retention: Duration | None = None,
        on_failure: OnFailure = "exit",
    ) -> "AgentDefinition":
        handler = Handler.of(fn)
        # A decorator's plain wrapper passes on the coroutine of the function inside it.
        if "coroutine" not in (handler.style, style_of(inspect.unwrap(fn))):
            raise TypeError(f"the agent {describe(fn)} must be an `async def` that returns; put blocking code in steps")
        returns = return_type(fn)
        # An agent that returns nothing may still submit results of any shape.
        result_type = result if result is not None else Any if returns is type(None) else returns
        return cls(
            check_name(kind, "an agent's kind"),
            handler,
            handler.description(description),
            Schema.of(handler.input_type(input)),
            Schema.of(result_type),
            returns,
            optional_milliseconds(deadline, "deadline"),
            limits_of(f"agent:{kind}", concurrency, rate, limit),
            optional_milliseconds(retention, "retention"),
            check_on_failure(on_failure),
        )


class ListenerDefinition(Struct, frozen=True, eq=False):
    group: str
    handler: Handler
    predicate: Predicate[Any]
    start: str
    retries: Retries
