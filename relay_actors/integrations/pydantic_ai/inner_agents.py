"""Meters the agents that a step runs. Pydantic AI hands no capability down to them, so `Agent.iter` is wrapped."""

from dataclasses import dataclass
from functools import wraps
from typing import Any

from pydantic_ai import Agent
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models import Model

from ..frameworks.requests import RunningStep, running_step
from .durability import RelayDurability
from .models import MeteredModel


@dataclass
class _Metering(AbstractCapability[Any]):
    step: RunningStep

    def get_wrapper_model(self, model: Model) -> Model:
        return MeteredModel(model, self.step, stream=False)


def meter_inner_agents() -> None:
    """Outside a framework's recorded step, nothing changes."""
    plain: Any = Agent.iter

    @wraps(plain)
    def iter(agent: Agent[Any, Any], *args: Any, **options: Any) -> Any:
        if step := running_step.get():
            given = options.get("capabilities") or ()
            if not (RelayDurability.from_agent(agent) or any(isinstance(each, RelayDurability) for each in given)):
                options["capabilities"] = [*given, _Metering(step)]
        return plain(agent, *args, **options)

    Agent.iter = iter  # type: ignore[method-assign,assignment]
