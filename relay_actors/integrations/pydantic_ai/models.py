"""The model that a step's request is sent through: metered, and streamed for those who watch."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, cast

from pydantic_ai import RunContext
from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    ModelResponseStreamEvent,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ThinkingPart,
    ThinkingPartDelta,
)
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RequestUsage

from relay_actors import Usage

from ..frameworks.requests import LiveRequest, RunningStep


class MeteredModel(WrapperModel):
    def __init__(self, wrapped: Model, step: RunningStep, stream: bool) -> None:
        super().__init__(wrapped)
        self._step, self._streams = step, stream and step.speaks and _streams_alike(wrapped)

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        if self._streams:
            async with self.request_stream(messages, model_settings, model_request_parameters) as stream:
                async for _ in stream:
                    pass
            return stream.get()
        async with self._metered(messages, model_settings, model_request_parameters) as (request, settings):
            response = await self.wrapped.request(messages, settings, model_request_parameters)
            _note(request, response)
        return response

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncIterator[StreamedResponse]:
        async with (
            self._metered(messages, model_settings, model_request_parameters) as (request, settings),
            self.wrapped.request_stream(messages, settings, model_request_parameters, run_context) as stream,
        ):
            try:
                yield cast(StreamedResponse, _Tapped(stream, request))
            finally:
                with suppress(Exception):  # A broken stream is paid for too, if it got as far as to say how much.
                    _note(request, stream.get())

    @asynccontextmanager
    async def _metered(
        self, messages: list[ModelMessage], settings: ModelSettings | None, parameters: ModelRequestParameters
    ) -> AsyncIterator[tuple[LiveRequest, ModelSettings | None]]:
        model = _first_choice(self.wrapped)
        cap = (settings or {}).get("max_tokens") or (model.settings or {}).get("max_tokens")
        prompt = [message.parts for message in messages], parameters
        async with self._step.request(model.model_name, prompt, cap=cap, provider=model.base_url) as request:
            if cap is None and request.meter.max_output_tokens:
                settings = {**(settings or {}), "max_tokens": request.meter.max_output_tokens}
            yield request, settings


class _Tapped:
    """A stream whose text is also written to the log."""

    def __init__(self, stream: StreamedResponse, request: LiveRequest) -> None:
        self._stream, self._request = stream, request

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    async def __aiter__(self) -> AsyncIterator[ModelResponseStreamEvent]:
        async for event in self._stream:
            match event:
                case (
                    PartStartEvent(part=TextPart(content=text))
                    | PartDeltaEvent(delta=TextPartDelta(content_delta=text))
                ):
                    self._request.delta(text)
                case (
                    PartStartEvent(part=ThinkingPart(content=text))
                    | PartDeltaEvent(delta=ThinkingPartDelta(content_delta=str(text)))
                ):
                    self._request.delta(text, "reasoning.delta")
            yield event


def _usage_of(usage: RequestUsage) -> Usage:
    return Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cached_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        reasoning_tokens=usage.output_reasoning_tokens,
        usd=float(usage.cost or 0),
    )


def _note(request: LiveRequest, response: ModelResponse) -> None:
    usage = response.usage
    if usage.cost is None and not request.meter.price:
        with suppress(LookupError, AssertionError):  # It knows which of several models answered, and its cache's rates.
            usage = RequestUsage(**{**vars(usage), "cost": response.cost().total_price})
    request.meter.report(_usage_of(usage))
    request.text = "".join(part.content for part in response.parts if isinstance(part, TextPart))


def _streams_alike(model: Model) -> bool:
    """Whether it can stream, and then does what it would have done. A fallback cannot take back a stream."""
    while isinstance(model, WrapperModel):
        model = model.wrapped
    if isinstance(model, FunctionModel):
        return model.stream_function is not None
    return not isinstance(model, FallbackModel) and type(model).request_stream is not Model.request_stream


def _first_choice(model: Model) -> Model:
    return _first_choice(model.models[0]) if isinstance(model, FallbackModel) else model
