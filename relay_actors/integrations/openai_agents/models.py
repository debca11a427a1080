"""A model whose requests are steps. The runner gets whole responses; the step streams, for those who watch."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from importlib import import_module
from inspect import signature
from typing import Any

import agents
from agents import Model, ModelBehaviorError, ModelProvider, ModelResponse, ModelSettings
from openai.types.responses import Response
from pydantic import TypeAdapter

from relay_actors import Usage

from ..frameworks.recorder import Recorder, in_step
from ..frameworks.requests import LiveRequest, RunningStep, running_step
from .front_ends import with_front_end_tools
from .transcript import Transcript, as_items

USAGE = TypeAdapter(agents.Usage)
_PARAMETERS = list(signature(Model.get_response).parameters)[1:]
_ENDS = ("response.completed", "response.incomplete", "response.failed")
_REASONING = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")


class _WrapperModel(Model):
    def __init__(self, wrapped: Model) -> None:
        self._wrapped = wrapped

    def __getattr__(self, name: str) -> Any:
        return getattr(self._wrapped, name)

    def get_default_model_settings(self) -> ModelSettings | None:
        return self._wrapped.get_default_model_settings()

    def get_retry_advice(self, request: Any) -> Any:
        return self._wrapped.get_retry_advice(request)

    def _get_request_settings(self, settings: ModelSettings, **about: Any) -> ModelSettings:
        return self._wrapped._get_request_settings(settings, **about)


class MeteredModel(_WrapperModel):
    """Its requests are part of a running step."""

    def __init__(self, wrapped: Model, step: RunningStep, stream: bool = False) -> None:
        super().__init__(wrapped)
        self._step, self._streams = step, stream

    async def get_response(self, *args: Any, **request: Any) -> ModelResponse:
        async with self._metered(request := _named(args, request)) as live:
            response = None
            if self._streams:
                with suppress(NotImplementedError):  # The usual stub in a model of one's own.
                    response = await _streamed(self._wrapped.stream_response(**request), live)
            response = response or await self._wrapped.get_response(**request)
            _note(live, response)
        return response

    async def stream_response(self, *args: Any, **request: Any) -> AsyncIterator[Any]:
        async with self._metered(request := _named(args, request)) as live:
            events: AsyncIterator[Any] = self._wrapped.stream_response(**request)
            async for event in events:
                if event.type in _ENDS:
                    _note(live, event.response)
                yield event

    @asynccontextmanager
    async def _metered(self, request: dict[str, Any]) -> AsyncIterator[LiveRequest]:
        """Puts the budget's cap into `request`."""
        model, settings = self._wrapped, request["model_settings"]
        tools = [getattr(tool, "params_json_schema", None) for tool in request["tools"]]
        prompt = request["system_instructions"], request["input"], tools
        url = getattr(getattr(model, "_client", None), "base_url", None)
        name = name if isinstance(name := getattr(model, "model", None), str) else type(model).__name__
        async with self._step.request(name, prompt, cap=settings.max_tokens, provider=url and str(url)) as live:
            # The SDK asks only OpenAI itself for the usage of a stream.
            with_usage = settings.include_usage is not False
            cap = live.meter.max_output_tokens
            request["model_settings"] = replace(settings, max_tokens=cap, include_usage=with_usage)
            yield live


class RecordedModel(_WrapperModel):
    def __init__(self, wrapped: Model, recorder: Recorder, transcript: Transcript) -> None:
        super().__init__(wrapped)
        self._recorder, self._transcript = recorder, transcript

    def stream_response(self, *args: Any, **request: Any) -> AsyncIterator[Any]:
        """Only an agent inside a tool is run streamed."""
        return self._wrapped.stream_response(*args, **request)

    async def get_response(self, *args: Any, **request: Any) -> ModelResponse:
        request = _named(args, request)
        if in_step():  # An agent inside a tool has inherited the provider.
            return await self._wrapped.get_response(**request)

        async def work(step: RunningStep) -> Any:
            return _dumped(await MeteredModel(self._wrapped, step, self._recorder.rules.stream).get_response(**request))

        joining = [item for prompt in await self._recorder.steering() for item in as_items(prompt)]
        if joining:  # In place, since the runner looks the reply's calls up in this list.
            request["tools"][:] = with_front_end_tools(request["tools"], self._recorder, self._transcript)
        if told := self._recorder.rules.front_end.instructions():
            request["system_instructions"] = "\n\n".join(filter(None, (request["system_instructions"], told)))
        request["input"] = self._transcript.sending(as_items(request["input"]), joining)
        response = _loaded(await self._recorder.step("model", work))
        self._transcript.replied(response.to_input_items())
        return response


class RecordedProvider(ModelProvider):
    """For the models that are named by a string."""

    def __init__(self, wrapped: ModelProvider, recorder: Recorder, transcript: Transcript) -> None:
        self._wrapped, self._recorder, self._transcript = wrapped, recorder, transcript

    def get_model(self, model_name: str | None) -> Model:
        return RecordedModel(self._wrapped.get_model(model_name), self._recorder, self._transcript)


def meter_inner_agents() -> None:
    """The SDK hands no hook down to the agents that a step runs, so its choice of a model is wrapped, in steps only."""
    loop: Any = import_module("agents.run_internal.run_loop")
    plain = loop.get_model

    def get_model(agent: agents.Agent[Any], config: agents.RunConfig) -> Model:
        model: Model = plain(agent, config)
        return MeteredModel(model, step) if (step := running_step.get()) else model

    loop.get_model = get_model


def _named(args: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
    return dict(zip(_PARAMETERS, args, strict=False)) | keywords


def _note(live: LiveRequest, response: Response | ModelResponse) -> None:
    if response.usage:
        live.meter.report(_usage_of(response.usage))
    live.text = "".join(agents.ItemHelpers.extract_text(item) or "" for item in response.output or ())


def _usage_of(usage: Any) -> Usage:
    return Usage(
        input_tokens=usage.input_tokens or 0,
        output_tokens=usage.output_tokens or 0,
        cached_tokens=getattr(usage.input_tokens_details, "cached_tokens", 0) or 0,
        cache_write_tokens=getattr(usage.input_tokens_details, "cache_write_tokens", 0) or 0,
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
        elif event.type in _ENDS:
            _note(live, (last := event).response)  # A response that failed is paid for too.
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
