"""What OpenAI's two APIs have in common: the client, and a stream of server-sent events."""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from typing import Any, Protocol

from relay_actors import Usage
from relay_actors.llm.adapters.protocol import Chunk, Raw, Request
from relay_actors.llm.adapters.sdk import SdkAdapter, keywords_for
from relay_actors.llm.errors import ModelError, require

_OUTPUT_CAPS = ("max_output_tokens", "max_completion_tokens", "max_tokens")


class EventReader(Protocol):
    """Turns the events of one response into chunks."""

    def read(self, event: dict[str, Any]) -> Iterator[Chunk]: ...

    def end(self, done: bool) -> Iterator[Chunk]:
        """The stream has ended, with [DONE] if `done`."""


class OpenAIAdapter(SdkAdapter):
    """A subclass names its API, writes a request's body and reads the events."""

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
        self.reports_cost = "//api.openai.com/" not in (self.base_url or "")
        self.max_tokens: int | None = next(filter(None, map(options.get, _OUTPUT_CAPS)), None)
        self._options = keywords_for(self._api().create, options)

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        """See `Adapter.stream`."""
        reader, done = self._reader(), False
        try:
            # The SDK's own iterator hides [DONE], the only sign that a reply without a finish reason is whole.
            create = self._api().with_streaming_response.create
            async with create(model=self.model, stream=True, **self._body(request)) as response:
                async for data in _event_data(response.iter_bytes()):
                    done |= data == b"[DONE]"
                    for chunk in () if data == b"[DONE]" else _read(reader, data):
                        yield chunk
        except self._errors as error:
            raise ModelError(
                f"{self.model}: {error}{self._advice(error)}", getattr(error, "status_code", None)
            ) from error
        for chunk in reader.end(done):
            yield chunk

    def _api(self) -> Any:
        raise NotImplementedError

    def _body(self, request: Request) -> dict[str, Any]:
        raise NotImplementedError

    def _reader(self) -> EventReader:
        raise NotImplementedError

    def _advice(self, error: Exception) -> str:
        return ""


def read_usage(usage: dict[str, Any], input: str, output: str) -> Usage:
    """The two APIs differ only in their names for the `input` and `output` tokens."""
    of_input, of_output = usage.get(f"{input}_details") or {}, usage.get(f"{output}_details") or {}
    return Usage(
        input_tokens=usage.get(input) or 0,
        output_tokens=usage.get(output) or 0,
        cached_tokens=of_input.get("cached_tokens") or 0,
        cache_write_tokens=of_input.get("cache_write_tokens") or 0,
        reasoning_tokens=of_output.get("reasoning_tokens") or 0,
        usd=float(cost) if isinstance(cost := usage.get("cost"), int | float) else 0.0,  # OpenRouter gives one.
    )


def failed_in_stream(error: Any) -> ModelError:
    details = error if isinstance(error, dict) else {}
    final = details.get("code") in ("context_length_exceeded", "insufficient_quota", "invalid_prompt")
    return ModelError(f"the provider failed in mid-stream: {details.get('message', error)}", final=final)


def _read(reader: EventReader, data: bytes) -> Iterator[Chunk]:
    try:
        event = json.loads(data)
        yield Raw(event)
        yield from reader.read(event)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ModelError(f"the provider sent a chunk that cannot be read: {data[:200]!r}") from error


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
