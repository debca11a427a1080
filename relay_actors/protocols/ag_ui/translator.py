"""From a turn's updates to AG-UI's events."""

import logging
from collections import Counter, defaultdict
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing
from typing import Any

from ag_ui import core
from ag_ui.core import BaseEvent

from ..narration import updates
from ..narration.updates import AgentUpdate, as_text
from .behaviors import ToolBehavior, ToolStreamEventContext, ToolStreamEventHandler
from .messages import Messages
from .spans import OpenSpans

log = logging.getLogger("relay_actors")

_TOKENS = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cached_tokens": "cached_input_tokens",
    "reasoning_tokens": "reasoning_tokens",
}


class AgUiTranslator:
    """Formats the updates of one turn. `spans` and `messages` are up to date with each event as it is yielded."""

    def __init__(self, messages: Messages, behaviors: Mapping[str, ToolBehavior]) -> None:
        self.spans, self.messages = OpenSpans(), messages
        self._behaviors = behaviors
        self._owners: set[str | None] = {None}
        self._calls: set[str] = set()
        self._spent: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def take_usage(self) -> list[core.TokenUsage] | None:
        spent, self._spent = self._spent, defaultdict(Counter)
        return [
            core.TokenUsage(model=model or None, total_tokens=n["input_tokens"] + n["output_tokens"], **_counts(n))
            for model, n in spent.items()
        ] or None

    async def events(self, update: AgentUpdate) -> AsyncGenerator[BaseEvent]:
        if update.owner not in self._owners:  # A sub-agent that an earlier turn left running.
            return
        if isinstance(update, updates.ToolProgressed) and (handler := self._handler(update.name)):
            async with aclosing(self._handled(handler, update)) as events:
                async for event in events:
                    yield event
        else:
            for event in self._default(update):
                yield self._entered(event)

    def _handler(self, tool: str) -> ToolStreamEventHandler | None:
        return self._behaviors[tool].tool_stream_event_handler if tool in self._behaviors else None

    async def _handled(
        self, handler: ToolStreamEventHandler, update: updates.ToolProgressed
    ) -> AsyncGenerator[BaseEvent]:
        try:
            events: Any = handler(ToolStreamEventContext(update.id, update.name, update.value))
            async with aclosing(events):
                async for event in events:
                    if event is not None:
                        self.spans.check(event, update.id)
                        yield self._entered(event, update.id)
        except Exception:
            log.warning("The tool_stream_event_handler of %r failed; the run goes on", update.name, exc_info=True)
            for end in self.spans.closing_for(update.id, "its stream's handler failed"):
                yield self._entered(end)

    def _entered(self, event: BaseEvent, author: str | None = None) -> BaseEvent:
        self.spans.enter(event, author)
        self.messages.enter(event)
        return event

    def _default(self, update: AgentUpdate) -> Iterator[BaseEvent]:
        by: dict[str, Any] = {"subagent_run_id": update.owner}
        match update:
            case updates.TextDelta(id=id):
                if not self.spans.is_open(core.TextMessageStartEvent, id):
                    yield core.TextMessageStartEvent(message_id=id, role="assistant", **by)
                yield core.TextMessageContentEvent(message_id=id, delta=update.delta, **by)
            case updates.TextEnded(id=id) | updates.TextDropped(id=id):
                if self.spans.is_open(core.TextMessageStartEvent, id):
                    yield core.TextMessageEndEvent(message_id=id, **by)
                if isinstance(update, updates.TextDropped) and self.messages.drop(id):
                    yield self.messages.snapshot()
            case updates.ReasoningDelta(id=id):
                if not self.spans.is_open(core.ReasoningStartEvent, id):
                    yield core.ReasoningStartEvent(message_id=id, **by)
                    yield core.ReasoningMessageStartEvent(message_id=id, **by)
                yield core.ReasoningMessageContentEvent(message_id=id, delta=update.delta, **by)
            case updates.ReasoningEnded(id=id) if self.spans.is_open(core.ReasoningStartEvent, id):
                yield core.ReasoningMessageEndEvent(message_id=id, **by)
                yield core.ReasoningEndEvent(message_id=id, **by)
            case updates.ReasoningDropped(id=id) if self.messages.blank(id):
                yield self.messages.snapshot()
            case updates.ToolCalled(id=id):
                self._calls.add(id)
                yield core.ToolCallStartEvent(tool_call_id=id, tool_call_name=update.name, **by)
                yield core.ToolCallArgsEvent(tool_call_id=id, delta=as_text(update.arguments) or "{}", **by)
                yield core.ToolCallEndEvent(tool_call_id=id, **by)
            case updates.ToolProgressed(value={"state": state}) | updates.Progressed(value={"state": state}):
                yield core.StateSnapshotEvent(snapshot=state, **by)
            case updates.ToolCompleted(id=id):
                yield from self.spans.closing_for(id, "its tool has returned")
                if id in self._calls:
                    content, metadata = (
                        (update.error, {"error": True}) if update.error else (as_text(update.value), None)
                    )
                    yield core.ToolCallResultEvent(
                        message_id=f"{id}.result", tool_call_id=id, content=content, metadata=metadata, **by
                    )
            case updates.SubagentStarted():
                self._owners.add(update.id)
                yield self.spans.fitted(_subagent_started(update))
            case updates.SubagentEnded(id=id) if id in self._owners:
                if update.error:
                    yield core.SubagentErrorEvent(subagent_run_id=id, message=update.error)
                else:
                    yield core.SubagentFinishedEvent(subagent_run_id=id, result=update.result)
            case updates.UsageReported(usage=usage):
                counts = {theirs: usage[ours] for ours, theirs in _TOKENS.items() if type(usage.get(ours)) is int}
                self._spent[update.model] += Counter(counts)


def _subagent_started(update: updates.SubagentStarted) -> BaseEvent:
    return core.SubagentStartedEvent(
        subagent_run_id=update.id,
        name=update.kind,
        description=update.description,
        parent_subagent_run_id=update.owner,
        parent_tool_call_id=update.call,
        metadata={"agent": update.agent} if update.agent else None,
    )


def _counts(tokens: Counter[str]) -> dict[str, Any]:
    return {name: tokens[name] for name in _TOKENS.values()}
