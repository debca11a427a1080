"""Tools whose work is done elsewhere in the relay: actions, and other agents."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple, TypedDict, Unpack, overload

from relay_actors import Action, ActionInfo, Agent, AgentContext, Budget, Invocation, Relay, RelayError, Schema
from relay_actors.llm.errors import ToolError
from relay_actors.llm.tools.tool import Progress, Tool, Validator
from relay_actors.protocols import tool_schemas
from relay_actors.protocols.activity import ActivityWriter
from relay_actors.protocols.chat_loop import running_turn
from relay_actors.protocols.racing import until_first_ends

_ABORTED = "its parent's turn was aborted"


class Origin(NamedTuple):
    """The agent that makes a call, and the call's id in its log."""

    ctx: AgentContext
    id: str


origin: ContextVar[Origin] = ContextVar("origin")


@dataclass(frozen=True, slots=True)
class Delegate:
    """A tool for an agent's conversation only. It runs outside any step, so the agent can park while it waits."""

    _tool: Tool
    _target: Action[Any, Any] | Agent[Any, Any] | None = None
    _background: bool = False

    def _has_record(self, ctx: AgentContext, id: str, arguments: Any) -> bool:
        key = id if isinstance(self._target, Action) else None
        return self._target is not None and ctx.has_record(self._target, _input_in(arguments, self._target), id=key)


class ToolOptions(TypedDict, total=False):
    name: str
    description: str
    validators: Sequence[Validator]
    concurrent: bool


class ActionToolOptions(ToolOptions, total=False):
    progress: bool


@overload
def action_tool(action: Action[Any, Any] | ActionInfo, relay: Relay, **options: Unpack[ActionToolOptions]) -> Tool: ...
@overload
def action_tool(action: Action[Any, Any] | ActionInfo, **options: Unpack[ActionToolOptions]) -> Delegate: ...
def action_tool(
    action: Action[Any, Any] | ActionInfo, relay: Relay | None = None, **options: Unpack[ActionToolOptions]
) -> Tool | Delegate:
    """A tool that calls the action through `relay`, or without one, as the agent whose conversation it is in.

    With `progress`, the action's progress is the tool's. That is the default for an async generator.

    The action's error is the result's `error`. Through a `relay`, aborting the turn cancels the call. In an agent,
    copying progress keeps the agent in memory meanwhile.
    """
    if isinstance(action, ActionInfo):
        if action.actor:  # As a plain action, its calls would queue for ever.
            raise TypeError(f"{action.name} belongs to a stateful actor: give action_tool its ActorAction's .key(...)")
        options.setdefault("description", action.description)
        action = Action(action.name, input=action.input, output=action.output)
    if not isinstance(action, Action):
        raise TypeError(f"action_tool takes an Action, or an entry of relay.catalog().actions, got {action!r}")

    streams = options.get("progress", action.streams)

    async def as_agent(input: Any, progress: Progress) -> Any:
        ctx, id = origin.get()
        # Without a key, `relay.retry` would make a failed call again, though the model has moved on from it.
        if not (streams and await ctx.patched("action progress")):
            return await ctx.call(action, input, idempotency_key=id)

        async def now() -> str:
            return await ctx.relay.cursor()

        cursor = await ctx.options(id=f"cursor:{id}").step("cursor", now)
        invocation = await ctx.invoke(action, input, idempotency_key=id)
        follow = partial(_follow, ctx.relay, action, invocation, cursor, progress)
        await ctx.options(id=f"progress:{id}").step("progress", follow)
        return await invocation.result()

    async def as_client(input: Any, progress: Progress) -> Any:
        assert relay is not None
        cursor = await relay.cursor() if streams else None
        invocation = await relay.invoke(action, input)
        try:
            if cursor:
                await _follow(relay, action, invocation, cursor, progress)
            return await invocation.result()
        except asyncio.CancelledError:
            with suppress(RelayError):
                await invocation.cancel()
            raise

    if relay is None:
        return Delegate(_tool(action, action.output, as_agent, options), action)
    return _tool(action, action.output, as_client, options)


async def _follow(
    relay: Relay, action: Action[Any, Any], invocation: Invocation[Any], cursor: str, progress: Progress
) -> None:
    """Pass on a call's progress from the feed, to its end."""
    passed: set[str] = set()

    async def pass_on(follow: bool) -> None:
        async with aclosing(relay.events(action.progress(), cursor, follow=follow)) as events:
            async for event in events:
                if event.invocation_id == invocation.id and event.id not in passed:
                    passed.add(event.id)
                    await asyncio.shield(progress(event.data))

    async def ended() -> None:
        with suppress(RelayError):  # Its caller raises that.
            await invocation.result()

    await until_first_ends(pass_on(follow=True), ended())
    await pass_on(follow=False)  # The outcome can come ahead of the feed.


def agent_tool(
    agent: Agent[Any, Any],
    *,
    budget: Budget | None = None,
    deadline: float | timedelta | None = None,
    background: bool = False,
    **options: Unpack[ToolOptions],
) -> Delegate:
    """A tool that spawns the agent as a child, and gives its final result.

    With `background`, for a chat, it gives the child's name at once, and the result comes in a turn of its own.
    """
    if not isinstance(agent, Agent):
        raise TypeError(f"agent_tool takes an Agent, got {agent!r}")

    async def start(input: Any, progress: Progress) -> dict[str, str]:
        if (turn := running_turn.get()) is None:
            raise ToolError("only a chat can run an agent in the background")
        return await turn.chat.spawn(agent, input, origin.get().id, budget=budget, deadline=deadline)

    async def run(input: Any, progress: Progress) -> Any:
        ctx, id = origin.get()
        spawning = asyncio.ensure_future(ctx.spawn(agent, input, budget=budget, deadline=deadline))

        async def abandon() -> None:
            await (await spawning).release(_ABORTED)

        try:
            child = await asyncio.shield(spawning)
        except asyncio.CancelledError:
            if running_turn.get():  # A chat outlives the turn, so its exit would come too late to release the child.
                with suppress(RelayError):
                    await asyncio.shield(abandon())
            raise
        activity = ActivityWriter(ctx)
        activity.child_started(id, agent.kind, child.name)

        async def finish(error: str | None) -> None:
            activity.subagent_finished(id, error=error)
            await activity.flush()

        async def dismiss() -> None:
            await asyncio.gather(child.release(_ABORTED), finish(_ABORTED))

        try:
            await activity.flush()
            result = await child.result()
        except RelayError as error:
            await finish(str(error))
            raise ToolError(str(error)) from error
        except asyncio.CancelledError:
            await asyncio.shield(dismiss())
            raise
        await finish(None)
        return result

    if background:
        return Delegate(_tool(agent, Schema.of(Any), start, options), agent, _background=True)
    return Delegate(_tool(agent, agent.result, run, options), agent)


def _is_optional(target: Action[Any, Any] | Agent[Any, Any]) -> bool:
    """A handler that takes no input has the same schema as one that takes any, so the model may leave it out."""
    return target.input.json_schema in (True, {}, {"type": "null"})


def _input_in(arguments: Any, target: Action[Any, Any] | Agent[Any, Any]) -> Any:
    return arguments.get("value") if _is_optional(target) else arguments


def _tool(
    target: Action[Any, Any] | Agent[Any, Any],
    output: Schema[Any],
    start: Callable[[Any, Progress], Awaitable[Any]],
    options: ToolOptions,
) -> Tool:
    async def run(arguments: Any, progress: Progress) -> Any:
        value = await start(_input_in(arguments, target), progress)
        return Schema.of(Any).decode(output.encode(value))

    return Tool(
        options.get("name", target.name),
        run,
        input=tool_schemas.arguments(value=target.input.json_schema) if _is_optional(target) else target.input,
        description=options.get("description", target.description),
        validators=options.get("validators", ()),
        concurrent=options.get("concurrent", True),
    )
