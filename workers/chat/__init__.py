"""A long-lived chat that hands work to sub-agents. Run it with `relay-actors worker workers.chat:app`."""

from workers.chat.agents import analyst, app, chat, reviewer

__all__ = ["analyst", "app", "chat", "reviewer"]
