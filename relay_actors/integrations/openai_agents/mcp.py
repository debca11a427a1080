"""An MCP server that is spoken to only in steps."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from weakref import WeakKeyDictionary

from agents.mcp import MCPServer
from mcp.types import Tool

from ..frameworks.recorder import Recorder


class RecordedServer:
    """Its listings are steps of their own. Its calls are made inside those of its tools."""

    def __init__(self, server: MCPServer, recorder: Recorder) -> None:
        self._server, self._recorder = server, recorder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._server, name)

    async def list_tools(self, *args: Any, **kwargs: Any) -> list[Tool]:
        async def work(_: object) -> list[Any]:
            async with _connected(self._server):
                tools = await self._server.list_tools(*args, **kwargs)
            return [tool.model_dump(mode="json", by_alias=True, exclude_unset=True) for tool in tools]

        if self._listed is None:  # The runner asks before every request.
            self._listed = await self._recorder.step("mcp.list_tools", work)
        return [Tool.model_validate(tool) for tool in self._listed]

    _listed: list[Any] | None = None

    async def call_tool(self, *args: Any, **kwargs: Any) -> Any:
        async with _connected(self._server):
            return await self._server.call_tool(*args, **kwargs)


class _Connection:
    """Shared by the steps that need it. It has a task of its own, since the task that opens one must close it."""

    def __init__(self) -> None:
        self.users, self.changing = 0, asyncio.Lock()
        self.holder: asyncio.Task[None] | None = None

    async def open(self, server: Any) -> None:
        async def hold() -> None:
            await server.connect()
            try:
                ready.set_result(None)
                await asyncio.Future()
            finally:
                await server.cleanup()

        ready = asyncio.get_running_loop().create_future()
        self.holder = asyncio.create_task(hold())
        await asyncio.wait([ready, self.holder], return_when=asyncio.FIRST_COMPLETED)
        if self.holder.done():
            self.holder.result()

    async def close_if_unused(self) -> None:
        async with self.changing:
            if self.holder and not self.users:
                holder, self.holder = self.holder, None
                holder.cancel()
                await asyncio.wait([holder])


_connections: WeakKeyDictionary[MCPServer, _Connection] = WeakKeyDictionary()


@asynccontextmanager
async def _connected(server: MCPServer) -> AsyncIterator[None]:
    """A server that the app has connected itself, in its lifespan, is left as it is."""
    connection = _connections.setdefault(server, _Connection())
    connection.users += 1
    try:
        async with connection.changing:
            if getattr(server, "session", True) is None:
                await connection.open(server)
        yield
    finally:
        connection.users -= 1
        await asyncio.shield(connection.close_if_unused())
