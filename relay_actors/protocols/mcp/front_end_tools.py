"""What a user's application sent with a message, as tools: its own, and one that reads the attachments."""

from base64 import b64encode
from contextlib import suppress
from typing import Any
from uuid import uuid4

from mcp import types

from relay_actors import AgentContext, step_id

from ..activity import ActivityWriter
from ..front_end import Attachment, FrontEnd, FrontEndTool, UnusableFrontEnd
from ..tool_schemas import arguments
from .tools import Refused, ServedTool


def front_end_tools(ctx: AgentContext[Any], front_end: FrontEnd) -> list[ServedTool]:
    """Raises `UnusableFrontEnd` for what a program could not be given."""
    contents = list(map(_content, front_end.attachments))

    async def read_attachment(number: int) -> Any:
        return contents[int(number) - 1]

    which = arguments("number", number={"type": "integer", "minimum": 1, "maximum": len(contents)})
    reader = ServedTool("read_attachment", "Read a file that came with the user's message.", which, read_attachment)
    return [*([reader] if contents else []), *(_served(ctx, tool) for tool in front_end.tools)]


def _content(attachment: Attachment) -> types.ImageContent | str:
    content, media_type = attachment.content()
    if attachment.type == "image":
        return types.ImageContent(type="image", data=b64encode(content).decode(), mime_type=media_type)
    if media_type.startswith("text/") or attachment.format.endswith(("json", "xml", "yaml")):
        with suppress(UnicodeDecodeError):
            return content.decode()
    raise UnusableFrontEnd(
        f"a command-line agent takes images and UTF-8 text as attachments, and not this {media_type}"
    )


def _served(ctx: AgentContext[Any], tool: FrontEndTool) -> ServedTool:
    """The program tells of the call under a name and an id of its own, so the application is told of it again."""

    async def call(**given: Any) -> str:
        activity, id = ActivityWriter(ctx, step_id()), uuid4().hex
        activity.tool_called(id, tool.name, given)
        await activity.flush()
        result = await tool.call(ctx, id, given)
        activity.tool_completed(id, result.content, result.error)
        await activity.flush()
        if result.error is not None:
            raise Refused(result.error)
        return result.content

    return ServedTool(tool.name, tool.description, tool.schema, call, {"type": "object"})
