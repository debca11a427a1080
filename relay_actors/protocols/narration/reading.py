"""Reading logs in ways that leave nothing open."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, cast

from relay_actors import AgentEvent, AgentHandle


def log_of(
    agent: AgentHandle[Any], after: str | None = None, *, follow: bool, children: bool = True
) -> aclosing[AsyncGenerator[AgentEvent]]:
    return aclosing(cast(AsyncGenerator[AgentEvent], agent.events(after, follow, children)))


async def latest_id(agent: AgentHandle[Any], after: str | None = None) -> str | None:
    """The id of the last event that the tree's logs hold now. One who follows them has caught up on reaching it."""
    latest = None
    async with log_of(agent, after, follow=False) as events:
        async for event in events:
            latest = event.id
    return latest
