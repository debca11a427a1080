"""OpenAI's Chat Completions, and the many servers that speak it."""

import json
from base64 import b64encode
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from typing import Any

from relay_actors import Usage
from relay_actors.llm.adapters.protocol import CallPiece, Chunk, Finish, FinishReason, Raw, Request
from relay_actors.llm.adapters.sdk import SdkAdapter, keywords_for
from relay_actors.llm.errors import ModelError, require
from relay_actors.llm.messages import Audio, Block, File, Image, Message, Opaque, Reasoning, Text, ToolResult, to_json

_PROVIDER = "openai"
_FINISH_REASONS: dict[str, FinishReason] = {"length": "length", "model_length": "length", "content_filter": "refusal"}


class OpenAIChat(SdkAdapter):
    """`options` go into every request. The SDK retries 429 and 5xx with backoff, `max_retries` times.

    Pass `client`, an `AsyncOpenAI`, for any other setting of the SDK; it stays yours to close.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        max_retries: int = 4,
        prefill: bool = False,
        client: Any = None,
        **options: Any,
    ) -> None:
        self.model, self.prefill = model, prefill
        sdk = require("openai", extra="openai")
        self._errors = (sdk.APIError, require("httpx2", extra="openai").HTTPError)
        super().__init__(client, lambda: sdk.AsyncOpenAI(base_url=base_url, api_key=api_key, max_retries=max_retries))
        # Some servers of the same protocol do, which only a reply can show.
        self.reports_cost = "//api.openai.com/" not in str(getattr(self._client, "base_url", ""))
        self.max_tokens = options.get("max_completion_tokens") or options.get("max_tokens")
        self._options = keywords_for(self._client.chat.completions.create, options)

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        """See `Adapter.stream`."""
        body = {"stream_options": {"include_usage": True}, **self._options, **_body(request)}
        if request.max_tokens:  # OpenAI's reasoning models refuse the older name, and other servers ignore the newer.
            is_openai = any(host in (self.base_url or "") for host in ("//api.openai.com/", ".azure.com/"))
            body["max_completion_tokens" if is_openai else "max_tokens"] = request.max_tokens
        reader = _ChunkReader()
        try:
            # The SDK's own iterator hides [DONE], the only sign that a reply without a finish reason is whole.
            create = self._client.chat.completions.with_streaming_response.create
            async with create(model=self.model, stream=True, **body) as response:
                async for data in _event_data(response.iter_bytes()):
                    for chunk in reader.read(data):
                        yield chunk
        except self._errors as error:
            raise ModelError(f"{self.model}: {error}", getattr(error, "status_code", None)) from error
        for chunk in reader.end():
            yield chunk


def _body(request: Request) -> dict[str, Any]:
    system = [{"role": "system", "content": request.system}] if request.system else []
    body: dict[str, Any] = {"messages": system + [wire for message in request.messages for wire in _messages(message)]}
    if request.tools:
        functions = ({"name": t.name, "description": t.description, "parameters": t.parameters} for t in request.tools)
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
        plain = all(isinstance(block, Text) for block in message.content)
        parts = [_part(block) for block in message.content]
        return [{"role": "user", "content": "\n\n".join(part["text"] for part in parts) if plain else parts}]
    if not message.calls:
        return [{"role": "assistant", "content": message.text}] if message.text else []
    wire: dict[str, Any] = {"role": "assistant", "content": message.text or None}
    wire["tool_calls"] = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": to_json(call.arguments)}}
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
        case File(data, media_type, name):
            url = f"data:{media_type};base64,{b64encode(data).decode()}"
            return {"type": "file", "file": {"filename": name, "file_data": url}}
        case Audio(data, format):
            return {"type": "input_audio", "input_audio": {"data": b64encode(data).decode(), "format": format}}
    raise ModelError(f"a user message cannot hold {type(block).__name__}")


async def _event_data(body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """The data of each server-sent event. Lines are split as bytes, since JSON may hold Unicode's other line breaks."""
    unfinished = b""
    data: list[bytes] = []
    async for received in body:
        *lines, unfinished = (unfinished + received).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                data.append(line[5:].strip())
            elif not line.strip():
                if any(data):
                    yield b"\n".join(data)
                data = []
    if b"[DONE]" in (*data, unfinished.removeprefix(b"data:").strip()):
        yield b"[DONE]"


class _ChunkReader:
    """Turns the data of one response into chunks, allowing for the habits of compatible servers."""

    def __init__(self) -> None:
        self._finish: FinishReason | None = None
        self._refused = False
        self._ids: list[str] = []
        self._indexes: dict[int | None, int] = {}
        self._reasoning_content: list[str] = []

    def read(self, data: bytes) -> Iterator[Chunk]:
        if data == b"[DONE]":
            self._finish = self._finish or "stop"
            return
        try:
            chunk = json.loads(data)
            yield Raw(chunk)
            yield from self._chunk(chunk)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ModelError(f"the provider sent a chunk that cannot be read: {data[:200]!r}") from error

    def end(self) -> Iterator[Chunk]:
        if self._reasoning_content and self._ids:  # Servers that use this field want it back beside the calls.
            yield Opaque(_PROVIDER, {"reasoning_content": "".join(self._reasoning_content)})
        if self._finish:
            yield Finish("refusal" if self._refused else self._finish)

    def _chunk(self, chunk: dict[str, Any]) -> Iterator[Chunk]:
        if usage := chunk.get("usage"):
            yield _usage(usage)
        if error := chunk.get("error"):
            message = error.get("message", error) if isinstance(error, dict) else error
            raise ModelError(f"the provider failed in mid-stream: {message}")
        for choice in chunk.get("choices") or ():
            if choice.get("index"):
                continue
            yield from self._delta(choice.get("delta") or {})
            if (reason := choice.get("finish_reason")) in ("error", "insufficient_system_resource"):
                raise ModelError(f"the provider failed in mid-stream: {reason}")
            if reason:
                self._finish = _FINISH_REASONS.get(reason, "stop")

    def _delta(self, delta: dict[str, Any]) -> Iterator[Chunk]:
        if thought := delta.get("reasoning_content"):
            self._reasoning_content.append(thought)
        if thought := thought or delta.get("reasoning"):
            yield Reasoning(thought)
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

    def _call(self, delta: dict[str, Any]) -> CallPiece:
        # Some servers repeat the id and name in each delta; others give every call the same index, or none.
        function, call_id, slot = delta.get("function") or {}, delta.get("id") or "", delta.get("index")
        name, arguments = function.get("name") or "", function.get("arguments") or ""
        arguments = arguments if isinstance(arguments, str) else to_json(arguments)
        index = self._indexes.get(slot)
        if index is not None and not (name and call_id and call_id != self._ids[index]):
            return CallPiece(index, arguments)
        self._indexes[slot] = len(self._ids)
        self._ids.append(call_id)
        return CallPiece(self._indexes[slot], arguments, call_id, name)


def _usage(usage: dict[str, Any]) -> Usage:
    return Usage(
        input_tokens=usage.get("prompt_tokens") or 0,
        output_tokens=usage.get("completion_tokens") or 0,
        cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
        reasoning_tokens=(usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0,
        usd=float(cost) if isinstance(cost := usage.get("cost"), int | float) else 0.0,
    )
