"""Server-sent events.

Each reader pulls from Redis at its own pace: the next event is read only when the last was written. So a slow reader
fills no buffer here, and holds up no other.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any

import msgspec
from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.requests import Request

from relay_actors import RelayError

from .errors import Problem, problem_of
from .routing import gateway_of

_HEADERS = {"Cache-Control": "no-cache, no-store, no-transform"}
_HEARTBEAT = ServerSentEvent(comment="heartbeat", sep="\n")


def frame(data: object, id: object = None, event: str | None = None) -> ServerSentEvent:
    """`data` is a line of JSON, or what to make one of."""
    line = data if isinstance(data, str) else msgspec.json.encode(data).decode()
    # JSON and SSE both allow these, but `splitlines`, and the clients that are built on it, end a line at them.
    for separator in "\x85\u2028\u2029":
        line = line.replace(separator, f"\\u{ord(separator):04x}")
    return ServerSentEvent(line, id=str(id) if id else None, event=event, sep="\n")


def event_stream(
    request: Request,
    items: AsyncGenerator[tuple[Any, ...]],
    as_frame: Callable[..., ServerSentEvent] = frame,
    on_failure: Callable[[Problem], ServerSentEvent] = lambda problem: frame({"error": problem}, event="failure"),
) -> EventSourceResponse:
    """A frame for each of `items`, which are the arguments of `as_frame`.

    `on_failure` makes the last frame of a stream that the library breaks off, when the status is long gone.
    """

    async def frames() -> AsyncGenerator[ServerSentEvent]:
        yield _HEARTBEAT  # Some proxies hold back the headers until the body begins.
        try:
            async with aclosing(items):
                async for item in items:
                    yield as_frame(*item)
                    await asyncio.sleep(0)  # A backlog never waits, so it would keep the loop and miss a hang-up.
        except RelayError as error:
            yield on_failure(problem_of(error))

    ping = gateway_of(request).heartbeat
    return EventSourceResponse(frames(), headers=_HEADERS, ping=ping, ping_message_factory=lambda: _HEARTBEAT)
