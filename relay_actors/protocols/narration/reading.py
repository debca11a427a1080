"""Reading the logs of an agent's tree through a narrator, and finding positions in them."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, NamedTuple, cast

from relay_actors import AgentEvent, AgentHandle, Conflict

from .narrator import Narrator
from .updates import RootExited, Update

Narration = AsyncGenerator[tuple[AgentEvent, list[Update]]]


def log_of(
    agent: AgentHandle[Any], after: str | None = None, *, follow: bool, children: bool = True
) -> aclosing[AsyncGenerator[AgentEvent]]:
    return aclosing(cast(AsyncGenerator[AgentEvent], agent.events(after, follow, children)))


async def narrate(agent: AgentHandle[Any], narrator: Narrator, *, follow: bool = True) -> Narration:
    """Always from the first event: what is open at any later one depends on all before it, and no reader keeps that."""
    async with log_of(agent, follow=follow) as events:
        async for event in events:
            updates = narrator.read(event)
            yield event, updates
            if updates and isinstance(updates[-1], RootExited):
                return


async def latest_id(agent: AgentHandle[Any], after: str | None = None) -> str | None:
    """The id of the last event that the tree's logs hold now. One who follows them has caught up on reaching it."""
    latest = None
    async with log_of(agent, after, follow=False) as events:
        async for event in events:
            latest = event.id
    return latest


class Position(NamedTuple):
    """A place in a stream: after the frame with that number among those made from one event, or after them all."""

    event: str
    frame: int | None = None

    def __str__(self) -> str:
        return self.event if self.frame is None else f"{self.event}/{self.frame}"

    @classmethod
    async def find(cls, agent: AgentHandle[Any], text: str) -> "Position":
        """A stream is silent until its position, so one that never comes must be refused."""
        id, _, frame = text.partition("/")
        async with log_of(agent, follow=False) as events:
            async for event in events:
                if event.id == id:
                    return cls(id, int(frame) if frame.isdecimal() else None)
        raise Conflict(f"{text[:80]!r} is no place in the log of {agent.name!r}, which may have been started afresh")
