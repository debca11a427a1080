"""Writing the log of one generation and its descendants as it grows, and knowing how far that has got."""

import asyncio
from typing import Any

from relay_actors import AgentEvent, AgentExitedEvent, AgentHandle, Question, QuestionAsked, Relay

from ..narration.reading import latest_id, log_of
from .lines import Write
from .outputs import LineFormatter


class Follower:
    """Writes the lines of one generation. `cause` is that of the agent's exit, once it has been written."""

    def __init__(self, agent: AgentHandle[Any], write: Write) -> None:
        self._agent, self._write = agent, write
        self._formatter = LineFormatter(agent.name)
        self._cursor: str | None = None
        self._askers: dict[str, str] = {}
        self._passed: set[str] | None = None
        self._moved = asyncio.Event()
        self.cause: str | None = None

    async def follow(self) -> None:
        """To the agent's exit, though a detached child may go on."""
        async with log_of(self._agent, follow=True) as events:
            async for event in events:
                self._show(event)
                if self.cause:
                    return

    async def catch_up(self) -> None:
        """Wait until `follow` has written what the logs hold now."""
        passed = self._passed = set()
        last = await latest_id(self._agent, self._cursor)
        while last and last not in passed and not self.cause:
            self._moved.clear()
            await self._moved.wait()
        self._passed = None

    async def open_questions(self, relay: Relay) -> list[Question]:
        """Only those that have been written, so that no answer reaches a question that nobody has seen."""
        shown = dict(self._askers)
        found = {each.id: each for agent in set(shown.values()) for each in await relay.questions(agent=agent)}
        for id in shown.keys() - found.keys():
            del self._askers[id]
        return [found[id] for id in shown if id in found]

    def _show(self, event: AgentEvent) -> None:
        for line in self._formatter.lines(event):
            self._write(line)
        if isinstance(event, QuestionAsked):
            self._askers[event.question_id] = event.agent
        elif isinstance(event, AgentExitedEvent) and event.generation == self._agent.generation:
            self.cause = event.cause
        if self._passed is not None:
            self._passed.add(event.id)
        self._cursor = event.cursor
        self._moved.set()
