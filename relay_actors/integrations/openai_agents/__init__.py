"""Agents of the OpenAI Agents SDK as durable agents. Extra: `openai-agents`. See docs/models/frameworks.md."""

from importlib.util import find_spec

if not find_spec("agents"):
    raise ImportError(f"{__name__} needs the openai-agents extra: pip install 'relay-actors[openai-agents]'")

from relay_actors.protocols.chat_loop import spawn_in_background

from .agents import durable_agent, durable_run
from .models import meter_inner_agents

meter_inner_agents()

__all__ = ["durable_agent", "durable_run", "spawn_in_background"]
