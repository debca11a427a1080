"""The envelope of an output line, and the vocabulary of its `event`."""

import time
import uuid
from collections.abc import Callable
from typing import Any, Literal, get_args

VERSION = "1.0.0"

Line = dict[str, Any]
Write = Callable[[Line], None]
EventName = Literal[
    "system.welcome",
    "system.error",
    "system.info",
    "system.ready",
    "system.empty",
    "user.message",
    "user.approval",
    "assistant.message",
    "assistant.reasoning",
    "assistant.completion",
    "tool.request",
    "tool.approved",
    "tool.rejected",
    "tool.output",
    "api.request_started",
    "api.request_completed",
    "api.request_failed",
    "api.request_retried",
    "task.resumed",
    "task.completed",
    "task.checkpoint",
    "context.condensed",
    "context.truncated",
    "unknown",
]


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


OUTPUT_SCHEMA: dict[str, Any] = {
    "title": f"An output line of the JSON-lines contract {VERSION}",
    "description": "Other members may be present, and are to be ignored if they are not known.",
    "type": "object",
    "properties": {
        "schemaVersion": {"const": VERSION},
        "messageId": _text("The same on every line of one message, from partial to complete, and on no other"),
        "timestamp": {"type": "integer", "minimum": 0, "description": "Milliseconds since 1970"},
        "source": {"enum": ["cli", "extension"], "description": "The command itself, or an agent's log"},
        "event": {"enum": list(get_args(EventName))},
        "status": {"enum": ["partial", "complete"]},
        "partial": {"type": "boolean", "description": "Whether status is partial"},
        "type": {"enum": ["welcome", "system", "error", "say", "ask"], "description": "An ask wants an answer"},
        "agent": _text("Whose log the line comes from: the agent's, or that of a descendant"),
        "logEvent": _text("The type of the log's event"),
        "questionId": _text("On a question and on its answer"),
        "content": _text("The whole text so far, not a delta"),
        "metadata": {"type": "object"},
    },
    "required": ["schemaVersion", "messageId", "timestamp", "source", "event", "status", "partial", "type"],
    "if": {"properties": {"type": {"const": "ask"}}},
    "then": {"required": ["questionId", "content"]},
}


def line(id: str, timestamp: int, source: str, event: EventName, partial: bool, **members: Any) -> Line:
    """Members that are empty are left out."""
    return {
        "schemaVersion": VERSION,
        "messageId": id,
        "timestamp": timestamp,
        "source": source,
        "event": event,
        "status": "partial" if partial else "complete",
        "partial": partial,
    } | {name: value for name, value in members.items() if value not in (None, "", {})}


def own_line(event: EventName, content: str, **metadata: Any) -> Line:
    """A line of the command's own, which is in no log."""
    type = {"system.welcome": "welcome", "system.error": "error"}.get(event, "system")
    id, now = f"cli-{uuid.uuid4().hex}", time.time_ns() // 1_000_000
    return line(id, now, "cli", event, False, type=type, content=content, metadata=metadata)
