"""Anthropic's Messages API."""

import json
import re
from base64 import b64encode
from collections.abc import AsyncGenerator, Iterator
from typing import Any

from relay_actors import Usage
from relay_actors.llm.adapters import files
from relay_actors.llm.adapters.anthropic_prefix import THINKING, Prefix
from relay_actors.llm.adapters.protocol import CallPiece, Chunk, Finish, FinishReason, Raw, Request, ToolSpec
from relay_actors.llm.adapters.schemas import argument_aliases, portable, renamed
from relay_actors.llm.adapters.sdk import SdkAdapter, keywords_for
from relay_actors.llm.errors import ModelError, require
from relay_actors.llm.messages import Audio, Block, File, Image, Message, Opaque, Reasoning, Text, ToolCall, ToolResult

_Aliases = dict[str, dict[str, str]]  # For each tool, the names under which the model sees some of its arguments.

_PROVIDER = "anthropic"
_CALL_FIELDS = {"type", "id", "name", "input"}
# Later models think unasked, and refuse a request that forces a tool.
_CAN_BE_FORCED = re.compile(r"claude-(3|[a-z]+-4)\b")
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

    - `Audio`, and a `File` that is no PDF, picture or text, is a `ModelError`.
    - Signed and redacted thinking is handed back. Server-side `tools=` are kept in the history, and `pause_turn` is
      resumed.
    - `max_tokens` is 32,000 by default, and includes thinking.
    - Only Claude 3 and 4 are forced to call a tool, and only without `thinking`. For the others, a typed result that
      comes as text is read from the text.
    - Claude refuses a thinking block once the system prompt, the tools or an earlier message has changed. Such blocks
      are left out, so after compaction or a new prompt the model keeps the conversation but not its earlier thoughts.
    - The tools and the system prompt are cached, and so are the messages unless they are a lone question.
      `cache_control=None` turns that off, and `cache_control={"type": "ephemeral", "ttl": "1h"}` keeps them longer.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        max_tokens: int = 32_000,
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
        options = {"cache_control": {"type": "ephemeral"}} | options
        given = {name: value for name, value in options.items() if value is not None}
        self._cache_control = given.pop("cache_control", None)
        self._options = keywords_for(self._client.messages.create, {"max_tokens": max_tokens, **given})

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        """See `Adapter.stream`."""
        specs = [portable(tool) for tool in request.tools]
        aliases = {spec.name: argument_aliases(spec) for spec in specs}
        tools = [*self._options.get("tools", ()), *(_tool(spec, aliases[spec.name]) for spec in specs)]
        prefix = Prefix(request.system, tools)
        messages = [wire for message in request.messages if (wire := _message(message, aliases, prefix))["content"]]
        reader = _EventReader(aliases, prefix)
        try:
            async with await self._client.messages.create(
                stream=True, **self._body(request, tools, messages)
            ) as events:
                async for event in events:
                    for chunk in reader.read(event.to_dict(mode="json", warnings=False)):
                        yield chunk
        except self._errors as error:
            status = getattr(error, "status_code", None)
            raise ModelError(f"{self.model}: {error}", None if status == 200 else status) from error

    def _body(self, request: Request, tools: list[Any], messages: list[Any]) -> dict[str, Any]:
        body = {"model": self.model, **self._options, "messages": messages}
        cache = {"cache_control": self._cache_control} if self._cache_control else {}
        if request.system:  # Marked by itself, since other conversations begin with the same tools and prompt.
            body["system"] = [{"type": "text", "text": request.system, **cache}]
        # A write to the cache costs extra, which a lone question would never earn back.
        if len(messages) > 1 or (request.tools and not request.tool_name):
            body |= cache
        if request.tools:
            body["tools"] = tools
            thinks = self._options.get("thinking", {}).get("type", "disabled") != "disabled"
            if request.tool_choice == "none":
                body["tool_choice"] = {"type": "none"}
            elif request.tool_choice == "required" and _CAN_BE_FORCED.search(self.model) and not thinks:
                body["tool_choice"] = {"type": "tool", "name": name} if (name := request.tool_name) else {"type": "any"}
        return body


def _tool(spec: ToolSpec, aliases: dict[str, str]) -> dict[str, Any]:
    schema = dict(spec.parameters)
    if aliases:
        schema["properties"] = renamed(schema["properties"], aliases)
        schema["required"] = [aliases.get(name, name) for name in schema.get("required", ())]
    return {"name": spec.name, "description": spec.description, "input_schema": schema}


def _message(message: Message, aliases: _Aliases, prefix: Prefix) -> dict[str, Any]:
    """It is added to `prefix`, and its thinking is left out unless it was written after just that."""
    role = "assistant" if message.role == "assistant" else "user"
    blocks = [(block, wire) for block in message.content if (wire := _block(block, aliases))]
    while blocks and blocks[-1][1]["type"] in THINKING:  # A reply that was cut off in thought is refused.
        blocks.pop()
    if not blocks and message.role == "user":  # Blank text is refused too, and so is a request with no question.
        blocks = [(Text(""), {"type": "text", "text": "(empty message)"})]
    content = []
    for block, wire in blocks:
        if not (isinstance(block, Opaque) and wire["type"] in THINKING and block.prefix != prefix.digest):
            prefix.add(role, wire)
            content.append(wire)
    return {"role": role, "content": content}


def _block(block: Block, aliases: _Aliases) -> dict[str, Any] | None:
    match block:
        case Text(text) if text.strip():
            return {"type": "text", "text": text}
        case Image(url) if url.startswith("data:"):
            header, _, encoded = url.partition(",")
            return {"type": "image", "source": _base64(header.removeprefix("data:").split(";")[0], encoded)}
        case Image(url):
            return {"type": "image", "source": {"type": "url", "url": url}}
        case File():
            return _file(block)
        case Audio():
            raise ModelError("Anthropic's models take no audio; send a transcript", final=True)
        case ToolCall(id, name, arguments):
            call = {"id": _legal_id(id), "name": name, "input": renamed(arguments, aliases.get(name, {}))}
            return {"type": "tool_use", **call, **block.attached_by(_PROVIDER)}
        case ToolResult(call_id):
            answer = {"content": block.text, "is_error": not block.success}
            return {"type": "tool_result", "tool_use_id": _legal_id(call_id), **answer}
        case Opaque(provider, original) if provider == _PROVIDER:
            return original
    return None


def _file(file: File) -> dict[str, Any]:
    if (text := files.text_of(file)) is not None:
        source = {"type": "text", "media_type": "text/plain", "data": text or "(empty file)"}
        return {"type": "document", "title": file.name, "source": source}
    source = _base64(media_type := files.media_type_of(file), b64encode(file.data).decode())
    if media_type.startswith("image/"):
        return {"type": "image", "source": source}
    if media_type != files.PDF:
        advice = "convert it to text or a PDF"
        raise ModelError(f"Anthropic's models cannot read {file.name}, of type {media_type}; {advice}", final=True)
    return {"type": "document", "title": file.name, "source": source}


def _legal_id(call_id: str) -> str:
    """A history begun with another provider may have ids that this one refuses."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", call_id)


def _base64(media_type: str, data: str) -> dict[str, str]:
    return {"type": "base64", "media_type": media_type, "data": data}


class _EventReader:
    """Turns the events of one response into chunks."""

    def __init__(self, aliases: _Aliases, prefix: Prefix) -> None:
        self._aliases, self._prefix = aliases, prefix
        self._usage: dict[str, Any] = {}
        self._open: dict[int, dict[str, Any]] = {}
        self._deltas: dict[int, dict[str, list[str]]] = {}  # Of each open block, by field.

    def read(self, event: dict[str, Any]) -> Iterator[Chunk]:
        yield Raw(event)
        match event:
            case {"type": "message_start", "message": {"usage": usage}}:
                yield self._count(usage)
            case {"type": "content_block_start", "index": index, "content_block": block}:
                yield from self._start(index, block)
            case {"type": "content_block_delta", "index": index, "delta": delta}:
                yield from self._delta(index, delta)
            case {"type": "content_block_stop", "index": index} if index in self._open:
                yield from self._stop(index)
            case {"type": "message_delta", "delta": delta}:
                yield self._count(event.get("usage") or {})
                for index in [index for index, block in self._open.items() if block["type"] == "tool_use"]:
                    yield from self._stop(index)  # The output limit has cut it off.
                if (reason := delta.get("stop_reason")) in _FINISH_REASONS:
                    yield Finish(_FINISH_REASONS[reason])
                elif reason:
                    raise ModelError(f"the model stopped with {reason}", final=reason != "server_timeout")

    def _start(self, index: int, block: dict[str, Any]) -> Iterator[Chunk]:
        self._open[index], self._deltas[index] = dict(block), {}
        if block["type"] == "text":
            yield Text(block.get("text", ""))
        elif block["type"] == "tool_use":
            extra = {name: value for name, value in block.items() if name not in _CALL_FIELDS}
            yield CallPiece(index, "", block["id"], block["name"], Opaque(_PROVIDER, extra) if extra else None)
            if block.get("input"):
                yield from self._delta(index, {"partial_json": json.dumps(block["input"])})

    def _delta(self, index: int, delta: dict[str, Any]) -> Iterator[Chunk]:
        if (block := self._open.get(index)) is None:
            raise ModelError(f"the provider sent more of block {index}, which is not open")
        for field in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
            self._deltas[index].setdefault(field, []).append(delta[field])
        if "thinking" in delta:
            yield Reasoning(delta["thinking"])
        elif "text" in delta:
            yield Text(delta["text"])
        elif "partial_json" in delta and block["type"] == "tool_use" and not self._aliases.get(block["name"]):
            yield CallPiece(index, delta["partial_json"])

    def _stop(self, index: int) -> Iterator[Chunk]:
        block, deltas = self._open.pop(index), self._deltas.pop(index)
        written = "".join(deltas.pop("partial_json", ()))
        block |= {field: (block.get(field) or "") + "".join(pieces) for field, pieces in deltas.items()}
        if block["type"] == "tool_use":
            yield from self._end_call(index, block, written)
        elif block["type"] != "text":
            block |= {"input": json.loads(written)} if written else {}
            yield Opaque(_PROVIDER, block, self._prefix.digest if block["type"] in THINKING else "")
        elif not block.get("text", "").strip():
            return
        self._prefix.add("assistant", block)

    def _end_call(self, index: int, block: dict[str, Any], written: str) -> Iterator[Chunk]:
        """Arguments that have aliases were held back, to go on under their own names."""
        aliases = self._aliases.get(block["name"])
        try:
            block["input"] = json.loads(written or "{}")
        except (ValueError, RecursionError):  # The harness judges it.
            block["input"] = written
        if aliases and isinstance(block["input"], dict):
            written = json.dumps(renamed(block["input"], {alias: name for name, alias in aliases.items()}))
        if aliases:
            yield CallPiece(index, written)

    def _count(self, update: dict[str, Any]) -> Usage:
        self._usage |= {name: count for name, count in update.items() if count is not None}
        usage = self._usage
        cached, written = usage.get("cache_read_input_tokens", 0), usage.get("cache_creation_input_tokens", 0)
        return Usage(
            # Anthropic counts the cache's tokens beside the input; Usage counts them as part of it.
            input_tokens=usage.get("input_tokens", 0) + cached + written,
            output_tokens=usage.get("output_tokens", 0),
            cached_tokens=cached,
            cache_write_tokens=written,
            reasoning_tokens=usage.get("output_tokens_details", {}).get("thinking_tokens") or 0,
        )
