"""What passes from one process to the next: through a step's value between turns, and through the log within one."""

from typing import Any

import msgspec

from relay_actors import AgentContext, AgentResult, Emitted, Usage
from relay_actors.protocols.activity import ActivityWriter
from relay_actors.protocols.chatting import STOPPED

_LONGEST_RECAP = 2000  # Characters that are kept of what a stopped turn had said.

# The fields of `CliSession` and `TurnResult` are stored, as the value of each `process` step.


class CliSession(msgspec.Struct, frozen=True):
    """The CLI's own conversation, and the total that it last reported for it."""

    id: str | None = None
    reported: Usage = Usage()


class TurnResult(msgspec.Struct, frozen=True, kw_only=True):
    """How a turn ended. `cursor` is a place in the log of `generation`, from before the next turn.

    An `error` ends the agent. A `refusal` is only the reply to this turn's message.
    """

    generation: str
    cursor: str | None
    session: CliSession
    answer: str | None = None
    error: str | None = None
    code: int | None = None
    signal: str | None = None
    refusal: str | None = None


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


async def close_stopped(ctx: AgentContext[Any], last: TurnResult | None, activity: ActivityWriter) -> TurnResult:
    """Have `activity` end what a stopped turn left open in the log. Its session and its text so far stay."""
    cursor = last.cursor if last and last.generation == ctx.generation else None
    session = last.session if last else CliSession()
    request: dict[str, Any] | None = None
    deltas: dict[str, list[dict[str, Any]]] = {}
    said = ""
    async for event in (await ctx.relay.attach(ctx.name)).events(cursor, follow=False):
        cursor = event.cursor
        if not (isinstance(event, Emitted) and isinstance(data := event.data, dict) and "request" in data):
            continue
        activity.track(event.type, data)
        match event.type:
            case "process.session":
                session = msgspec.convert(data, CliSession)
            case "model.requested" | "model.completed" | "model.failed":
                request, deltas, said = data if event.type == "model.requested" else None, {}, ""
            case "text.delta":
                deltas.setdefault(data["id"], []).append(data)
            case "text.completed":
                deltas.pop(data["id"], None)
                said = said if "subagent" in data else data["text"]
    for id, pieces in deltas.items():
        text, subagent = "".join(each["delta"] for each in pieces), pieces[0].get("subagent")
        activity.text_completed(id, text, subagent)
        said = said if subagent else text
    activity.end_all(STOPPED["error"])
    if request:
        activity.model_failed(request["id"], request["model"], STOPPED["error"])
    return TurnResult(generation=ctx.generation, cursor=cursor, session=session, answer=said[:_LONGEST_RECAP])
