"""Agents of the OpenAI Agents SDK as durable agents. It needs the extra `openai-agents`; see docs/frameworks.md."""

from .agents import durable_agent, durable_run

__all__ = ["durable_agent", "durable_run"]
