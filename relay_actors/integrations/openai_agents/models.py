"""A model whose requests are steps. The runner gets whole responses; the step streams, for those who watch."""

from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

import agents
from agents import Model, ModelBehaviorError, ModelProvider, ModelResponse, ModelSettings
from openai.types.responses import Response
from pydantic import TypeAdapter

from relay_actors import Usage

from ..frameworks.recorder import Recorder, in_step
from ..frameworks.requests import LiveRequest, RunningStep, running_step
from .transcript import Transcript, as_items

USAGE = TypeAdapter(agents.Usage)
_REASONING = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")


class RecordedModel(Model):
    def __init__(self, wrapped: Model, recorder: Recorder, transcript: Transcript) -> None:
        self._wrapped, self._recorder, self._transcript = wrapped, recorder, transcript

    def __getattr__(self, name: str) -> Any:
        return getattr(self._wrapped, name)

    def get_default_model_settings(self) -> ModelSettings | None:
        return self._wrapped.get_default_model_settings()

    def get_retry_advice(self, request: Any) -> Any:
        return self._wrapped.get_retry_advice(request)

    def _get_request_settings(self, settings: ModelSettings, **about: Any) -> ModelSettings:
        return self._wrapped._get_request_settings(settings, **about)

    def stream_response(self, *args: Any, **request: Any) -> AsyncIterator[Any]:
        """Only an agent inside a tool is run streamed."""
        return self._wrapped.stream_response(*args, **request)

    async def get_response(self, **request: Any) -> ModelResponse:  # type: ignore[override]
        if in_step() and (step := running_step.get()):  # An agent inside a tool has inherited the provider.
            return await self._send(step, request)

        async def work(step: RunningStep) -> Any:
            return _dumped(await self._send(step, request))

        joining = [item for prompt in await self._recorder.steering() for item in as_items(prompt)]
        request["input"] = self._transcript.sending(as_items(request["input"]), joining)
        response = _loaded(await self._recorder.step("model", work))
        self._transcript.replied(response.to_input_items())
        return response

    async def _send(self, step: RunningStep, request: dict[str, Any]) -> ModelResponse:
        model, settings = self._wrapped, request["model_settings"]
        tools = [getattr(tool, "params_json_schema", None) for tool in request["tools"]]
        prompt = request["system_instructions"], request["input"], tools
        url = getattr(getattr(model, "_client", None), "base_url", None)
        async with step.request(name_of(model), prompt, cap=settings.max_tokens, provider=url and str(url)) as live:
            # The SDK asks only OpenAI itself for the usage of a stream.
            with_usage = settings.include_usage is not False
            settings = replace(settings, max_tokens=live.meter.max_output_tokens, include_usage=with_usage)
            request = {**request, "model_settings": settings}
            if self._recorder.rules.stream and step.speaks:
                response = await _streamed(model.stream_response(**request), live)
            else:
                response = await model.get_response(**request)
            live.meter.report(usage_of(response.usage))
            live.text = "".join(agents.ItemHelpers.extract_text(item) or "" for item in response.output)
        return response


class RecordedProvider(ModelProvider):
    """For the models that are named by a string."""

    def __init__(self, wrapped: ModelProvider, recorder: Recorder, transcript: Transcript) -> None:
        self._wrapped, self._recorder, self._transcript = wrapped, recorder, transcript

    def get_model(self, model_name: str | None) -> Model:
        return RecordedModel(self._wrapped.get_model(model_name), self._recorder, self._transcript)


def name_of(model: object) -> str:
    name = model if isinstance(model, str) else getattr(model, "model", None)
    return name if isinstance(name, str) else type(model).__name__


def usage_of(usage: Any) -> Usage:
    return Usage(
        input_tokens=usage.input_tokens or 0,
        output_tokens=usage.output_tokens or 0,
        cached_tokens=getattr(usage.input_tokens_details, "cached_tokens", 0) or 0,
        reasoning_tokens=getattr(usage.output_tokens_details, "reasoning_tokens", 0) or 0,
    )


async def _streamed(events: AsyncIterator[Any], live: LiveRequest) -> ModelResponse:
    done, last, error = [], None, None
    async for event in events:
        if event.type == "response.output_text.delta":
            live.delta(event.delta)
        elif event.type in _REASONING:
            live.delta(event.delta, "reasoning.delta")
        elif event.type == "response.output_item.done":
            done.append(event.item)
        elif event.type in ("response.completed", "response.incomplete", "response.failed"):
            last = event
            if event.response.usage:  # A response that failed is paid for too.
                live.meter.report(usage_of(event.response.usage))
        elif event.type == "error":
            error = event.message
    if last is None or last.type != "response.completed":
        why = error or (last and (last.response.error or last.response.incomplete_details)) or "the stream broke off"
        raise ModelBehaviorError(f"The model's response did not complete: {why}")
    response, control = last.response, getattr(last, "_agents_control", None)
    counted = {name: getattr(response.usage, name) for name in _COUNTS if getattr(response.usage, name, None)}
    usage = agents.Usage(requests=1, **counted)
    return ModelResponse(response.output or done, usage, response.id, end_turn=control and control.end_turn)


_COUNTS = ("input_tokens", "output_tokens", "total_tokens", "input_tokens_details", "output_tokens_details")


def _dumped(response: ModelResponse) -> dict[str, Any]:
    return {
        "output": [item.model_dump(mode="json", by_alias=True, exclude_unset=True) for item in response.output],
        "usage": USAGE.dump_python(response.usage, mode="json", exclude_defaults=True),
        "id": response.response_id,
        "end_turn": response.end_turn,
    }


def _loaded(data: dict[str, Any]) -> ModelResponse:
    output = Response.construct(output=data["output"]).output  # As the SDK reads it: unchecked, extra members kept.
    return ModelResponse(output, USAGE.validate_python(data["usage"]), data["id"], end_turn=data["end_turn"])
