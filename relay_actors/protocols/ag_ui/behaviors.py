"""How users change the events that a tool gives."""

import inspect
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ag_ui.core import BaseEvent


@dataclass(frozen=True, slots=True)
class ToolStreamEventContext:
    """One intermediate value of a streaming tool. `tool_use_id` is the `toolCallId` that the client has."""

    tool_use_id: str
    tool_name: str
    stream_data: Any


ToolStreamEventHandler = Callable[[ToolStreamEventContext], AsyncIterator[BaseEvent | None]]
"""An async generator of the AG-UI events that stand for one intermediate value."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolBehavior:
    """With a handler, a `{"state": ...}` value of that tool no longer becomes a state snapshot.

    - The handler's events go into the top-level stream, in order, and `None` is skipped.
    - It may leave a message, step or sub-agent open from one value to the next. What is open when the tool returns is
      closed.
    - If it raises, or yields something out of place, such as a `RUN_*` event or the end of what it never started, that
      is logged, what it left open is closed, and the run goes on. It still gets the next value.
    - It runs once for each reader, and a rejoin or a resume gives it the turn's earlier values again. So it should have
      no side effects, and give the same events for the same values.
    """

    tool_stream_event_handler: ToolStreamEventHandler | None = None

    def __post_init__(self) -> None:
        handler = self.tool_stream_event_handler
        if handler is not None and (not callable(handler) or inspect.iscoroutinefunction(handler)):
            raise TypeError(f"tool_stream_event_handler must be an async generator, one that yields, got {handler!r}")


def checked_behaviors(behaviors: Mapping[str, ToolBehavior]) -> dict[str, ToolBehavior]:
    if not isinstance(behaviors, Mapping) or not all(isinstance(each, ToolBehavior) for each in behaviors.values()):
        raise TypeError(f"tool_behaviors must map tools' names to a ToolBehavior each, got {behaviors!r}")
    return dict(behaviors)
