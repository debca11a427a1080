"""From the events of an agent and its descendants to output lines. No I/O.

Which texts, tool calls and sub-agents are open, and what ends them, is decided in `narration/`. This only formats.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from relay_actors import (
    AgentBlocked,
    AgentEvent,
    AgentExitedEvent,
    AgentIdle,
    AgentProgress,
    AgentReady,
    AgentResult,
    AgentResumed,
    AgentSpawned,
    Emitted,
    MessageEvent,
    OperationEvent,
    QuestionAnswered,
    QuestionAsked,
)

from ..answers import is_yes_or_no
from ..chatting import STOPPED
from ..narration import updates
from ..narration.activity_reader import ActivityReader
from .lines import EventName, Line, line

_EMITTED: dict[str, EventName] = {
    "tool.called": "tool.request",
    "tool.completed": "tool.output",
    "model.completed": "api.request_completed",
    "model.failed": "api.request_failed",
    "model.retried": "api.request_retried",
    "history.compacted": "context.condensed",
    "history.truncated": "context.truncated",
    "subagent.started": "system.info",
    "subagent.finished": "system.info",
    "process.started": "system.info",
    "process.session": "system.info",
    "process.output": "system.info",
    "process.warning": "system.info",
    "process.exited": "system.info",
}
_STREAMED: dict[str, EventName] = {"text.delta": "assistant.message", "reasoning.delta": "assistant.reasoning"}
_END_OF = {"text.delta": "text.completed", "tool.called": "tool.completed", "subagent.started": "subagent.finished"}
_Ended = (
    updates.TextEnded | updates.TextDropped | updates.ReasoningEnded | updates.ToolCompleted | updates.SubagentEnded
)
# Every partial line repeats the text so far. Past this length they thin out, to keep the output linear in the text.
_LONG = 4096
_GROWTH = 1.0625


@dataclass(slots=True)
class _OpenMessage:
    """A text, a tool call or a sub-agent whose last line is still to come. `id` is that of its first partial line."""

    start: Emitted
    id: str | None = None
    pieces: list[str] = field(default_factory=list)
    length: int = 0
    shown: int = 0


@dataclass(slots=True)
class _Log:
    """One agent's log. `open` goes by the ids that `reader` gives."""

    reader: ActivityReader
    open: dict[str, _OpenMessage] = field(default_factory=dict)
    requests: set[str] = field(default_factory=set)
    approvals: set[str] = field(default_factory=set)
    last_text: str | None = None


class LineFormatter:
    """Formats the events of one tree.

    A message's id is that of the event that began it, so the same log always gives the same lines.
    """

    def __init__(self, root: str) -> None:
        self._root = root
        self._logs: dict[str, _Log] = {}

    def lines(self, event: AgentEvent) -> Iterator[Line]:
        if (log := self._logs.get(event.generation)) is None:
            log = self._logs[event.generation] = _Log(ActivityReader(event.generation, None, with_children=True))
        if isinstance(event, Emitted):
            yield from _emitted(event, log)
        elif isinstance(event, AgentExitedEvent):
            # Nothing follows an exit in a log, and no descendant is followed past the root's.
            for generation in reversed(list(self._logs)) if event.agent == self._root else [event.generation]:
                log = self._logs.pop(generation)
                for update in log.reader.end_all(f"{event.agent} exited first: {event.cause}"):
                    if isinstance(update, _Ended) and (message := log.open.pop(update.id, None)):
                        yield _ended_by(event, message, update)
            yield from self._exit(event)
        elif formatted := self._lifecycle(event, log):
            yield formatted

    def _exit(self, event: AgentExitedEvent) -> Iterator[Line]:
        ending = {"cause": event.cause, "error": event.error, "code": event.code, "signal": event.signal}
        said = f"{event.agent} exited: " + ": ".join(filter(None, (event.cause, event.error)))
        if event.agent != self._root:
            yield _line(event, "system.info", said, ending)
            return
        if event.cause not in ("completed", "released"):
            yield _line(event, "system.error", said, id=f"{event.id}-error")
        yield _line(event, "task.completed", said, ending)

    def _lifecycle(self, event: AgentEvent, log: _Log) -> Line | None:
        root = event.agent == self._root
        match event:
            case AgentSpawned() if root and event.input is not None:
                return _with_payload(event, "user.message", event.input)
            case AgentSpawned():
                return _line(event, "system.info", f"{event.agent} was spawned", {"input": event.input})
            case AgentReady():
                return _line(event, "system.info", f"{event.agent} is running", {"worker": event.worker})
            case AgentIdle() if root and any(wait.type == "message" for wait in event.waiting_on):
                return _line(event, "system.ready")
            case AgentProgress():
                return _with_payload(event, "system.info", event.data)
            case AgentResult():
                name: EventName = "assistant.completion" if root else "system.info"
                return _with_payload(event, name, event.data, data=event.data, final=event.final, notes=event.metadata)
            case AgentResumed():
                return _line(event, "task.resumed", None, {"reason": event.reason, "worker": event.worker})
            case AgentBlocked():
                return _line(event, "system.error", event.error)
            case OperationEvent(type="step.completed"):
                return _line(event, "task.checkpoint", None, {"step": event.name, "cursor": event.cursor})
            case OperationEvent(type="step.failed"):
                return _line(event, "system.info", f"the step {event.name} failed: {event.error}")
            case MessageEvent(type="message.received"):
                return _with_payload(event, "user.message", event.data, sender=event.sender.name)
            case MessageEvent() if event.data != log.last_text:
                return _reply(event, event.data)
            case QuestionAsked():
                if is_yes_or_no(event.schema):
                    log.approvals.add(event.question_id)
                name = "user.approval" if is_yes_or_no(event.schema) else "user.message"
                asked = _line(event, name, event.question, {"schema": event.schema, "details": event.details})
                return asked | {"type": "ask", "questionId": event.question_id}
            case QuestionAnswered():
                name = "user.message"
                if event.question_id in log.approvals:
                    name = "tool.approved" if event.answer else "tool.rejected"
                return _with_payload(event, name, event.answer, by=event.by) | {"questionId": event.question_id}
            case OperationEvent() | AgentIdle() | MessageEvent():
                return None
        return _line(event, "unknown", None, msgspec.json.decode(event.to_json()))


def _emitted(event: Emitted, log: _Log) -> Iterator[Line]:
    """All of the event's members go in `metadata`, whether or not they are known here."""
    data = event.data if isinstance(event.data, dict) else {"data": event.data}
    completed: str | None = None  # The id of the partial lines that this event completes.
    for update in log.reader.read(event):
        match update:
            case updates.TextDelta() | updates.ReasoningDelta() if event.type in _STREAMED:
                yield from _grow(event, log.open.setdefault(update.id, _OpenMessage(event, event.id)), update.delta)
                return
            case updates.ToolProgressed():
                call = log.open[update.id]
                call.id = call.id or event.id
                yield _line(event, "tool.output", None, data, call.id, partial=True)
                return
            case updates.ToolCalled() | updates.SubagentStarted():
                log.open[update.id] = _OpenMessage(event)
            case _ if isinstance(update, _Ended) and (message := log.open.pop(update.id, None)):
                if _END_OF.get(message.start.type) == event.type:
                    completed = message.id
                else:
                    yield _ended_by(event, message, update)
    match event.type, data:
        case "text.completed", {"text": str(text)}:
            log.last_text = text
            name: EventName = "assistant.message" if text or completed else "system.empty"
            yield _line(event, name, text, _without(data, "text"), completed)
        case ("turn.started", {"message": message}):
            yield _with_payload(event, "system.info", message)
        case "turn.ended", {"reply": reply} if reply != log.last_text:
            yield _reply(event, reply)
        case "turn.started" | "turn.joined" | "turn.ended", _:
            pass
        case "model.requested", _:
            again = (id := str(data.get("id"))) in log.requests
            log.requests.add(id)
            yield _line(event, "api.request_retried" if again else "api.request_started", None, data)
        case _:
            yield _plain(event, data, completed)


def _reply(event: AgentEvent, reply: Any) -> Line:
    if reply == STOPPED:
        return _line(event, "system.info", reply["error"], {"code": reply["code"]})
    return _with_payload(event, "assistant.message", reply)


def _plain(event: Emitted, data: dict[str, Any], id: str | None) -> Line:
    shown = data.get("error") or data.get("value") if event.type == "tool.completed" else None
    return _line(event, _EMITTED.get(event.type, "unknown"), shown if isinstance(shown, str) else None, data, id)


def _grow(event: Emitted, message: _OpenMessage, delta: str) -> Iterator[Line]:
    message.pieces.append(delta)
    message.length += len(delta)
    if message.length <= _LONG or message.length >= message.shown * _GROWTH:
        message.shown, about = message.length, _without(message.start.data, "delta")
        yield _line(event, _STREAMED[event.type], "".join(message.pieces), about, message.id, partial=True)


def _ended_by(event: AgentEvent, message: _OpenMessage, update: _Ended) -> Line:
    """The last line of a message that no event of its own ends."""
    start = message.start
    about = _without(start.data, "delta", "arguments")
    if not isinstance(update, updates.ReasoningEnded):  # That is the only way in which reasoning ends.
        about["abandoned"] = True
    if isinstance(update, updates.ToolCompleted | updates.SubagentEnded):
        end = replace(start, type=_END_OF[start.type], at=event.at, id=f"{start.id}-end")
        return _plain(end, about | {"error": update.error}, message.id)
    return _line(replace(event, agent=start.agent), _STREAMED[start.type], "".join(message.pieces), about, message.id)


def _without(data: dict[str, Any], *names: str) -> dict[str, Any]:
    return {key: value for key, value in data.items() if key not in names}


def _with_payload(event: AgentEvent, name: EventName, payload: Any, **metadata: Any) -> Line:
    if isinstance(payload, str):
        return _line(event, name, payload, metadata)
    return _line(event, name, None, {"data": payload} | metadata)


def _line(
    event: AgentEvent,
    name: EventName,
    content: str | None = None,
    metadata: dict[str, Any] | None = None,
    id: str | None = None,
    partial: bool = False,
) -> Line:
    at = round(event.at.timestamp() * 1000)
    about = {"type": "say", "agent": event.agent, "logEvent": event.type, "content": content, "metadata": metadata}
    return line(f"ext-{id or event.id}", at, "extension", name, partial, **about)
