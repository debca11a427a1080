"""Tools from an MCP server."""

from typing import Any

from relay_actors.llm.errors import ToolError
from relay_actors.llm.tools.tool import Progress, Tool
from relay_actors.protocols.tool_names import legal_name


async def mcp_tools(client: Any, *, prefix: str = "") -> list[Tool]:
    """The tools of a connected `mcp.Client`, which must stay open while they are in use."""
    tools: dict[str, Tool] = {}
    cursor = None
    while True:
        page = await client.list_tools(cursor=cursor)
        for listed in page.tools:
            name = legal_name(prefix + listed.name, taken=tools)
            tools[name] = _tool(client, listed, name)
        if not (cursor := page.next_cursor):
            return list(tools.values())


def _tool(client: Any, listed: Any, name: str) -> Tool:
    async def run(arguments: dict[str, Any], progress: Progress) -> Any:
        async def report(done: float, total: float | None, message: str | None) -> None:
            await progress({"progress": done, "total": total, "message": message})

        result = await client.call_tool(listed.name, arguments, progress_callback=report)
        text = "\n".join(map(_text_of, result.content))
        if result.is_error:
            raise ToolError(text)
        return text if result.structured_content is None else result.structured_content

    return Tool(
        name,
        run,
        input=listed.input_schema,
        description=listed.description or "",
        concurrent=bool(listed.annotations and listed.annotations.read_only_hint),
    )


def _text_of(block: Any) -> str:
    body = getattr(block, "resource", block)
    text: str | None = getattr(body, "text", None)
    return f"[{block.type}: {getattr(body, 'uri', None) or body.mime_type}]" if text is None else text
