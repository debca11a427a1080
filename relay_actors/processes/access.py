"""A process's way to its agent's tools. Without the extra `mcp` there is none, which a plain command can do without."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from contextvars import Context
from importlib.util import find_spec
from typing import Any

from relay_actors import AgentContext, Schema
from relay_actors.protocols.front_end import FrontEnd
from relay_actors.protocols.grants import Grants

from .child import ProgramNotStarted
from .program import TOKEN_VARIABLE, URL_VARIABLE, Program

HAS_MCP = find_spec("mcp") is not None

if HAS_MCP:
    from relay_actors.protocols.mcp.agent_tools import AgentTools
    from relay_actors.protocols.mcp.endpoint import serving
    from relay_actors.protocols.mcp.front_end_tools import front_end_tools


def needs_mcp(what: str) -> str:
    return f"{what} needs the extra `mcp`: install relay-actors[mcp]"


def check_front_end(ctx: AgentContext[Any], program: Program, front_end: FrontEnd) -> None:
    """Raises `UnusableFrontEnd` for what the program has no way to be given."""
    if program._always_uses_mcp:
        front_end_tools(ctx, front_end)
    else:
        front_end.refuse(f"a {type(program).__name__}", *FrontEnd.__struct_fields__)


class McpAccess:
    """The MCP endpoint of one process.

    For one attempt at a step. `result` is the kind's type, or None where no result is asked for.
    """

    def __init__(
        self, ctx: AgentContext[Any], result: Schema[Any] | None, grants: Grants, has_final: bool, front_end: FrontEnd
    ) -> None:
        self._ctx, self._wants_result = ctx, result is not None
        self._tools = AgentTools(ctx, result, grants, has_final, front_end) if HAS_MCP else None

    @property
    def has_final(self) -> bool:
        return self._tools is not None and self._tools.has_final

    @asynccontextmanager
    async def open(self, turn: Callable[[], Context | None] | None = None) -> AsyncIterator[dict[str, str]]:
        """Gives the variables that lead the process to its tools, which work until the block is left.

        For a process that outlives its step, `turn` gives the context of the step that is running, if one is.
        """
        if self._tools:
            async with serving(self._tools.server(turn), self._ctx.relay.settings.max_payload_bytes) as endpoint:
                yield {URL_VARIABLE: endpoint.url, TOKEN_VARIABLE: endpoint.token}
        elif self._wants_result:
            raise ProgramNotStarted(needs_mcp("a spawn's result_schema"))
        else:
            yield {}
