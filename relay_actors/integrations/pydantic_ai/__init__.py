"""Pydantic AI's agents as durable agents. It needs the extra `pydantic-ai`; see docs/frameworks.md."""

from .agents import durable_agent, durable_run
from .durability import RelayDurability

__all__ = ["RelayDurability", "durable_agent", "durable_run"]
