"""The types of `App`'s decorators: how a handler's signature becomes a handle's type parameters."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import Any, Literal, Protocol, TypedDict, TypeVar, Union, overload

from ..durations import Duration
from ..events.predicates import Named
from ..limits import Limit
from .handles import Action, ActorAction, Agent

In = TypeVar("In")
Out = TypeVar("Out")
Given = TypeVar("Given")

# One type for all three kinds of function: overloads for each would both match an `async def` that has an `Any` in
# its signature, and mypy then infers `Any`. It is recursive because only then does mypy try the bare `Out` last.
Returned = Union[Out, Awaitable["Returned[Out]"], AsyncIterator[Out]]  # noqa: UP007

Verdict = bool | str
"""What a policy returns: True allows; False, or a string that gives the reason, denies."""


class Caps(TypedDict, total=False):
    concurrency: int | None
    rate: str | None
    limit: Limit | Iterable[Limit] | None


class TurnOptions(TypedDict, total=False):
    description: str | None
    input: Any
    available_to: Iterable[str | Named] | None
    policy: Callable[[Any, Any], Verdict | Awaitable[Verdict]] | None
    retries: int
    backoff: Duration
    timeout: Duration | None
    retention: Duration | None


class ActionOptions(TurnOptions, Caps, total=False):
    """What `App.action` takes beside the type of its output."""


class AgentOptions(Caps, total=False):
    """What `App.agent` takes beside the types: for a function, like `llm_agent`, that defines a kind of agent."""

    description: str | None
    deadline: Duration | None
    retention: Duration | None
    on_failure: Literal["exit", "block"]


class ActionDecorator(Protocol):
    @overload
    def __call__(self, fn: Callable[[Any, In], Returned[Out]], /) -> Action[In, Out]: ...
    @overload
    def __call__(self, fn: Callable[[Any], Returned[Out]], /) -> Action[None, Out]: ...


class ActionGiving(Protocol[Given]):
    @overload
    def __call__(self, fn: Callable[[Any, In], object], /) -> Action[In, Given]: ...
    @overload
    def __call__(self, fn: Callable[[Any], object], /) -> Action[None, Given]: ...


class ActorActionDecorator(Protocol):
    @overload
    def __call__(self, fn: Callable[[Any, In], Returned[Out]], /) -> ActorAction[In, Out]: ...
    @overload
    def __call__(self, fn: Callable[[Any], Returned[Out]], /) -> ActorAction[None, Out]: ...


class AgentDecorator(Protocol):
    @overload
    def __call__(self, fn: Callable[[Any, In], Awaitable[Out]], /) -> Agent[In, Out]: ...
    @overload
    def __call__(self, fn: Callable[[Any], Awaitable[Out]], /) -> Agent[None, Out]: ...


class AgentGiving(Protocol[Given]):
    @overload
    def __call__(self, fn: Callable[[Any, In], Awaitable[object]], /) -> Agent[In, Given]: ...
    @overload
    def __call__(self, fn: Callable[[Any], Awaitable[object]], /) -> Agent[None, Given]: ...
