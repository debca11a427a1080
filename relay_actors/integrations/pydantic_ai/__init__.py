"""Pydantic AI's agents as durable agents. It needs the extra `pydantic-ai`; see docs/models/frameworks.md."""

from importlib.util import find_spec

if not find_spec("pydantic_ai"):
    raise ImportError(f"{__name__} needs the pydantic-ai extra: pip install 'relay-actors[pydantic-ai]'")

from relay_actors.protocols.chat_loop import spawn_in_background

from .agents import durable_agent, durable_run
from .durability import RelayDurability
from .inner_agents import meter_inner_agents

meter_inner_agents()

__all__ = ["RelayDurability", "durable_agent", "durable_run", "spawn_in_background"]
