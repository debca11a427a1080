"""The tools of a user's application. They are no steps, so the agent can park while the application runs one."""

from typing import Any

from agents import FunctionTool, Tool
from agents.tool_context import ToolContext

from relay_actors.protocols.front_end import FrontEndTool

from ..frameworks.recorder import Recorder
from .transcript import Transcript, arguments_in


class _OfTheFrontEnd(FunctionTool):
    pass


def with_front_end_tools(tools: list[Tool], recorder: Recorder, transcript: Transcript) -> list[Tool]:
    """Those that the application offers now, in place of any that it offered before."""

    def offered(name: str, tool: FrontEndTool) -> Tool:
        async def call(ctx: ToolContext[Any], input: str) -> str:
            result = await recorder.call_front_end(ctx.tool_call_id, tool, arguments_in(input))
            transcript.returned(ctx.tool_call_id, output := result.error or result.content)
            return output

        return _OfTheFrontEnd(name, tool.description, tool.schema, call, strict_json_schema=False)

    own = [tool for tool in tools if not isinstance(tool, _OfTheFrontEnd)]
    beside = recorder.rules.front_end.tools_beside([tool.name for tool in own])
    return [*own, *(offered(*each) for each in beside.items())]
