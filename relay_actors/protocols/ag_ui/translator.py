"""From a turn's beats to AG-UI's events."""

import logging
from collections import Counter, defaultdict
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing
from typing import Any

from ag_ui import core
from ag_ui.core import BaseEvent

from ..narration import beats
from ..narration.beats import Activity, as_text
from .behaviors import ToolBehavior, ToolStreamEventContext, ToolStreamEventHandler
from .ledger import Ledger
from .messages import Messages

log = logging.getLogger("relay_actors")

_TOKENS = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cached_tokens": "cached_input_tokens",
    "reasoning_tokens": "reasoning_tokens",
}


class Translator:
    """The ledger and the messages are up to date with each event as it is yielded."""

    def __init__(self, messages: Messages, behaviors: Mapping[str, ToolBehavior]) -> None:
        self.ledger, self.messages = Ledger(), messages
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

    async def events(self, beat: Activity) -> AsyncGenerator[BaseEvent]:
        if beat.owner not in self._owners:  # A sub-agent that an earlier turn left running.
            return
        if isinstance(beat, beats.ToolProgressed) and (handler := self._handler(beat.name)):
            async with aclosing(self._handled(handler, beat)) as events:
                async for event in events:
                    yield event
        else:
            for event in self._default(beat):
                yield self._entered(event)

    def _handler(self, tool: str) -> ToolStreamEventHandler | None:
        return self._behaviors[tool].tool_stream_event_handler if tool in self._behaviors else None

    async def _handled(self, handler: ToolStreamEventHandler, beat: beats.ToolProgressed) -> AsyncGenerator[BaseEvent]:
        try:
            events: Any = handler(ToolStreamEventContext(beat.id, beat.name, beat.value))
            async with aclosing(events):
                async for event in events:
                    if event is not None:
                        self.ledger.vet(event, beat.id)
                        yield self._entered(event, beat.id)
        except Exception:
            log.warning("The tool_stream_event_handler of %r failed; the run goes on", beat.name, exc_info=True)
            for end in self.ledger.closing_for(beat.id, "its stream's handler failed"):
                yield self._entered(end)

    def _entered(self, event: BaseEvent, author: str | None = None) -> BaseEvent:
        self.ledger.enter(event, author)
        self.messages.enter(event)
        return event

    def _default(self, beat: Activity) -> Iterator[BaseEvent]:
        by: dict[str, Any] = {"subagent_run_id": beat.owner}
        match beat:
            case beats.TextGrew(id=id):
                if not self.ledger.is_open(core.TextMessageStartEvent, id):
                    yield core.TextMessageStartEvent(message_id=id, role="assistant", **by)
                yield core.TextMessageContentEvent(message_id=id, delta=beat.delta, **by)
            case beats.TextEnded(id=id) | beats.TextDropped(id=id):
                if self.ledger.is_open(core.TextMessageStartEvent, id):
                    yield core.TextMessageEndEvent(message_id=id, **by)
                if isinstance(beat, beats.TextDropped) and self.messages.drop(id):
                    yield self.messages.snapshot()
            case beats.ReasoningGrew(id=id):
                if not self.ledger.is_open(core.ReasoningStartEvent, id):
                    yield core.ReasoningStartEvent(message_id=id, **by)
                    yield core.ReasoningMessageStartEvent(message_id=id, **by)
                yield core.ReasoningMessageContentEvent(message_id=id, delta=beat.delta, **by)
            case beats.ReasoningEnded(id=id) if self.ledger.is_open(core.ReasoningStartEvent, id):
                yield core.ReasoningMessageEndEvent(message_id=id, **by)
                yield core.ReasoningEndEvent(message_id=id, **by)
            case beats.ToolCalled(id=id):
                self._calls.add(id)
                yield core.ToolCallStartEvent(tool_call_id=id, tool_call_name=beat.name, **by)
                yield core.ToolCallArgsEvent(tool_call_id=id, delta=as_text(beat.arguments) or "{}", **by)
                yield core.ToolCallEndEvent(tool_call_id=id, **by)
            case beats.ToolProgressed(value={"state": state}) | beats.Progressed(value={"state": state}):
                yield core.StateSnapshotEvent(snapshot=state, **by)
            case beats.ToolCompleted(id=id):
                yield from self.ledger.closing_for(id, "its tool has returned")
                if id in self._calls:
                    content, metadata = (beat.error, {"error": True}) if beat.error else (as_text(beat.value), None)
                    yield core.ToolCallResultEvent(
                        message_id=f"{id}.result", tool_call_id=id, content=content, metadata=metadata, **by
                    )
            case beats.SubagentStarted():
                self._owners.add(beat.id)
                yield self.ledger.fitted(_subagent_started(beat))
            case beats.SubagentEnded(id=id) if id in self._owners:
                if beat.error:
                    yield core.SubagentErrorEvent(subagent_run_id=id, message=beat.error)
                else:
                    yield core.SubagentFinishedEvent(subagent_run_id=id, result=beat.result)
            case beats.Spent(usage=usage):
                counts = {theirs: usage[ours] for ours, theirs in _TOKENS.items() if type(usage.get(ours)) is int}
                self._spent[beat.model] += Counter(counts)


def _subagent_started(beat: beats.SubagentStarted) -> BaseEvent:
    return core.SubagentStartedEvent(
        subagent_run_id=beat.id,
        name=beat.kind,
        description=beat.description,
        parent_subagent_run_id=beat.owner,
        parent_tool_call_id=beat.call,
        metadata={"agent": beat.agent} if beat.agent else None,
    )


def _counts(tokens: Counter[str]) -> dict[str, Any]:
    return {name: tokens[name] for name in _TOKENS.values()}
