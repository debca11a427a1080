"""`StandIn`: what runs in place of an action's handler or an agent's function."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar, overload

from relay_actors import Action, ActorAction, Agent, AgentContext, InvalidOutput, InvalidPayload, Schema
from relay_actors.runtime.simulation import Substitute

In = TypeVar("In")
Out = TypeVar("Out")

_NOT_GIVEN: Any = object()


class StandIn(Generic[In, Out]):
    """Give one to a `Testbed`. It `returns` a value, `raises` an error, or `runs` a function of `(ctx, input)`.

    Only the function is replaced: the real types, `available_to`, policy, retries, timeout and limits still apply.
    `calls` has the input of each attempt at an action, or of each agent that started, and `callers` who asked.

    A `returns` that breaks the real type is `InvalidOutput` at once. `runs` is called on the event loop, and for an
    agent it is replayed. A stand-in for an actor's action serves all keys, and gets the turn's `ctx`. To fake a step,
    pass its function in through `deps`.
    """

    @overload
    def __init__(self, target: Action[In, Out] | Agent[In, Out], *, returns: Out) -> None: ...
    @overload
    def __init__(self, target: Action[In, Out] | Agent[In, Out], *, raises: Exception) -> None: ...
    @overload
    def __init__(
        self, target: Action[In, Out] | Agent[In, Out], *, runs: Callable[[Any, In], Out | Awaitable[Out]]
    ) -> None: ...
    def __init__(
        self, target: Any, *, returns: Any = _NOT_GIVEN, raises: Any = _NOT_GIVEN, runs: Any = _NOT_GIVEN
    ) -> None:
        if isinstance(target, ActorAction) and target.is_keyed:
            raise TypeError(f"a stand-in serves all keys of {target.name}: leave out .key(), and read ctx.key in runs=")
        if not isinstance(target, Action | Agent):
            raise TypeError(f"a stand-in is for an Action or an Agent, such as Action('mail.send'), got {target!r}")
        if sum(each is not _NOT_GIVEN for each in (returns, raises, runs)) != 1:
            raise TypeError(f"the stand-in for {target!r} needs exactly one of returns=, raises= and runs=")
        if raises is not _NOT_GIVEN and not isinstance(raises, Exception):
            raise TypeError(f"raises must be an exception, such as OSError('down'), got {raises!r}")
        if runs is not _NOT_GIVEN and not _takes_context_and_input(runs):
            raise TypeError(f"runs must be a function of (ctx, input) that returns its output, got {runs!r}")
        self.calls: list[In] = []
        self.callers: list[str | None] = []
        self._target, self._returns, self._raises, self._runs = target, returns, raises, runs
        self._started: set[str] = set()
        self._substitute = Substitute(target, self._handler)
        self._check(target.output if isinstance(target, Action) else target.result)

    def __repr__(self) -> str:
        return f"StandIn({self._target!r})"

    def _check(self, output: Schema[Any]) -> None:
        if self._returns is not _NOT_GIVEN:
            try:
                output.encode(self._returns)
            except InvalidPayload as error:
                raise InvalidOutput(f"{self!r} returns what the real one cannot: {error}", error.issues) from None

    def _handler(self, output: Schema[Any]) -> Callable[[Any, Any], Awaitable[Any]]:
        self._check(output)  # The app's own type may be stricter than that of a handle made by name.

        async def stand_in(ctx: Any, input: Any) -> Any:
            self._record(ctx, input)
            if self._raises is not _NOT_GIVEN:
                raise self._raises.with_traceback(None)
            if self._runs is _NOT_GIVEN:
                return self._returns
            value = self._runs(ctx, input)
            return await value if inspect.isawaitable(value) else value

        return stand_in

    def _record(self, ctx: Any, input: In) -> None:
        if not isinstance(ctx, AgentContext):
            self.calls.append(input)
            self.callers.append(ctx.caller.name)
        elif ctx.generation not in self._started:  # An agent's function starts again at each replay.
            self._started.add(ctx.generation)
            self.calls.append(input)
            self.callers.append(ctx.parent)


def _takes_context_and_input(fn: Any) -> bool:
    try:
        inspect.signature(fn).bind(None, None)
    except TypeError:
        return False
    return not (inspect.isasyncgenfunction(fn) or inspect.isgeneratorfunction(fn))
