"""Server-sent events.

Each reader pulls from Redis at its own pace: the next event is read only when the last was written. So a slow reader
fills no buffer here, and holds up no other.
"""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from relay_actors import RelayError
from relay_actors.protocols.racing import until_first_ends

from .errors import Problem, problem_of
from .gateway import gateway_of
from .presence import disconnection

_HEADERS = {"Cache-Control": "no-cache, no-store, no-transform", "X-Accel-Buffering": "no"}
_HEARTBEAT = b": heartbeat\n\n"


def frame(data: object, id: str | None = None, event: str | None = None) -> bytes:
    """`data` is a line of JSON, or what to make one of."""
    line = data.encode() if isinstance(data, str) else msgspec.json.encode(data)
    head = (f"id: {id}\n" if id else "") + (f"event: {event}\n" if event else "")
    return head.encode() + b"data: " + line + b"\n\n"


def _failure_frame(problem: Problem) -> bytes:
    return frame({"error": problem}, event="failure")


class EventStream(Response):
    """`on_failure` makes the last frame of a stream that the library breaks off, when the status is long gone."""

    media_type = "text/event-stream"

    def __init__(
        self,
        frames: AsyncGenerator[bytes],
        on_failure: Callable[[Problem], bytes] = _failure_frame,
        status_code: int = 200,
    ) -> None:
        self._frames, self._on_failure = frames, on_failure
        self.status_code, self.background = status_code, None
        self.init_headers(_HEADERS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        heartbeat = gateway_of(Request(scope)).heartbeat
        writing = asyncio.Lock()

        async def write(body: bytes) -> None:
            async with writing:
                await send({"type": "http.response.body", "body": body, "more_body": True})

        async def beat() -> None:
            while True:
                await write(_HEARTBEAT)
                await asyncio.sleep(heartbeat)

        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        with suppress(OSError):  # How some servers say that the reader has gone.
            await until_first_ends(beat(), self._pump(write), disconnection(receive))
            await send({"type": "http.response.body", "body": b""})

    async def _pump(self, write: Callable[[bytes], Awaitable[None]]) -> None:
        try:
            async with aclosing(self._frames):
                async for each in self._frames:
                    await write(each)
                    await asyncio.sleep(0)  # A backlog never waits, so it would keep the loop and miss a hang-up.
        except RelayError as error:
            await write(self._on_failure(problem_of(error)))
