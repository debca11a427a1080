"""The messages that a client builds from a run's events. A snapshot of them is AG-UI's only way to take one back."""

from collections.abc import Sequence
from typing import Any

from ag_ui import core
from ag_ui.core import BaseEvent


class Messages:
    """A copy of the client's messages. `ahead` is whether the client has something of this turn already."""

    def __init__(self, given: Sequence[core.Message], start: int, later: Sequence[core.Message] = ()) -> None:
        """The turn's messages begin at `start`. The user's `later` ones have not been answered yet."""
        self.ahead = start < len(given) - len(later)
        self._before, self._later = list(given[:start]), list(later)
        # A client keeps its reasoning through a snapshot that has none, and would add to it when it is told again.
        self._blanked = [each.model_copy(update={"content": ""}) for each in given[start:] if each.role == "reasoning"]
        self._made: dict[str, Any] = {}
        self._calls: dict[str, core.ToolCall] = {}

    def enter(self, event: BaseEvent) -> None:
        about: dict[str, Any] = {"subagent_run_id": getattr(event, "subagent_run_id", None)}
        match event:
            case core.TextMessageStartEvent(message_id=id):
                self._made.setdefault(id, core.AssistantMessage(id=id, content="", **about))
            case core.ReasoningMessageStartEvent(message_id=id):
                self._made.setdefault(id, core.ReasoningMessage(id=id, content="", **about))
            case core.TextMessageContentEvent() | core.ReasoningMessageContentEvent():
                message = self._made[event.message_id]
                message.content = (message.content or "") + event.delta
            case core.ToolCallStartEvent(tool_call_id=id):
                self._calls[id] = core.ToolCall(
                    id=id, function=core.FunctionCall(name=event.tool_call_name, arguments="")
                )
                parent = event.parent_message_id or id
                message = self._made.setdefault(parent, core.AssistantMessage(id=parent, **about))
                message.tool_calls = [*(getattr(message, "tool_calls", None) or ()), self._calls[id]]
            case core.ToolCallArgsEvent():
                self._calls[event.tool_call_id].function.arguments += event.delta
            case core.ToolCallResultEvent(message_id=id):
                self._made[id] = core.ToolMessage(
                    id=id, tool_call_id=event.tool_call_id, content=event.content, **about
                )

    def take_later(self) -> None:
        """The agent has come to them."""
        self._made |= {each.id: each for each in self._later}
        self._later = []

    def drop(self, id: str) -> bool:
        return self._made.pop(id, None) is not None

    def blank(self, id: str) -> bool:
        if message := self._made.get(id):
            message.content = ""
        return message is not None

    def snapshot(self) -> BaseEvent:
        before, blanked = (
            [each for each in some if each.id not in self._made] for some in (self._before, self._blanked)
        )
        made = [each.model_copy(deep=True) for each in self._made.values()]
        return core.MessagesSnapshotEvent(messages=before + made + blanked + self._later)
