"""What a graph makes of a user's application. A graph has no system prompt or list of tools to add to."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage, RemoveMessage, convert_to_messages
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode

from relay_actors.protocols.front_end import Attachment, FrontEnd, UnusableFrontEnd

from .updates import Graph

_NOTE = "front-end"


def is_plain_tool_node(node: object) -> bool:
    return isinstance(node, ToolNode) and type(node)._afunc is ToolNode._afunc


def with_attachments(input: Any, attachments: Sequence[Attachment]) -> Any:
    messages, blocks = _messages_in(input, "attachments"), list[Any](map(_block, attachments))
    if messages and isinstance(messages[-1], HumanMessage):
        last = messages.pop()
        return {**input, "messages": [*messages, HumanMessage([*(last.content and last.content_blocks), *blocks])]}
    return {**input, "messages": [*messages, HumanMessage(blocks)]}


def check_tools(graph: Graph, front_end: FrontEnd) -> None:
    """Raises for those that the graph could not run."""
    if not (nodes := list(_tool_nodes(graph))):
        front_end.refuse("a graph without a ToolNode", "tools")
    front_end.schemas_beside([name for node in nodes for name in node.tools_by_name])


def with_note(input: Any, front_end: FrontEnd) -> Any:
    """The state and the context, as a message before the user's."""
    if not (note := front_end.instructions()):
        return input
    messages = _messages_in(input, "state or context")
    return {**input, "messages": [*messages[:-1], HumanMessage(note, id=_NOTE), *messages[-1:]]}


def new_note(messages: Sequence[Any], front_end: FrontEnd) -> list[Any]:
    """The update to those messages that puts this state and context in the place of the earlier."""
    if note := front_end.instructions():
        return [HumanMessage(note, id=_NOTE)]
    return [RemoveMessage(_NOTE) for each in messages if each.id == _NOTE]


def without_note(state: Any) -> Any:
    """It held for one turn."""
    if not (isinstance(state, dict) and isinstance(messages := state.get("messages"), list)):
        return state
    return {**state, "messages": [each for each in messages if getattr(each, "id", None) != _NOTE]}


def with_tools(model: BaseChatModel, options: dict[str, Any], front_end: FrontEnd) -> dict[str, Any]:
    """A request's options. Only one that offers tools already can lead to a `ToolNode`."""
    if not (front_end.tools and options.get("tools")):
        return options
    offered = [
        {"type": "function", "function": {"name": name, "description": tool.description, "parameters": tool.schema}}
        for name, tool in front_end.tools_beside().items()
    ]
    bound: Any = model.bind_tools(offered)  # It knows its provider's form.
    new = [tool for tool in bound.kwargs["tools"] if tool not in options["tools"]]
    return {**options, "tools": [*options["tools"], *new]}


def _tool_nodes(graph: Graph) -> Iterator[Any]:
    for node in graph.nodes.values():
        if isinstance(node.bound, CompiledStateGraph):
            yield from _tool_nodes(node.bound)
        elif is_plain_tool_node(node.bound):
            yield node.bound


def _messages_in(input: Any, what: str) -> list[Any]:
    if not (isinstance(input, dict) and "messages" in input):
        raise UnusableFrontEnd(f"a graph whose input has no `messages` cannot take the front end's {what}")
    return convert_to_messages(given if isinstance(given := input["messages"], list) else [given])


def _block(attachment: Attachment) -> dict[str, Any]:
    if url := attachment.web_image:
        return {"type": "image", "url": url}
    content, media_type = attachment.content()
    block = {"type": attachment.type, "base64": b64encode(content).decode(), "mime_type": media_type}
    return (
        block | {"type": "file", "extras": {"filename": attachment.filename}} if block["type"] == "document" else block
    )
