"""What a run's input says to the agent. The agent has its own history, so only the user's last message is news."""

from collections.abc import Collection
from typing import Any

from ag_ui import core
from msgspec import UNSET

from ..chatting import json_text
from ..front_end import Attachment, FrontEnd, FrontEndResult, FrontEndTool
from ..narration.turns import Prompt


def user_messages(input: core.RunAgentInput) -> list[tuple[int, core.UserMessage]]:
    return [(index, each) for index, each in enumerate(input.messages) if isinstance(each, core.UserMessage)]


def prompt_of(input: core.RunAgentInput, failed: Collection[str]) -> Prompt:
    props = input.forwarded_props
    given = json_text(props["input"]) if isinstance(props, dict) and "input" in props else UNSET
    _, last = next(reversed(user_messages(input)), (0, None))
    parts = () if last is None or isinstance(last.content, str) else last.content
    front_end = FrontEnd(
        attachments=tuple(_attachment(part) for part in parts if not isinstance(part, core.TextPart)),
        state=None if input.state == {} else input.state,
        context=tuple((each.description, each.value) for each in input.context or ()),
        tools=tuple(FrontEndTool(each.name, each.description, each.parameters) for each in input.tools or ()),
    )
    message, id = (_text(last.content), last.id) if last else (UNSET, None)
    return Prompt(message, id, given, front_end.metadata(), failed)


def tool_results(input: core.RunAgentInput) -> dict[str, FrontEndResult]:
    """By the ids of their calls."""
    tools = (each for each in input.messages if isinstance(each, core.ToolMessage))
    return {each.tool_call_id: FrontEndResult(_text(each.content), each.error or None) for each in tools}


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part.text for part in content if isinstance(part, core.TextPart))


def _attachment(part: Any) -> Attachment:
    source = part.source
    data, url = (source.value if source.type == type else None for type in ("data", "url"))
    return Attachment(part.type, source.mime_type, data, url)
