"""Calls as streamed text, for any model: `<tool_call name="lookup">{"company": "Acme"}</tool_call>`."""

from collections.abc import Iterator
from itertools import groupby
from typing import Protocol

import regex

from relay_actors.llm.adapters.protocol import Request
from relay_actors.llm.messages import Block, Message, Text, ToolCall, ToolResult, to_json
from relay_actors.llm.prompts import Prompts, fill

_TAG = regex.compile(r"""<tool_call(?:\s{1,8}name ?= ?["']?(?P<name>[\w.-]{1,128})["']?)? ?>|(?P<end></tool_call>)""")


def opening_tag(name: str) -> str:
    return f'<tool_call name="{name}">'


def as_text(request: Request, prompts: Prompts) -> Request:
    """The same request, for a model that knows nothing of tools. Asked for one tool, it is to write bare JSON."""
    if request.tool_name:
        spec = next(spec for spec in request.tools if spec.name == request.tool_name)
        guide = [fill(prompts.text_value, schema=to_json(spec.parameters))]
    elif request.tools:
        listing = (f"{spec.name}: {spec.description}\nArguments: {to_json(spec.parameters)}" for spec in request.tools)
        guide = [fill(prompts.text_tools, tools="\n\n".join(listing))]
        guide += [prompts.text_call_required] if request.tool_choice == "required" else []
    else:
        guide = []
    return Request(
        system="\n\n".join(filter(None, [request.system, *guide])),
        messages=tuple(_messages(request.messages, bare=request.tool_name)),
    )


def _messages(messages: tuple[Message, ...], bare: str | None) -> Iterator[Message]:
    # Many chat templates insist that the two roles alternate.
    for from_model, run in groupby(messages, lambda message: message.role == "assistant"):
        blocks = tuple(_block(block, bare) for message in run for block in message.content)
        yield Message("assistant" if from_model else "user", blocks)


def _block(block: Block, bare: str | None) -> Block:
    match block:
        case ToolCall(_, name, arguments) if name == bare:
            return Text(to_json(arguments))
        case ToolCall(_, name, arguments):
            return Text(f"{opening_tag(name)}{to_json(arguments)}</tool_call>")
        case ToolResult(_, name) if name == bare:
            return Text(block.text)
        case ToolResult(_, name):
            tag = "tool_result" if block.success else "tool_error"
            return Text(f'<{tag} name="{name}">{block.text}</{tag}>')
    return block


class TagSink(Protocol):
    """Takes the text and the calls that a `TagReader` finds."""

    @property
    def in_string(self) -> bool: ...

    def write(self, text: str) -> None: ...

    def open_call(self, name: str) -> None: ...

    def close_call(self) -> None: ...


class TagReader:
    """Splits text at the tags, holding back what may turn out to be one. A tag inside a JSON string is data."""

    def __init__(self, sink: TagSink) -> None:
        self._sink = sink
        self.held = ""

    def feed(self, text: str) -> None:
        text, self.held, at = self.held + text, "", 0
        while (bracket := text.find("<", at)) >= 0:
            self._sink.write(text[at:bracket])
            tag = None if self._sink.in_string else _TAG.match(text, bracket, partial=True)
            if tag is None:
                self._sink.write("<")
                at = bracket + 1
                continue
            if tag.partial:
                self.held = text[bracket:]
                return
            at = tag.end()
            if tag["end"]:
                self._sink.close_call()
            else:
                self._sink.open_call(tag["name"] or "")
        self._sink.write(text[at:])
