"""LangGraph's graphs and LangChain's agents, made durable. Extra: `langgraph`. See docs/models/frameworks.md."""

from importlib.util import find_spec

if not find_spec("langgraph"):
    raise ImportError(f"{__name__} needs the langgraph extra: pip install 'relay-actors[langgraph]'")

from relay_actors.protocols.chat_loop import spawn_in_background

from .agents import durable_agent, durable_run
from .models import adjust_models_in_steps

adjust_models_in_steps()

__all__ = ["durable_agent", "durable_run", "spawn_in_background"]
