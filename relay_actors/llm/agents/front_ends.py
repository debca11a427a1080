"""What a model makes of a user's application: attachments, more of the system prompt, and tools that run there."""

from base64 import b64decode
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from relay_actors import InvalidSchema
from relay_actors.llm.agents.delegates import Delegate, origin
from relay_actors.llm.errors import ModelError, ToolError
from relay_actors.llm.messages import Audio, Block, Content, File, Image, Message, Text, user
from relay_actors.llm.tools.tool import Offer, Progress, Tool
from relay_actors.protocols.front_end import Attachment, FrontEnd, FrontEndTool
from relay_actors.protocols.tool_names import legal_name

_ANY_OBJECT = {"type": "object"}


class UnusableAttachment(ModelError):
    """The provider refused a request as invalid, and its last message has attachments."""


def has_attachments(message: Message) -> bool:
    return any(isinstance(block, Image | File | Audio) for block in message.content)


def without_attachments(message: Message) -> Message:
    """The model is told, so that it can say so."""
    left_out = (
        _left_out(type(each).__name__) if isinstance(each, Image | File | Audio) else each for each in message.content
    )
    return replace(message, content=tuple(left_out))


def message_with(content: Content, front_end: FrontEnd) -> Message:
    blocks = user(content).content if content != "" or not front_end.attachments else ()
    return Message("user", (*blocks, *map(_block, front_end.attachments)))


def tools_of(front_end: FrontEnd, taken: Collection[str]) -> Iterator[Delegate]:
    """An application cannot put a tool of its own in the place of the agent's."""
    names = {"final_answer", *taken}
    for each in front_end.tools:
        if (name := legal_name(each.name)) not in names:
            names.add(name)
            yield Delegate(_tool(each))


def _block(attachment: Attachment) -> Block:
    media_type = attachment.media_type or "application/octet-stream"
    with suppress(ValueError):  # It is not Base64.
        match attachment:
            case Attachment("image", data=str(data)):
                return Image(f"data:{media_type};base64,{data}")
            case Attachment("image", url=str(url)):
                return Image(url)
            case Attachment("document", data=str(data)):
                return File(b64decode(data), media_type)
            case Attachment("audio", data=str(data)):
                return Audio(b64decode(data), attachment.format)
    return _left_out(f"{attachment.type} at {attachment.url[:500]}" if attachment.url else attachment.type)


def _left_out(what: str) -> Text:
    return Text(f"\n[An attachment is left out, and you cannot see it: {what}]")


def _tool(offered: FrontEndTool) -> Tool:
    async def run(arguments: Any, progress: Progress) -> str:
        result = await offered.call(*origin.get(), arguments)
        if result.error is not None:
            raise ToolError(result.error)
        return result.content

    make = partial(Tool, offered.name, run, description=offered.description)
    with suppress(InvalidSchema):  # The application's mistake must not end the agent.
        if isinstance(offered.parameters, dict) and offered.parameters:
            return Offer(make(input=offered.parameters)).tool
    return make(input=_ANY_OBJECT)
