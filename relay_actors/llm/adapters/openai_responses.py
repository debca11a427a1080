"""OpenAI's Responses API, which its newest models need for tools."""

from collections.abc import Iterator
from typing import Any

from relay_actors.llm.adapters.files import data_url, unpacked
from relay_actors.llm.adapters.openai_sdk import OpenAIAdapter, failed_in_stream, read_usage
from relay_actors.llm.adapters.protocol import CallPiece, Chunk, Finish, FinishReason, Request
from relay_actors.llm.adapters.schemas import portable
from relay_actors.llm.errors import ModelError
from relay_actors.llm.messages import (
    Block,
    File,
    Image,
    Message,
    Opaque,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
    to_json,
)

_PROVIDER = "openai-responses"
_FINISH_REASONS: dict[str, FinishReason] = {"max_output_tokens": "length", "content_filter": "refusal"}
# An item's `id` ties it to its response's reasoning, and a corrected call comes from another response.
_CALL_FIELDS = {"type", "id", "status", "call_id", "name", "arguments"}


class OpenAIResponses(OpenAIAdapter):
    """`options` go into every request. The SDK retries 429 and 5xx with backoff, `max_retries` times.

    The provider stores nothing: reasoning travels in the history, encrypted. Pass `client`, an `AsyncOpenAI`, for
    any other setting of the SDK; it stays yours to close.

    `Audio` is a `ModelError`. A message's `phase` is handed back, and server-side `tools=` are kept in the history.
    """

    def _api(self) -> Any:
        return self._client.responses

    def _reader(self) -> "_EventReader":
        return _EventReader()

    def _body(self, request: Request) -> dict[str, Any]:
        body: dict[str, Any] = {"store": False, **self._options}
        body["include"] = list(dict.fromkeys(["reasoning.encrypted_content", *(body.get("include") or ())]))
        body["input"] = [item for message in request.messages for item in _items(message, stored=body["store"])]
        if request.max_tokens:
            body["max_output_tokens"] = request.max_tokens
        if request.system:
            body["instructions"] = request.system
        if request.tools:
            # Strict is this API's default, and would make every optional argument a required one.
            functions = [
                {"type": "function", "name": t.name, "description": t.description, "parameters": t.parameters}
                | {"strict": False}
                for t in map(portable, request.tools)
            ]
            body["tools"] = [*self._options.get("tools", ()), *functions]
            if request.tool_name:
                body["tool_choice"] = {"type": "function", "name": request.tool_name}
            elif request.tool_choice != "auto":
                body["tool_choice"] = request.tool_choice
        return body


def _items(message: Message, *, stored: bool) -> list[dict[str, Any]]:
    if message.role == "user":
        return [{"type": "message", "role": "user", "content": [_part(unpacked(block)) for block in message.content]}]
    items: list[dict[str, Any]] = []
    phase: dict[str, Any] = {}
    for block in message.content:
        match block:
            case Text(text) if text:
                items.append({"type": "message", "role": "assistant", "content": text, **phase})
            case ToolCall(id, name, arguments):
                call = {"type": "function_call", "call_id": id, "name": name, "arguments": to_json(arguments)}
                items.append(block.attached_by(_PROVIDER) | call)
            case ToolResult(call_id):
                items.append({"type": "function_call_output", "call_id": call_id, "output": block.text})
            case Opaque(provider, item) if provider == _PROVIDER:
                if item["type"] == "message":
                    phase = item
                # With nothing stored, reasoning that has only an id cannot be looked up.
                elif item["type"] != "reasoning" or stored or item.get("encrypted_content") or item.get("content"):
                    items.append(item)
    while items and items[-1]["type"] == "reasoning":  # It is refused without the item that it led to.
        items.pop()
    return items


def _part(block: Block) -> dict[str, Any]:
    match block:
        case Text(text):
            return {"type": "input_text", "text": text}
        case Image(url, detail):
            return {"type": "input_image", "image_url": url, "detail": detail}
        case File(name=name):
            return {"type": "input_file", "filename": name, "file_data": data_url(block)}
    raise ModelError(f"the Responses API takes no {type(block).__name__.lower()}; send text instead", final=True)


class _EventReader:
    """Turns the events of one response into chunks."""

    def __init__(self) -> None:
        self._refused = False
        self._calls: dict[str, int] = {}  # The number of each call, by its item's id.
        self._streamed: set[int] = set()

    def read(self, event: dict[str, Any]) -> Iterator[Chunk]:
        match event.get("type", "error").removeprefix("response."):
            case "output_text.delta":
                yield Text(event["delta"])
            case "refusal.delta":
                self._refused = True
                yield Text(event["delta"])
            case "reasoning_summary_part.added" if event.get("summary_index"):
                yield Reasoning("\n\n")
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                yield Reasoning(event["delta"])
            case "function_call_arguments.delta" if event["delta"]:
                self._streamed.add(index := self._calls[event["item_id"]])
                yield CallPiece(index, event["delta"])
            case "output_item.added":
                yield from self._added(event["item"])
            case "output_item.done":
                yield from self._done(event["item"])
            case "completed" | "incomplete" | "failed" as status:
                yield from self._ended(status, event["response"])
            case "error":
                raise failed_in_stream(event.get("error") or event)

    def end(self, done: bool) -> Iterator[Chunk]:
        """Only the response's own last event shows that it is whole."""
        return iter(())

    def _added(self, item: dict[str, Any]) -> Iterator[Chunk]:
        if item["type"] == "function_call":
            index = self._calls[_key(item)] = len(self._calls)
            yield CallPiece(index, "", item["call_id"], item["name"])
        elif item["type"] == "message" and item.get("phase"):  # It labels the text that follows.
            yield Opaque(_PROVIDER, {"type": "message", "phase": item["phase"]})

    def _done(self, item: dict[str, Any]) -> Iterator[Chunk]:
        if item["type"] == "function_call":
            if _key(item) not in self._calls:
                yield from self._added(item)
            index, extra = self._calls[_key(item)], {name: item[name] for name in item if name not in _CALL_FIELDS}
            arguments = "" if index in self._streamed else item["arguments"]
            yield CallPiece(index, arguments, attached=Opaque(_PROVIDER, extra) if extra else None)
        elif item["type"] != "message":  # Reasoning, or a server-side tool.
            yield Opaque(_PROVIDER, item)

    def _ended(self, status: str, response: dict[str, Any]) -> Iterator[Chunk]:
        if usage := response.get("usage"):
            yield read_usage(usage, "input_tokens", "output_tokens")
        reason = (response.get("incomplete_details") or {}).get("reason")
        if status == "failed":
            raise failed_in_stream(response.get("error"))
        if reason in _FINISH_REASONS:
            yield Finish(_FINISH_REASONS[reason])
        elif reason or status == "incomplete":
            raise ModelError(f"the model stopped with {reason or status}", final=True)
        else:
            yield Finish("refusal" if self._refused else "stop")


def _key(call: dict[str, Any]) -> str:
    key: str = call.get("id") or call["call_id"]
    return key
