"""What passes from one process to the next: through a step's value between turns, and through the log within one."""

from typing import Any

import msgspec

from relay_actors import AgentContext, AgentResult, Emitted, Usage
from relay_actors.protocols.activity import ActivityWriter

# The fields of `CliSession` and `TurnResult` are stored, as the value of each `process` step.


class CliSession(msgspec.Struct, frozen=True):
    """The CLI's own conversation, and the total that it last reported for it."""

    id: str | None = None
    reported: Usage = Usage()


class TurnResult(msgspec.Struct, frozen=True, kw_only=True):
    """How a turn ended. `cursor` is a place in the log of `generation`, from before the next turn."""

    generation: str
    cursor: str | None
    session: CliSession
    answer: str | None = None
    error: str | None = None
    code: int | None = None
    signal: str | None = None


class TurnState(msgspec.Struct):
    """Where a turn stands. `interrupted` is whether an earlier attempt at it had begun."""

    session: CliSession
    cursor: str | None
    interrupted: bool = False
    has_final: bool = False


async def restore(ctx: AgentContext[Any], last: TurnResult | None, request: str, activity: ActivityWriter) -> TurnState:
    """Read what earlier attempts at this turn left in the log, and tell `activity` what they left open."""
    cursor = last.cursor if last and last.generation == ctx.generation else None
    state = TurnState(last.session if last else CliSession(), cursor, interrupted=bool(last and last.error))
    attempted = False
    async for event in (await ctx.relay.attach(ctx.name)).events(cursor, follow=False):
        state.cursor = event.cursor
        if isinstance(event, Emitted) and event.data.get("request") == request:
            attempted = state.interrupted = True
            activity.track(event.type, event.data)
            if event.type == "process.session":
                state.session = msgspec.convert(event.data, CliSession)
        elif isinstance(event, AgentResult):
            state.has_final |= attempted and event.final
    return state
