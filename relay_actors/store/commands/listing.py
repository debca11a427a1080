"""Reading the index of agents."""

from .base import Command


class ListAgents(Command, kw_only=True):
    """A section is kind, state or parent, then perhaps its value, each followed by a tab."""

    script = "list_agents"

    sections: list[str]
    count: int
    after: str
