"""OpenAI's Chat Completions, and the many servers that speak it."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from typing import Any

from relay_actors.llm.adapters.files import data_url, unpacked
from relay_actors.llm.adapters.openai_sdk import OpenAIAdapter, failed_in_stream, read_usage
from relay_actors.llm.adapters.protocol import CallPiece, Chunk, Finish, FinishReason, Request
from relay_actors.llm.adapters.schemas import portable
from relay_actors.llm.errors import ModelError
from relay_actors.llm.messages import Audio, Block, File, Image, Message, Opaque, Reasoning, Text, ToolResult, to_json

_PROVIDER = "openai"
_CALL_FIELDS = {"index", "id", "type", "function"}
_SIGNATURE_FIELDS = ("extra_content", "provider_specific_fields")  # Gemini's and LiteLLM's, for a whole message.
_FINISH_REASONS: dict[str, FinishReason] = {"length": "length", "model_length": "length", "content_filter": "refusal"}


class OpenAIChat(OpenAIAdapter):
    """`options` go into every request. The SDK retries 429 and 5xx with backoff, `max_retries` times.

    Pass `client`, an `AsyncOpenAI`, for any other setting of the SDK; it stays yours to close.

    It reads the first choice only, and hands back `reasoning_content` and `reasoning_details`.
    """

    def _api(self) -> Any:
        return self._client.chat.completions

    def _reader(self) -> "_ChunkReader":
        return _ChunkReader()

    def _body(self, request: Request) -> dict[str, Any]:
        body = {"stream_options": {"include_usage": True}, **self._options, **_body(request)}
        if request.max_tokens:  # OpenAI's reasoning models refuse the older name, and other servers ignore the newer.
            is_openai = any(host in (self.base_url or "") for host in ("//api.openai.com/", ".azure.com/"))
            body["max_completion_tokens" if is_openai else "max_tokens"] = request.max_tokens
        return body

    def _advice(self, error: Exception) -> str:
        return " Use OpenAIResponses for this model." if "/v1/responses" in str(error) else ""


def _body(request: Request) -> dict[str, Any]:
    system = [{"role": "system", "content": request.system}] if request.system else []
    body: dict[str, Any] = {"messages": system + [wire for message in request.messages for wire in _messages(message)]}
    if request.tools:
        tools = map(portable, request.tools)
        functions = ({"name": t.name, "description": t.description, "parameters": t.parameters} for t in tools)
        body["tools"] = [{"type": "function", "function": function} for function in functions]
        if request.tool_name:
            body["tool_choice"] = {"type": "function", "function": {"name": request.tool_name}}
        elif request.tool_choice != "auto":
            body["tool_choice"] = request.tool_choice
    return body


def _messages(message: Message) -> list[dict[str, Any]]:
    if message.role == "tool":
        results = (block for block in message.content if isinstance(block, ToolResult))
        return [{"role": "tool", "tool_call_id": result.call_id, "content": result.text} for result in results]
    if message.role == "user":
        # Not every compatible server takes a list of parts, so plain text goes as a string.
        parts = [_part(unpacked(block)) for block in message.content]
        plain = all(part["type"] == "text" for part in parts)
        return [{"role": "user", "content": "\n\n".join(part["text"] for part in parts) if plain else parts}]
    if not message.calls:
        return [{"role": "assistant", "content": message.text}] if message.text else []
    wire: dict[str, Any] = {"role": "assistant", "content": message.text or None}
    wire["tool_calls"] = [
        call.attached_by(_PROVIDER)
        | {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": to_json(call.arguments)}}
        for call in message.calls
    ]
    for block in message.content:
        if isinstance(block, Opaque) and block.provider == _PROVIDER:
            wire |= block.data
    return [wire]


def _part(block: Block) -> dict[str, Any]:
    match block:
        case Text(text):
            return {"type": "text", "text": text}
        case Image(url, detail):
            return {"type": "image_url", "image_url": {"url": url, "detail": detail}}
        case File(name=name):
            return {"type": "file", "file": {"filename": name, "file_data": data_url(block)}}
        case Audio(data, format):
            return {"type": "input_audio", "input_audio": {"data": b64encode(data).decode(), "format": format}}
    raise ModelError(f"a user message cannot hold {type(block).__name__}", final=True)


class _ChunkReader:
    """Turns the data of one response into chunks, allowing for the habits of compatible servers."""

    def __init__(self) -> None:
        self._finish: FinishReason | None = None
        self._refused = False
        self._ids: list[str] = []
        self._indexes: dict[int | None, int] = {}
        self._reasoning_content: list[str] = []
        self._reasoning_details: list[dict[str, Any]] = []
        self._for_the_message: dict[str, Any] = {}
        self._for_calls: dict[int, dict[str, Any]] = {}

    def end(self, done: bool) -> Iterator[Chunk]:
        kept = {"reasoning_content": "".join(self._reasoning_content), "reasoning_details": self._reasoning_details}
        kept = {name: value for name, value in kept.items() if value} | self._for_the_message
        if kept and self._ids:  # Servers that use these fields want them back beside the calls.
            yield Opaque(_PROVIDER, kept)
        if self._finish or done:
            yield Finish("refusal" if self._refused else self._finish or "stop")

    def read(self, chunk: dict[str, Any]) -> Iterator[Chunk]:
        if usage := chunk.get("usage"):
            yield read_usage(usage, "prompt_tokens", "completion_tokens")
        if error := chunk.get("error"):
            raise failed_in_stream(error)
        for choice in chunk.get("choices") or ():
            if choice.get("index"):
                continue
            yield from self._delta(choice.get("delta") or {})
            if (reason := choice.get("finish_reason")) in ("error", "insufficient_system_resource"):
                raise failed_in_stream(reason)
            if reason:
                self._finish = _FINISH_REASONS.get(reason, "stop")

    def _delta(self, delta: dict[str, Any]) -> Iterator[Chunk]:
        if thought := delta.get("reasoning_content"):
            self._reasoning_content.append(thought)
        if thought := thought or delta.get("reasoning"):
            yield Reasoning(thought)
        for detail in delta.get("reasoning_details") or ():
            self._add_detail(detail)
        self._for_the_message |= {name: delta[name] for name in _SIGNATURE_FIELDS if delta.get(name)}
        content = delta.get("content") or ()
        parts: Sequence[dict[str, Any]] = [{"text": content}] if isinstance(content, str) else content
        for part in parts:
            yield from (Reasoning(inner.get("text", "")) for inner in part.get("thinking", ()))
            if text := part.get("text"):
                yield Text(text)
        if refusal := delta.get("refusal"):
            self._refused = True
            yield Text(refusal)
        yield from map(self._call, delta.get("tool_calls") or ())

    def _add_detail(self, detail: dict[str, Any]) -> None:
        """OpenRouter streams a block's text in pieces and its signature last, and wants the block back whole."""
        last = self._reasoning_details[-1] if self._reasoning_details else {}
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
        if field and not last.get("signature") and all(last.get(key) == detail.get(key) for key in ("type", "index")):
            text = (last.get(field) or "") + (detail.get(field) or "")
            last |= {name: value for name, value in detail.items() if value} | {field: text}
        else:
            self._reasoning_details.append(dict(detail))

    def _call(self, delta: dict[str, Any]) -> CallPiece:
        # Some servers repeat the id and name in each delta; others give every call the same index, or none.
        function, call_id, slot = delta.get("function") or {}, delta.get("id") or "", delta.get("index")
        name, arguments = function.get("name") or "", function.get("arguments") or ""
        arguments = arguments if isinstance(arguments, str) else to_json(arguments)
        index = self._indexes.get(slot)
        if index is not None and not (name and call_id and call_id != self._ids[index]):
            return CallPiece(index, arguments, attached=self._attached(index, delta))
        index = self._indexes[slot] = len(self._ids)
        self._ids.append(call_id)
        return CallPiece(index, arguments, call_id, name, self._attached(index, delta))

    def _attached(self, index: int, delta: dict[str, Any]) -> Opaque | None:
        if not (extra := {name: value for name, value in delta.items() if name not in _CALL_FIELDS and value}):
            return None
        self._for_calls[index] = self._for_calls.get(index, {}) | extra
        return Opaque(_PROVIDER, self._for_calls[index])
