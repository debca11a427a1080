"""Serving an app with uvicorn, as one part of a program."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send

GRACE = 3


class _SignalFreeServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The program that hosts the server handles signals itself."""
        yield


class _EndingStreams:
    """A stream has no end to wait for, so at a stop it is told that its reader has gone. The reader can resume."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self.stopping: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        unfinished = False

        async def receive_until_stopping() -> Message:
            receiving: asyncio.Future[Any] = asyncio.ensure_future(receive())
            try:
                await asyncio.wait([receiving, self.stopping], return_when=asyncio.FIRST_COMPLETED)
                return receiving.result() if receiving.done() else {"type": "http.disconnect"}
            finally:
                receiving.cancel()

        async def send_noting_the_end(message: Message) -> None:
            nonlocal unfinished
            unfinished = message.get("more_body", message["type"] == "http.response.start")
            await send(message)

        await self._app(scope, receive_until_stopping, send_noting_the_end)
        if unfinished:  # Its reader may still be there, and would take a body with no end for a fault.
            await send({"type": "http.response.body"})


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=2048)
    # asyncio sets this only on sockets of its own making. Without it, a body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@asynccontextmanager
async def hosting(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    ending = _EndingStreams(app)
    config = uvicorn.Config(
        ending, lifespan="off", ws="none", log_config=None, access_log=False, timeout_graceful_shutdown=GRACE
    )
    server = _SignalFreeServer(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        ending.stopping.set_result(None)
        await serving
