"""What a run has open. AG-UI's clients refuse a stream that starts a thing twice, or finishes with one unended."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from ag_ui import core
from ag_ui.core import BaseEvent


class _SpanKind(NamedTuple):
    """`id` is the attribute that pairs the events."""

    id: str
    start: type[BaseEvent]
    ends: tuple[type[BaseEvent], ...]
    middle: tuple[type[BaseEvent], ...] = ()


_SPANS = (
    _SpanKind("message_id", core.TextMessageStartEvent, (core.TextMessageEndEvent,), (core.TextMessageContentEvent,)),
    _SpanKind("tool_call_id", core.ToolCallStartEvent, (core.ToolCallEndEvent,), (core.ToolCallArgsEvent,)),
    _SpanKind("message_id", core.ReasoningStartEvent, (core.ReasoningEndEvent,)),
    _SpanKind(
        "message_id",
        core.ReasoningMessageStartEvent,
        (core.ReasoningMessageEndEvent,),
        (core.ReasoningMessageContentEvent,),
    ),
    _SpanKind("step_name", core.StepStartedEvent, (core.StepFinishedEvent,)),
    _SpanKind("subagent_run_id", core.SubagentStartedEvent, (core.SubagentErrorEvent, core.SubagentFinishedEvent)),
)
_OF_THE_RUN = (core.RunStartedEvent, core.RunFinishedEvent, core.RunErrorEvent)

Key = tuple[_SpanKind, str]


class _OpenSpan(NamedTuple):
    start: Any
    author: str | None


class OpenSpans:
    """The messages, calls, steps and sub-agents that the client has seen start and not end.

    `author` is the tool call whose handler made an event, or None for the gateway's own.
    """

    def __init__(self) -> None:
        self._open: dict[Key, _OpenSpan] = {}
        self._subagents: set[str] = set()

    def is_open(self, start: type[BaseEvent], id: str) -> bool:
        return any((span, id) in self._open for span in _SPANS if span.start is start)

    def check(self, event: object, author: str) -> None:
        """Raises if a client would refuse the event here."""
        if not isinstance(event, BaseEvent):
            raise TypeError(f"a handler must yield events of ag_ui.core, or None, got {event!r}")
        if isinstance(event, _OF_THE_RUN):
            raise ValueError(f"a handler may not yield {event.type.value}, which is the gateway's to send")
        event.model_dump_json()
        if key := _key(event):
            span, id = key
            if not isinstance(event, span.start):
                if key not in self._open or self._open[key].author != author:
                    raise ValueError(f"{event.type.value} of {id!r}, which this handler does not have open")
            elif key in self._open or (isinstance(event, core.SubagentStartedEvent) and id in self._subagents):
                raise ValueError(f"{event.type.value} of {id!r}, which was started already")
            elif getattr(event, "parent_subagent_run_id", None) not in (None, *self._subagents):
                raise ValueError(f"{event.type.value} of {id!r} names a parent that has not started")

    def enter(self, event: BaseEvent, author: str | None = None) -> None:
        if key := _key(event):
            if isinstance(event, key[0].start):
                self._open[key] = _OpenSpan(event, author)
            elif isinstance(event, key[0].ends):
                del self._open[key]
        if isinstance(event, core.SubagentStartedEvent):
            self._subagents.add(event.subagent_run_id)

    def reopening(self) -> list[BaseEvent]:
        """The starts of all that is open, for a run that begins here and knows nothing of what has ended."""
        starts = [each.start for each in self._open.values()]
        self._subagents = {each.subagent_run_id for each in starts if isinstance(each, core.SubagentStartedEvent)}
        return [self.fitted(start) for start in starts]

    def fitted(self, start: BaseEvent) -> BaseEvent:
        """Without a parent that this run has not announced."""
        if isinstance(start, core.SubagentStartedEvent) and start.parent_subagent_run_id not in self._subagents:
            return start.model_copy(update={"parent_subagent_run_id": None})
        return start

    def closing_for(self, author: str, why: str) -> list[BaseEvent]:
        return self._closing(
            lambda each: each.author == author, lambda id: core.SubagentErrorEvent(subagent_run_id=id, message=why)
        )

    def suspending(self, interrupts: Collection[core.Interrupt] = ()) -> list[BaseEvent]:
        """The ends of all that is open. Sub-agents go on, so they are suspended."""

        def suspend(id: str) -> BaseEvent:
            ids = [each.id for each in interrupts if each.subagent_run_id == id] or None
            outcome = core.SubagentFinishedSuspendedOutcome(interrupt_ids=ids)
            return core.SubagentFinishedEvent(subagent_run_id=id, outcome=outcome)

        return self._closing(lambda _: True, suspend)

    def _closing(
        self, wanted: Callable[[_OpenSpan], bool], end_subagent: Callable[[str], BaseEvent]
    ) -> list[BaseEvent]:
        ends = []
        for (span, id), each in reversed(self._open.items()):
            if wanted(each):
                members: dict[str, Any] = {"subagent_run_id": each.start.subagent_run_id, span.id: id}
                ends.append(end_subagent(id) if span.start is core.SubagentStartedEvent else span.ends[0](**members))
        return ends


def _key(event: BaseEvent) -> Key | None:
    for span in _SPANS:
        if isinstance(event, (span.start, *span.middle, *span.ends)):
            return span, getattr(event, span.id)
    return None
