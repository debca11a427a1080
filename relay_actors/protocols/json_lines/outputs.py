"""From the events of an agent and its descendants to output lines. No I/O."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec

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
from .lines import EventName, Line, line

_EMITTED: dict[str, EventName] = {
    "tool.called": "tool.request",
    "model.requested": "api.request_started",
    "model.completed": "api.request_completed",
    "model.failed": "api.request_failed",
    "model.retried": "api.request_retried",
    "history.compacted": "context.condensed",
    "history.truncated": "context.truncated",
    "subagent.started": "system.info",
    "subagent.finished": "system.info",
    "process.started": "system.info",
    "process.session": "system.info",
    "process.warning": "system.info",
    "process.exited": "system.info",
}
_STREAMED: dict[str, EventName] = {"text.delta": "assistant.message", "reasoning.delta": "assistant.reasoning"}
_ENDS = {"tool.called": "tool.completed", "subagent.started": "subagent.finished"}
# Every partial line repeats the text so far. Past this length they thin out, to keep the output linear in the text.
_LONG = 4096
_GROWTH = 1.0625


@dataclass(slots=True)
class _Open:
    """A message that has had a partial line and no complete one."""

    id: str
    name: EventName
    data: dict[str, Any]
    pieces: list[str] = field(default_factory=list)
    length: int = 0
    shown: int = 0


@dataclass(slots=True)
class _Speaker:
    """What is unfinished in one agent's log."""

    name: str
    open: dict[tuple[EventName, str], _Open] = field(default_factory=dict)
    begun: dict[tuple[str, str], Emitted] = field(default_factory=dict)  # By the type and id of its awaited end.
    requests: set[str] = field(default_factory=set)
    approvals: set[str] = field(default_factory=set)
    last_text: str | None = None


class Translator:
    """A message's id is that of the event that began it, so the same log always gives the same lines."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._speakers: dict[str, _Speaker] = {}

    def lines(self, event: AgentEvent) -> Iterator[Line]:
        speaker = self._speakers.setdefault(event.generation, _Speaker(event.agent))
        if isinstance(event, Emitted):
            yield from _emitted(event, speaker)
        elif isinstance(event, AgentExitedEvent):
            # Nothing follows an exit in a log, and no descendant is followed past the root's.
            for generation in reversed(list(self._speakers)) if event.agent == self._root else [event.generation]:
                yield from _cut_short(event, self._speakers.pop(generation))
            yield from self._exit(event)
        elif translated := self._lifecycle(event, speaker):
            yield translated

    def _exit(self, event: AgentExitedEvent) -> Iterator[Line]:
        ending = {"cause": event.cause, "error": event.error, "code": event.code, "signal": event.signal}
        said = f"{event.agent} exited: " + ": ".join(filter(None, (event.cause, event.error)))
        if event.agent != self._root:
            yield _line(event, "system.info", said, ending)
            return
        if event.cause not in ("completed", "released"):
            yield _line(event, "system.error", said, id=f"{event.id}-error")
        yield _line(event, "task.completed", said, ending)

    def _lifecycle(self, event: AgentEvent, speaker: _Speaker) -> Line | None:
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
            case MessageEvent() if event.data != speaker.last_text:
                return _with_payload(event, "assistant.message", event.data)
            case QuestionAsked():
                if is_yes_or_no(event.schema):
                    speaker.approvals.add(event.question_id)
                name = "user.approval" if is_yes_or_no(event.schema) else "user.message"
                asked = _line(event, name, event.question, {"schema": event.schema, "details": event.details})
                return asked | {"type": "ask", "questionId": event.question_id}
            case QuestionAnswered():
                name = "user.message"
                if event.question_id in speaker.approvals:
                    name = "tool.approved" if event.answer else "tool.rejected"
                return _with_payload(event, name, event.answer, by=event.by) | {"questionId": event.question_id}
            case OperationEvent() | AgentIdle() | MessageEvent():
                return None
        return _line(event, "unknown", None, msgspec.json.decode(event.to_json()))


def _emitted(event: Emitted, speaker: _Speaker) -> Iterator[Line]:
    """All of the event's members go in `metadata`, whether or not they are known here."""
    data = event.data if isinstance(event.data, dict) else {"data": event.data}
    id = str(data.get("id"))
    if event.type in _ENDS:
        speaker.begun[_ENDS[event.type], id] = event
    speaker.begun.pop((event.type, id), None)
    # Reasoning has no end event: it is over when anything else comes from the same source.
    over = [
        key
        for key, each in speaker.open.items()
        if key[0] == "assistant.reasoning" and key[1] != id and each.data.get("subagent") == data.get("subagent")
    ]
    yield from _close(event, speaker, over)
    match event.type, data:
        case "text.delta" | "reasoning.delta", {"delta": str(delta)}:
            yield from _grow(event, speaker, (_STREAMED[event.type], id), delta)
        case "text.completed", {"text": str(text)}:
            began, speaker.last_text = speaker.open.pop(("assistant.message", id), None), text
            name: EventName = "assistant.message" if text or began else "system.empty"
            yield _line(event, name, text, _without(data, "text"), began.id if began else None)
        case "tool.progress", _:
            began = speaker.open.setdefault(("tool.output", id), _Open(event.id, "tool.output", data))
            yield _line(event, "tool.output", None, data, began.id, partial=True)
        case "tool.completed", _:
            began, shown = speaker.open.pop(("tool.output", id), None), data.get("error") or data.get("value")
            yield _line(
                event, "tool.output", shown if isinstance(shown, str) else None, data, began.id if began else None
            )
        case "model.requested" | "model.failed", _:
            begun_under = [key for key, each in speaker.open.items() if each.data.get("request") == id]
            yield from _close(event, speaker, begun_under, abandoned=True)
            again = event.type == "model.requested" and id in speaker.requests
            speaker.requests.add(id)
            yield _line(event, "api.request_retried" if again else _EMITTED[event.type], None, data)
        case _:
            yield _line(event, _EMITTED.get(event.type, "unknown"), None, data)


def _grow(event: Emitted, speaker: _Speaker, key: tuple[EventName, str], delta: str) -> Iterator[Line]:
    message = speaker.open.setdefault(key, _Open(event.id, key[0], _without(event.data, "delta")))
    message.pieces.append(delta)
    message.length += len(delta)
    if message.length <= _LONG or message.length >= message.shown * _GROWTH:
        message.shown = message.length
        yield _line(event, message.name, "".join(message.pieces), message.data, message.id, partial=True)


def _cut_short(exit: AgentExitedEvent, speaker: _Speaker) -> Iterator[Line]:
    """End the sub-agents, tool calls and messages that are still open, the latest first."""
    cut = {"error": f"{exit.agent} exited first: {exit.cause}", "abandoned": True}
    for (type, _), start in reversed(list(speaker.begun.items())):
        data = _without(start.data, "arguments") if isinstance(start.data, dict) else {}
        end = msgspec.structs.replace(start, type=type, at=exit.at, id=f"{start.id}-end", data=data | cut)
        yield from _emitted(end, speaker)
    yield from _close(msgspec.structs.replace(exit, agent=speaker.name), speaker, list(speaker.open))


def _close(
    event: AgentEvent, speaker: _Speaker, keys: list[tuple[EventName, str]], abandoned: bool = False
) -> Iterator[Line]:
    """Complete messages that no event of their own will."""
    for message in map(speaker.open.pop, keys):
        cut = {"abandoned": True} if abandoned or message.name != "assistant.reasoning" else {}
        yield _line(event, message.name, "".join(message.pieces), message.data | cut, message.id)


def _without(data: dict[str, Any], name: str) -> dict[str, Any]:
    return {key: value for key, value in data.items() if key != name}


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
