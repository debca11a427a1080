"""The seam through which a conversation does everything that costs money or has an effect."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Literal

import msgspec

from relay_actors import RequestMeter, Usage
from relay_actors.llm.adapters.protocol import FinishReason, Piece, Request
from relay_actors.llm.messages import Message, ToolCall, ToolResult

request_meter: ContextVar[RequestMeter | None] = ContextVar("request_meter", default=None)
"""In the step of an agent's request: what caps it, and is told its usage as that comes."""


class Reply(msgspec.Struct, frozen=True, kw_only=True):
    """One response of a model, as it was written. `finish` is "hopeless" if the harness hung up on it."""

    pieces: tuple[Piece, ...]
    finish: FinishReason | Literal["hopeless"]
    usage: Usage
    strict: bool = False
    """Whether unknown keys, rounded numbers and second values are errors in it, and approvals see its defaults.

    It is set on every new reply. One that was recorded without it must get the verdict that it had then.
    """


class Steps:
    """Subclass this to record, cache or guard a conversation's requests and calls.

    Given the same replies and results, a conversation asks for the same ids, requests and calls. So a method may
    return what it stored earlier, and never start the work it is handed. It may start that work at most once.

    `Reply`, `ToolResult`, the request and the call are msgspec Structs. Store a `Reply` whole: its `strict` says by
    which rules it was judged. Validators, `selector` and `summarizer` run outside `Steps`, so for a replay they must
    give the same answers again.
    """

    isolated = False
    """If true, the work shares no state with the turn, so it may run on another event loop, and more than once.

    Events still fire as a reply streams, but its parts arrive only when `reply` returns.
    """

    async def interjections(self) -> list[Message]:
        """Give the user's messages that join the turn now, before its next request."""
        return []

    async def reply(self, id: str, request: Request, send: Callable[[], Awaitable[Reply]]) -> Reply:
        """Give the model's reply to `request`. `send()` asks the model."""
        return await send()

    async def call(self, id: str, call: ToolCall, run: Callable[[], Awaitable[ToolResult]]) -> ToolResult:
        """Give the result of `call`. `run()` runs the tool."""
        return await run()
