"""LangGraph's graphs and LangChain's agents, made durable. It needs the extra `langgraph`; see docs/frameworks.md."""

from .agents import durable_agent, durable_run

__all__ = ["durable_agent", "durable_run"]
