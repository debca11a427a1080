"""Telemetry: what a conversation is doing, as it happens."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Literal, get_args

EventType = Literal[
    "model.requested",
    "model.chunk",
    "model.completed",
    "model.failed",
    "model.continued",
    "text.delta",
    "text.completed",
    "reasoning.delta",
    "tool.validated",
    "tool.called",
    "tool.progress",
    "tool.completed",
    "tools.selected",
    "history.compacted",
]


@dataclass(frozen=True, slots=True)
class ConversationEvent:
    """`id` is that of the request or part it is about. `data` can be encoded as JSON by msgspec."""

    type: EventType
    id: str
    data: dict[str, Any]


Handler = Callable[[ConversationEvent], object]


class Listeners:
    def __init__(self) -> None:
        self._handlers: dict[str, list[Handler]] = {name: [] for name in get_args(EventType)}

    def add(self, pattern: str, handler: Handler) -> Callable[[], None]:
        types = [name for name in self._handlers if fnmatchcase(name, pattern)]
        if not types:
            raise ValueError(f"no event matches {pattern!r}; there are {', '.join(self._handlers)}")
        for name in types:
            self._handlers[name].append(handler)

        def remove() -> None:
            while types:
                self._handlers[types.pop()].remove(handler)

        return remove

    async def emit(self, type: EventType, id: str, /, **data: Any) -> None:
        # Awaited in place, so that a handler runs inside the step that caused its event.
        for handler in tuple(self._handlers[type]):
            if inspect.isawaitable(outcome := handler(ConversationEvent(type, id, data))):
                await outcome
