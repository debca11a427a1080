"""What a thread's logs hold when a run begins: the questions that it may answer, and the turns that it may retry."""

from collections.abc import Collection
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from relay_actors import AgentExitedEvent, AgentHandle, NotFound, Relay

from ..chatting import STOPPED
from ..front_end import UnusableFrontEnd
from ..narration.narrator import Narrator
from ..narration.reading import narrate
from ..narration.updates import MessageTaken, QuestionOpened, RootExited, TurnFinished


class Asked(NamedTuple):
    """A question, the turn in which it was asked, and the id of its event."""

    opened: QuestionOpened
    turn: str
    event: str


@dataclass(slots=True)
class Thread:
    """`failed` are the ids of the turns that ended in an error. `fatal` is the one that the agent failed in.

    `refused` is whether that was for what came with its input, before it had called any tool. `taken` are the ids
    of the input and the messages that it has taken, in order.
    """

    agent: AgentHandle[Any] | None = None
    asked: dict[str, Asked] = field(default_factory=dict)
    failed: set[str] = field(default_factory=set)
    fatal: str | None = None
    refused: bool = False
    taken: list[str] = field(default_factory=list)

    def leading_to(self, turn: str, failed: Collection[str]) -> set[str]:
        """The message before that one, and the tries at that one which `failed`. A client drops what they told."""
        earlier = self.taken[: self.taken.index(turn)] if turn in self.taken else self.taken
        first = next((at for at, id in enumerate(earlier) if id in failed), len(earlier))
        return set(earlier[max(first - 1, 0) :])

    @classmethod
    async def read(cls, relay: Relay, kind: str, name: str, rejoined_at: str | None) -> "Thread":
        """A turn that failed at or after the event `rejoined_at` is being rejoined, and is not retried."""
        try:
            agent = await relay.attach(name, kind)
        except NotFound:
            return cls()
        thread, turn, is_news, ended, has_acted = cls(agent), "", False, False, False
        async with aclosing(narrate(agent, Narrator(name, agent.generation), follow=False)) as narration:
            async for event, updates in narration:
                is_news |= event.id == rejoined_at
                has_acted |= event.type == "tool.called"
                if isinstance(event, AgentExitedEvent) and event.agent == name:
                    thread.refused = event.error_type == UnusableFrontEnd.__name__ and not has_acted
                thread.taken += (each.id for each in updates if isinstance(each, MessageTaken) and not each.is_news)
                for update in updates:
                    match update:
                        case MessageTaken(joins=False):
                            turn, ended = update.id, False
                        case QuestionOpened(question=question):
                            thread.asked[question.question_id] = Asked(update, turn, event.id)
                        case TurnFinished() if event.type != "agent.exited":
                            ended = True
                            if update.error and update.code != STOPPED["code"] and not is_news:
                                thread.failed.update(update.ids)
                        case RootExited(cause="failed") if not (ended or is_news):
                            thread.fatal = turn
        return thread
