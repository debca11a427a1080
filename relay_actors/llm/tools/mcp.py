"""Tools from an MCP server."""

from typing import Any

from relay_actors import InvalidSchema, LimitExceeded
from relay_actors.llm.errors import ToolError
from relay_actors.llm.messages import to_json
from relay_actors.llm.tools.tool import Progress, Tool
from relay_actors.protocols.tool_names import legal_name

_MOST_PAGES = 1000


async def mcp_tools(client: Any, *, prefix: str = "") -> list[Tool]:
    """The tools of a connected `mcp.Client`, which must stay open while they are in use.

    The result is the structured content, or else the text; images and audio are only named. Progress notifications
    become `tool.progress`. Only tools marked read-only run in parallel.
    """
    tools: dict[str, Tool] = {}
    for listed in await _listing(client):
        name = legal_name(prefix + listed.name, taken=tools)
        try:
            tools[name] = _tool(client, listed, name)
        except InvalidSchema as error:
            raise InvalidSchema(f"the MCP tool {listed.name}: {error}") from error
    return list(tools.values())


async def _listing(client: Any) -> list[Any]:
    """An empty cursor is a cursor. Some servers give one for "no more", and answer it with the first page again."""
    by_name: dict[str, Any] = {}
    cursor, followed = None, set[str | None]()
    while cursor not in followed:
        if len(followed) == _MOST_PAGES:
            raise LimitExceeded(f"the MCP server still gave a new cursor after {_MOST_PAGES} pages of tools")
        followed.add(cursor)
        page = await client.list_tools(cursor=cursor)
        by_name |= {listed.name: listed for listed in page.tools}
        cursor = page.next_cursor
    return list(by_name.values())


def _tool(client: Any, listed: Any, name: str) -> Tool:
    async def run(arguments: dict[str, Any], progress: Progress) -> Any:
        async def report(done: float, total: float | None, message: str | None) -> None:
            await progress({"progress": done, "total": total, "message": message})

        result = await client.call_tool(listed.name, arguments, progress_callback=report)
        text = "\n".join(map(_text_of, result.content))
        if result.is_error:
            details = "" if result.structured_content is None else to_json(result.structured_content)
            raise ToolError(text if details in text else f"{text}\n{details}".lstrip())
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
