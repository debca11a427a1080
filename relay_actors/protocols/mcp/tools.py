"""`ServedTool`, and the server that offers a changing list of them."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext

from relay_actors import InvalidPayload, RelayError, Schema
from relay_actors.protocols.tool_names import legal_name

JSON: Schema[Any] = Schema.of(Any)

# Providers allow 64 characters, and clients put "mcp__relay__" in front.
_LONGEST_NAME = 52
_SHOWN_ISSUES = 20
# Clients give up on a call that is silent for minutes, as a question for a person may be.
_HEARTBEAT = 20.0


class Refused(Exception):
    """A tool cannot do what was asked. The model is given the message."""


@dataclass(frozen=True, slots=True)
class ServedTool:
    """A tool of one of these servers.

    `run` takes the arguments by name. They are checked first against `checked`, which may leave a payload open.
    """

    name: str
    description: str
    schema: dict[str, Any]
    run: Callable[..., Awaitable[Any]]
    checked: dict[str, Any] | None = None


def server_of(
    tools: Callable[[], Awaitable[Iterable[ServedTool]]],
    instructions: str,
    turn: Callable[[], contextvars.Context | None] | None = None,
) -> Server[Any]:
    """Tools run in the caller's present context, so that those of a step can use its agent's `ctx`.

    A server that outlives a step is given `turn`, for the context of the one that is running, if any is.
    """
    context = contextvars.copy_context()

    async def list_tools(_: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        listed = [
            types.Tool(name=tool.name, description=tool.description, input_schema=tool.schema)
            for tool in _by_name(await tools()).values()
        ]
        return types.ListToolsResult(tools=listed)

    async def call_tool(request: ServerRequestContext[Any], call: types.CallToolRequestParams) -> types.CallToolResult:
        if (acting := turn() if turn else context) is None:
            return _failed("These tools work only during a turn.")
        work = asyncio.create_task(_answer(tools, call), context=acting.copy())
        try:
            waited = 0.0
            while not (await asyncio.wait([work], timeout=_HEARTBEAT))[0]:
                waited += _HEARTBEAT
                await request.session.report_progress(waited)
            return _failed("The turn ended first.") if work.cancelled() else work.result()
        finally:
            work.cancel()

    return Server(
        "relay-actors",
        version=version("relay-actors"),
        instructions=instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        get_tool_input_schema=lambda _: None,
    )


def _by_name(tools: Iterable[ServedTool]) -> dict[str, ServedTool]:
    """The first to want a name has it."""
    named: dict[str, ServedTool] = {}
    for tool in tools:
        name = legal_name(tool.name, longest=_LONGEST_NAME, taken=named)
        named[name] = replace(tool, name=name)
    return named


async def _answer(
    tools: Callable[[], Awaitable[Iterable[ServedTool]]], call: types.CallToolRequestParams
) -> types.CallToolResult:
    try:
        offered = _by_name(await tools())
        if not (tool := offered.get(call.name)):
            raise Refused(f"there is no tool {call.name!r}; there are {', '.join(offered)}")
        given = Schema.of(tool.checked or tool.schema).decode(JSON.encode(call.arguments or {}))
        value = await tool.run(**given)
    except (Refused, RelayError, TimeoutError, ValueError) as error:
        return _failed(_explain(error))
    if isinstance(value, types.ImageContent):
        return types.CallToolResult(content=[value])
    text = value if isinstance(value, str) else JSON.encode(value).decode()
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=text)],
        structured_content=value if isinstance(value, dict) else None,
    )


def _failed(reason: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=reason)], is_error=True)


def _explain(error: Exception) -> str:
    if isinstance(error, InvalidPayload) and error.issues:
        return "\n".join(["Correct these and call the tool again:", *map(str, error.issues[:_SHOWN_ISSUES])])
    return f"{error.code}: {error}" if isinstance(error, RelayError) else str(error)
