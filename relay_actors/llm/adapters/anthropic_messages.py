"""Anthropic's Messages API."""

import json
import re
from base64 import b64encode
from collections.abc import AsyncGenerator, Iterator
from typing import Any

from relay_actors import Usage
from relay_actors.llm.adapters.protocol import CallPiece, Chunk, Finish, FinishReason, Raw, Request
from relay_actors.llm.adapters.sdk import SdkAdapter, keywords_for
from relay_actors.llm.errors import ModelError, require
from relay_actors.llm.messages import Audio, Block, File, Image, Opaque, Reasoning, Text, ToolCall, ToolResult

_PROVIDER = "anthropic"
# After any other reason, such as a full context window, the reply can be neither used nor continued.
_FINISH_REASONS: dict[str, FinishReason] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "stop",
    "max_tokens": "length",
    "refusal": "refusal",
    "pause_turn": "pause",
}


class AnthropicMessages(SdkAdapter):
    """`options` go into every request. The SDK retries 429 and 5xx with backoff, `max_retries` times.

    Pass `client`, an `AsyncAnthropic`, for any other setting of the SDK; it stays yours to close.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        max_tokens: int = 8192,
        max_retries: int = 4,
        prefill: bool = False,
        client: Any = None,
        **options: Any,
    ) -> None:
        self.model, self.prefill, self.reports_cost = model, prefill, False
        sdk = require("anthropic", extra="anthropic")
        self._errors = (sdk.APIError, require("httpx2", extra="anthropic").HTTPError, json.JSONDecodeError)
        super().__init__(
            client, lambda: sdk.AsyncAnthropic(base_url=base_url, api_key=api_key, max_retries=max_retries)
        )
        self.max_tokens = max_tokens
        given = {name: value for name, value in options.items() if value is not None}
        self._options = keywords_for(self._client.messages.create, {"max_tokens": max_tokens, **given})

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        """See `Adapter.stream`."""
        reader = _EventReader()
        try:
            async with await self._client.messages.create(stream=True, **self._body(request)) as events:
                async for event in events:
                    for chunk in reader.read(event.to_dict(mode="json", warnings=False)):
                        yield chunk
        except self._errors as error:
            status = getattr(error, "status_code", None)
            raise ModelError(f"{self.model}: {error}", None if status == 200 else status) from error

    def _body(self, request: Request) -> dict[str, Any]:
        body = {"model": self.model, **self._options, "messages": []}
        for message in request.messages:
            if content := [wire for block in message.content if (wire := _block(block))]:
                role = "assistant" if message.role == "assistant" else "user"
                body["messages"].append({"role": role, "content": content})
        if request.system:
            body["system"] = request.system
        if request.tools:
            tools = [
                {"name": t.name, "description": t.description, "input_schema": t.parameters} for t in request.tools
            ]
            body["tools"] = [*self._options.get("tools", ()), *tools]
            thinks = self._options.get("thinking", {}).get("type", "disabled") != "disabled"
            if request.tool_choice == "none":
                body["tool_choice"] = {"type": "none"}
            elif request.tool_choice == "required" and not thinks:  # The API refuses to force a thinking model.
                body["tool_choice"] = {"type": "tool", "name": name} if (name := request.tool_name) else {"type": "any"}
        return body


def _block(block: Block) -> dict[str, Any] | None:
    match block:
        case Text(text) if text.strip():
            return {"type": "text", "text": text}
        case Image(url) if url.startswith("data:"):
            header, _, encoded = url.partition(",")
            return {"type": "image", "source": _base64(header.removeprefix("data:").split(";")[0], encoded)}
        case Image(url):
            return {"type": "image", "source": {"type": "url", "url": url}}
        case File(data, media_type, name) if media_type.startswith("text/"):
            source = {"type": "text", "media_type": "text/plain", "data": data.decode(errors="replace")}
            return {"type": "document", "title": name, "source": source}
        case File(data, media_type, name):
            return {"type": "document", "title": name, "source": _base64(media_type, b64encode(data).decode())}
        case Audio():
            raise ModelError("Anthropic's models take no audio; send a transcript")
        case ToolCall(id, name, arguments):
            return {"type": "tool_use", "id": _legal_id(id), "name": name, "input": arguments}
        case ToolResult(call_id):
            answer = {"content": block.text, "is_error": not block.success}
            return {"type": "tool_result", "tool_use_id": _legal_id(call_id), **answer}
        case Opaque(provider, original) if provider == _PROVIDER:
            return original
    return None


def _legal_id(call_id: str) -> str:
    """A history begun with another provider may have ids that this one refuses."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", call_id)


def _base64(media_type: str, data: str) -> dict[str, str]:
    return {"type": "base64", "media_type": media_type, "data": data}


class _EventReader:
    """Turns the events of one response into chunks."""

    def __init__(self) -> None:
        self._usage: dict[str, Any] = {}
        self._kept: dict[int, dict[str, Any]] = {}  # Open blocks that must go back whole.

    def read(self, event: dict[str, Any]) -> Iterator[Chunk]:
        yield Raw(event)
        match event:
            case {"type": "message_start", "message": {"usage": usage}}:
                yield self._count(usage)
            case {"type": "content_block_start", "index": index, "content_block": block}:
                yield from self._start(index, block)
            case {"type": "content_block_delta", "index": index, "delta": delta}:
                yield from self._delta(index, delta)
            case {"type": "content_block_stop", "index": index} if index in self._kept:
                block = self._kept.pop(index)
                if written := block.pop("partial_json", ""):
                    block["input"] = json.loads(written)
                yield Opaque(_PROVIDER, block)
            case {"type": "message_delta", "delta": delta}:
                yield self._count(event.get("usage") or {})
                if (reason := delta.get("stop_reason")) in _FINISH_REASONS:
                    yield Finish(_FINISH_REASONS[reason])
                elif reason:
                    raise ModelError(f"the model stopped with {reason}")

    def _start(self, index: int, block: dict[str, Any]) -> Iterator[Chunk]:
        if block["type"] == "text":
            yield Text(block.get("text", ""))
        elif block["type"] == "tool_use":
            yield CallPiece(index, json.dumps(block["input"]) if block.get("input") else "", block["id"], block["name"])
        else:
            self._kept[index] = dict(block)

    def _delta(self, index: int, delta: dict[str, Any]) -> Iterator[Chunk]:
        if index in self._kept:
            for field in delta.keys() & {"thinking", "signature", "partial_json"}:
                self._kept[index][field] = (self._kept[index].get(field) or "") + delta[field]
            if "thinking" in delta:
                yield Reasoning(delta["thinking"])
        elif "text" in delta:
            yield Text(delta["text"])
        elif "partial_json" in delta:
            yield CallPiece(index, delta["partial_json"])

    def _count(self, update: dict[str, Any]) -> Usage:
        self._usage |= {name: count for name, count in update.items() if count is not None}
        usage = self._usage
        cached = usage.get("cache_read_input_tokens", 0)
        return Usage(
            # Anthropic counts the cache's tokens beside the input; Usage counts them as part of it.
            input_tokens=usage.get("input_tokens", 0) + cached + usage.get("cache_creation_input_tokens", 0),
            output_tokens=usage.get("output_tokens", 0),
            cached_tokens=cached,
            reasoning_tokens=usage.get("output_tokens_details", {}).get("thinking_tokens") or 0,
        )
