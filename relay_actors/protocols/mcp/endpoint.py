"""An MCP server on a loopback port of its own, for whoever holds its one token."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send
from uvicorn import Config
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState

_HOST = "127.0.0.1"
_ENVELOPE_BYTES = 64 * 1024
_TIME_TO_HANG_UP = 5.0


@dataclass(frozen=True, slots=True)
class McpEndpoint:
    url: str
    token: str = field(repr=False)


@asynccontextmanager
async def serving(server: Server[Any], max_payload_bytes: int) -> AsyncIterator[McpEndpoint]:
    """Leaving the block closes the port and cancels the calls in flight."""
    token = secrets.token_urlsafe(32)
    sessions = StreamableHTTPSessionManager(
        server, session_idle_timeout=None, max_request_body_size=max_payload_bytes + _ENVELOPE_BYTES
    )

    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        offered = Headers(scope=scope).get("authorization", "")
        if secrets.compare_digest(offered.encode(), f"Bearer {token}".encode()):
            await sessions.handle_request(scope, receive, send)
        else:
            refusal = {"error": "invalid_token", "error_description": "Send this process's own RELAY_MCP_TOKEN."}
            await JSONResponse(refusal, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)

    async with _running(sessions), listening(application) as port:
        yield McpEndpoint(f"http://{_HOST}:{port}/mcp", token)


@asynccontextmanager
async def _running(sessions: StreamableHTTPSessionManager) -> AsyncIterator[None]:
    """In a task of its own, or its task group would wrap the block's errors in a group."""
    started, done = asyncio.Event(), asyncio.Event()

    async def run() -> None:
        async with sessions.run():
            started.set()
            await done.wait()

    task = asyncio.create_task(run())
    try:
        await started.wait()
        yield
    finally:
        done.set()
        await asyncio.shield(task)


@asynccontextmanager
async def listening(application: Any) -> AsyncIterator[int]:
    """uvicorn's protocol without its `Server`, which would take over the worker's signals and poll for its own end."""
    config = Config(application, interface="asgi3", http="h11", ws="none", log_config=None, proxy_headers=False)
    state = ServerState()

    def connect() -> H11Protocol:
        connection = H11Protocol(config, state, {})
        connection.access_log = False  # The setting of that name would silence every uvicorn in the process.
        return connection

    listener = await asyncio.get_running_loop().create_server(connect, _HOST, 0)
    try:
        yield listener.sockets[0].getsockname()[1]
    finally:
        listener.close()
        for connection in list(state.connections):
            connection.transport.abort()
        if state.tasks:
            await asyncio.wait(state.tasks, timeout=_TIME_TO_HANG_UP)
