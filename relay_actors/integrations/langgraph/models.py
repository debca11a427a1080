"""What a step's chat models need beyond being watched. LangChain's callbacks cannot change a request."""

from functools import wraps
from typing import Any

from langchain_core.language_models import BaseChatModel

from ..frameworks.recorder import current_recorder
from ..frameworks.requests import running_step
from .front_ends import with_tools

CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")


def adjust_models_in_steps() -> None:
    """Outside a framework's recorded step, nothing changes."""

    def adjusting(plain: Any) -> Any:
        @wraps(plain)
        def generate(model: BaseChatModel, *args: Any, **options: Any) -> Any:
            return plain(_adjusted(model, options), *args, **options)

        return generate

    def offering(plain: Any) -> Any:
        @wraps(plain)
        def request(model: BaseChatModel, *args: Any, **options: Any) -> Any:
            if (step := running_step.get()) and step.speaks and (recorder := current_recorder()):
                options = with_tools(model, options, recorder.rules.front_end)
            return plain(model, *args, **options)

        return request

    for name in ("generate_prompt", "agenerate_prompt", "stream", "astream"):
        setattr(BaseChatModel, name, offering(getattr(BaseChatModel, name)))
    for name in ("_generate_with_cache", "_agenerate_with_cache"):
        setattr(BaseChatModel, name, adjusting(getattr(BaseChatModel, name)))


def _adjusted(model: BaseChatModel, options: dict[str, Any]) -> BaseChatModel:
    """A copy that has a budget's cap, and asks for the usage of a stream, wherever the user has left those open."""
    if not (step := running_step.get()):
        return model
    wanted: dict[str, Any] = {"stream_usage": True}
    given = [options, vars(model), getattr(model, "model_kwargs", None) or {}, getattr(model, "extra_body", None) or {}]
    if not any(each.get(name) for each in given for name in CAPS):
        wanted |= dict.fromkeys(CAPS, step.ctx.meter("", "").max_output_tokens)
    update = {name: value for name, value in wanted.items() if value and vars(model).get(name, "lacks it") is None}
    return model.model_copy(update=update) if update else model
