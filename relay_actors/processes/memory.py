"""What passes from one process to the next: through a step's value between turns, and through the log within one."""

from typing import Any

import msgspec

from relay_actors import AgentContext, AgentResult, Emitted, Usage

from .activity import Activity


class Session(msgspec.Struct, frozen=True):
    """The CLI's own conversation, and the total that it last reported for it."""

    id: str | None = None
    reported: Usage = Usage()


class Outcome(msgspec.Struct, frozen=True, kw_only=True):
    """How a turn ended. `cursor` is a place in the log of `generation`, from before the next turn."""

    generation: str
    cursor: str | None
    session: Session
    answer: str | None = None
    error: str | None = None
    code: int | None = None
    signal: str | None = None


class Recalled(msgspec.Struct):
    """Where a turn stands. `interrupted` is whether an earlier attempt at it had begun."""

    session: Session
    cursor: str | None
    interrupted: bool = False
    has_final: bool = False


async def recall(ctx: AgentContext[Any], last: Outcome | None, activity: Activity) -> Recalled:
    """Read what earlier attempts at this turn left in the log, and tell `activity` what they left open."""
    cursor = last.cursor if last and last.generation == ctx.generation else None
    recalled = Recalled(last.session if last else Session(), cursor, interrupted=bool(last and last.error))
    attempted = False
    async for event in (await ctx.relay.attach(ctx.name)).events(cursor, follow=False):
        recalled.cursor = event.cursor
        if isinstance(event, Emitted) and event.data.get("request") == activity.request:
            attempted = recalled.interrupted = True
            activity.recall(event.type, event.data)
            if event.type == "process.session":
                recalled.session = msgspec.convert(event.data, Session)
        elif isinstance(event, AgentResult):
            recalled.has_final |= attempted and event.final
    return recalled
